"""One text that grows, in a KV cache that grows with it."""

from collections.abc import Callable, Sequence
from itertools import compress, count
from operator import ne

import numpy as np

from keytune.engine.inputs import cache_floats, kv_tensors
from keytune.engine.network import Network
from keytune.errors import MemoryShortage
from keytune.files.container import TensorType
from keytune.ggml.device import Count, Tensor
from keytune.ggml.formats import Floats
from keytune.ggml.stock import KVCache

_WIDTHS = 1, 4, 8, 16, 24, 32, 48, 64
"""Tokens are fed in one of these, and padded to it."""
_LONG = 256, 128
"""A long prompt is fed in these, as far as it fills them."""
_LEAST_ROOM = 256


class Decoder:
    """Of each text that it is given, it computes only what follows the start shared with the last."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._cache = _Cache(network, _LEAST_ROOM)
        self._tokens: list[int] = []
        """Whose keys and values the cache holds."""

    def logits(self, tokens: Sequence[int], check_cancel: Callable[[], None]) -> Floats:
        """[vocabulary], for what follows the last token."""
        held = self._tokens
        shared = next(compress(count(), map(ne, held, tokens)), len(held))
        del held[min(shared, len(tokens) - 1) :]
        self._make_room(len(tokens))
        while len(held) < len(tokens):
            check_cancel()
            width = next((width for width in _LONG if len(held) + width <= len(tokens)), _WIDTHS[-1])
            fed = tokens[len(held) : len(held) + width]
            logits = self._cache.feed(fed, len(held))
            held += fed
        return logits.read().ravel()

    def close(self) -> None:
        self._cache.close()

    def _make_room(self, tokens: int) -> None:
        """The room doubles as a text grows, and shrinks for one that is far shorter."""
        room = max(_LEAST_ROOM, 1 << (tokens - 1).bit_length())
        if not room <= self._cache.room <= 2 * room:
            old, new = self._cache, _Cache(self._network, room)
            new.copy_start(old, len(self._tokens))
            self._cache = new
            old.close()


class _Cache:
    """With the graphs that fill it. They are on a device of their own, so that they can be freed."""

    def __init__(self, network: Network, room: int) -> None:
        shape = network.shape
        self.room = room
        self._length = room + _WIDTHS[-1]  # padding takes slots too
        size = cache_floats(shape) * self._length * Tensor.value_bytes
        if size > network.device.free_memory():
            raise MemoryShortage(f"There is not enough free memory for a text of {room:,} tokens.")
        self._network = network.apart()
        self._device = self._network.device
        self._tensors = kv_tensors(self._device, shape, 1, self._length)
        self._passes: dict[int, _Pass] = {}

    def feed(self, tokens: Sequence[int], start: int) -> Tensor:
        """Put them at `start` and on, and give the logits after the last."""
        width = next((width for width in _WIDTHS if width >= len(tokens)), len(tokens))
        if width not in self._passes:
            self._passes[width] = _Pass(self._network, self._tensors, width)
        return self._passes[width].run(tokens, start)

    def copy_start(self, other: "_Cache", tokens: int) -> None:
        for pair, other_pair in zip(self._tensors, other._tensors, strict=True):
            for target, source in zip(pair, other_pair, strict=True):
                for head in range(target.shape[1]):
                    rows = source.read_rows(range(head * other._length, head * other._length + tokens))
                    target.write(rows, head * self._length * rows.shape[1] * rows.itemsize)

    def close(self) -> None:
        self._device.close()


class _Pass:
    """For up to `width` tokens at once. The head reads only the last."""

    def __init__(self, network: Network, kv_cache: list[tuple[Tensor, Tensor]], width: int) -> None:
        self._width = width
        self._keys = np.arange(kv_cache[0][0].shape[2], dtype=np.int32)
        self._inputs = network.inputs(1, width, keys=len(self._keys))
        self._slots = network.device.zeros((width,), TensorType.I32)
        self._last = network.device.zeros((1,), TensorType.I32)
        self._live = Count(network.device)
        g = self._graph = network.graph()
        with g.long_prompt() if width in _LONG else g.first_rows(self._live):
            x = network.forward(g, self._inputs, [KVCache(*pair, self._slots) for pair in kv_cache])
        self._logits = g.output(network.head.forward(g, g.take(x, self._last)))

    def run(self, tokens: Sequence[int], start: int) -> Tensor:
        slots = self._keys[start : start + self._width]
        padded = np.resize(np.array(tokens, np.int32), self._width)
        self._inputs.feed_arrays(padded, slots, self._keys <= slots[:, None])
        self._slots.write(slots)
        self._last.write(np.array([len(tokens) - 1], np.int32))
        self._live.set(len(tokens))
        self._graph.run()
        return self._logits
