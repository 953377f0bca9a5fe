"""A prompt that is read once, and several continuations of it that grow side by side."""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from keytune.data.batch import Tokens
from keytune.engine.inputs import Inputs, kv_tensors
from keytune.engine.network import Network
from keytune.files.container import TensorType
from keytune.ggml.device import Tensor
from keytune.ggml.formats import Floats
from keytune.ggml.stock import KVCache

_UNIT = 8  # tokens
_MAX_AT_ONCE = 64


class _Step:
    def __init__(
        self, network: Network, kv_cache: list[tuple[Tensor, Tensor]], length: int, width: int
    ) -> None:
        device = network.device
        self.inputs = Inputs(device, network.shape, 1, width, keys=length)
        self.slots, self.wanted = (device.zeros((count,), TensorType.I32) for count in (width, _UNIT))
        g = self.graph = network.graph()
        x = network.forward(g, self.inputs, [KVCache(*pair, self.slots) for pair in kv_cache])
        self.logits = g.output(network.head.forward(g, g.take(x, self.wanted)))


class Branches:
    """All their tokens stand in one row, where each sees the prompt and its own branch alone."""

    def __init__(self, network: Network, length: int) -> None:
        """`length` is the most tokens in all."""
        self.length = length + _UNIT  # padding takes slots too
        kv_cache = kv_tensors(network.device, network.shape, 1, self.length)
        self._step = cache(partial(_Step, network, kv_cache, self.length))

    def start(self, prompt: Tokens, offsets: Floats) -> Floats:
        """The logits after a new prompt. `offsets` are added to its embeddings."""
        self._prompt = len(prompt)
        self._used = 0
        self._slots: dict[tuple[int, ...], list[int]] = {(): []}
        for first in range(0, len(prompt), _MAX_AT_ONCE):
            places = np.arange(first, min(first + _MAX_AT_ONCE, len(prompt)), dtype=np.int32)
            visible = np.arange(self.length) <= places[:, None]
            logits = self._feed(prompt[places], places, visible, offsets[places], [len(places) - 1])
        return logits

    def grow(self, branches: Sequence[tuple[int, ...]]) -> Floats:
        """The logits after each of up to eight. A branch is one token longer than an earlier one."""
        visible = np.tile(np.arange(self.length) < self._prompt, (len(branches), 1))
        for row, branch in enumerate(branches):
            self._slots[branch] = [*self._slots[branch[:-1]], self._used + row]
            visible[row, self._slots[branch]] = True
        tokens, positions = np.array([(b[-1], self._prompt + len(b) - 1) for b in branches], np.int32).T
        return self._feed(tokens, positions, visible, None, range(len(branches)))

    def _feed(
        self,
        tokens: Tokens,
        positions: Tokens,
        visible: NDArray[np.bool_],
        offsets: Floats | None,
        wanted: Sequence[int],
    ) -> Floats:
        """Padding repeats the last token, in slots that later ones take over."""
        width = len(tokens) + -len(tokens) % _UNIT
        step = self._step(width)
        if self._used + width > self.length:
            raise ValueError("the branches have outgrown their KV cache")
        padded = np.arange(width).clip(max=len(tokens) - 1)
        step.inputs.feed_arrays(tokens[padded], positions[padded], visible[padded])
        if offsets is not None:
            step.inputs.offsets.write(offsets)
        step.slots.write(np.arange(self._used, self._used + width, dtype=np.int32))
        step.wanted.write(np.resize(np.array(wanted, np.int32), _UNIT))
        step.graph.run()
        self._used += len(tokens)
        return step.logits.read()[: len(wanted)]
