"""Prompts that are read once, and continuations of them that grow side by side."""

from collections.abc import Iterator, Sequence
from itertools import compress, count
from operator import ne
from typing import NamedTuple

import numpy as np

from keytune.engine.inputs import kv_tensors
from keytune.engine.network import Network
from keytune.engine.tree import bit_matrix
from keytune.errors import ModelError
from keytune.files.container import TensorType
from keytune.ggml.device import Count, Tensor
from keytune.ggml.formats import Floats
from keytune.ggml.stock import KVCache

_WIDTHS = 8, 16, 32, 48, 64, 128
_HEAD_ROWS = 64
_ROOT = -1

Fed = int | tuple[int, bytes]
"""What the network is given at one place: a token, or a token and what is added to its embedding."""
FedPath = Sequence[Fed]


class Prompt(NamedTuple):
    context: Sequence[int]
    question: Sequence[int] = ()
    offsets: Floats | None = None
    """[question, width]: added to its embeddings."""

    def path(self) -> list[Fed]:
        path: list[Fed] = [*map(int, self.context), *map(int, self.question)]
        if self.offsets is not None:
            for row in np.flatnonzero(self.offsets.any(-1)).tolist():
                path[len(self.context) + row] = int(self.question[row]), self.offsets[row].tobytes()
        return path


def shared_start(first: FedPath, second: FedPath) -> int:
    """How many places of a tree they have in common."""
    return next(compress(count(), map(ne, first, second)), min(len(first), len(second)))


class _Layers:
    """For so many tokens at once. What the head would read is kept in `states`, by their slots."""

    def __init__(
        self, network: Network, kv_cache: list[tuple[Tensor, Tensor]], states: Tensor, width: int
    ) -> None:
        self.inputs = network.inputs(1, width, keys=states.shape[0])
        self.slots = network.device.zeros((width,), TensorType.I32)
        self.live = Count(network.device)
        g = self.graph = network.graph()
        with g.first_rows(self.live):
            x = network.forward(g, self.inputs, [KVCache(*pair, self.slots) for pair in kv_cache])
        g.put(states, self.slots, x)


class _Head:
    def __init__(self, network: Network, states: Tensor, width: int, *, softmax: bool) -> None:
        self.slots = network.device.zeros((width,), TensorType.I32)
        self.live = Count(network.device)
        g = self.graph = network.graph()
        with g.first_rows(self.live):
            logits = network.head.forward(g, g.take(states, self.slots))
            self.result = g.output(g.probabilities(logits) if softmax else logits)


class Branches:
    """A tree of tokens in one KV cache. Each has a slot there, and sees its ancestors alone."""

    def __init__(self, network: Network, room: int, widths: Sequence[int] = _WIDTHS) -> None:
        """`room` is the most tokens in the tree. Tokens are fed in one of the `widths`, and padded to it."""
        self.room = room
        self._widths = widths
        self._length = room + widths[-1]  # padding takes slots too
        self._network = network.apart()
        self._kv_cache = kv_tensors(self._network.device, network.shape, 1, self._length)
        self._states = self._network.device.zeros((self._length, network.shape.width))
        self._layers: dict[int, _Layers] = {}
        self._heads: dict[tuple[int, bool], _Head] = {}
        self._nodes: list[Fed] = []
        self._sights: list[int] = []
        """For each node, a bit for each slot that it sees."""
        self._fed = 0
        self._trunk: FedPath = ()
        """What the first slots hold."""

    @property
    def free(self) -> int:
        return self.room - len(self._nodes)

    def start(self, paths: Sequence[FedPath]) -> list[int]:
        """Each path's last slot. What they start with alike is computed once.

        It replaces the tree, but for the start that all these paths share with the last call's first.
        """
        shared = [shared_start(*pair) for pair in zip([self._trunk, *paths], paths, strict=False)]
        kept = shared[0] = min(self._fed, *shared)
        del self._nodes[kept:], self._sights[kept:]
        self._fed = kept
        self._trunk = paths[0]
        children: dict[tuple[int, Fed], int] = {}
        slots = [_ROOT, *range(kept)]  # along the last path
        ends = []
        for path, known in zip(paths, shared, strict=True):
            del slots[known + 1 :]
            for fed in path[known:]:
                step = slots[-1], fed
                if step not in children:
                    children[step] = self._add(*step)
                slots.append(children[step])
            ends.append(slots[-1])
        return ends

    def grow(self, branches: Sequence[tuple[int, int]]) -> list[int]:
        """Put each token after its slot. It gives the new slots."""
        return [self._add(slot, token) for slot, token in branches]

    def logits(self, slots: Sequence[int]) -> Floats:
        """[slots, vocabulary], for what follows each."""
        nothing = np.empty((0, self._network.shape.vocabulary), np.float32)
        return np.concatenate([nothing, *self._predictions(slots, softmax=False)])

    def probabilities(self, slots: Sequence[int]) -> Iterator[Floats]:
        """Their softmax, a few slots at a time. All at once would take tens of megabytes."""
        for some in self._predictions(slots, softmax=True):
            if not np.isfinite(some[:, 0]).all():  # a row's sum is in all its values
                raise ModelError("The model's weights are unusable: its predictions are not finite.")
            yield some

    def close(self) -> None:
        self._network.device.close()

    def _add(self, parent: int, fed: Fed) -> int:
        slot = len(self._nodes)
        if slot == self.room:
            raise ValueError("the branches have outgrown their KV cache")
        self._nodes.append(fed)
        self._sights.append(1 << slot | (0 if parent == _ROOT else self._sights[parent]))
        return slot

    def _predictions(self, slots: Sequence[int], *, softmax: bool) -> Iterator[Floats]:
        while self._fed < len(self._nodes):
            unfed = range(self._fed, min(self._fed + self._widths[-1], len(self._nodes)))
            self._feed(unfed)
            self._fed = unfed.stop
        at_once = min(_HEAD_ROWS, self._widths[-1])
        for start in range(0, len(slots), at_once):
            yield self._read_head(slots[start : start + at_once], softmax)

    def _feed(self, slots: range) -> None:
        """Padding repeats the last token, in slots that later ones take over."""
        width = self._padded(len(slots))
        if width not in self._layers:
            self._layers[width] = _Layers(self._network, self._kv_cache, self._states, width)
        layers = self._layers[width]
        padded = [*slots, *[slots[-1]] * (width - len(slots))]
        nodes = [self._nodes[slot] for slot in padded]
        sights = [self._sights[slot] for slot in padded]
        tokens = np.array([fed[0] if isinstance(fed, tuple) else fed for fed in nodes], np.int32)
        positions = np.array([sight.bit_count() - 1 for sight in sights], np.int32)
        layers.inputs.feed_arrays(tokens, positions, bit_matrix(sights, self._length))
        for row, fed in enumerate(nodes):
            if isinstance(fed, tuple):
                layers.inputs.offsets.write(fed[1], row * len(fed[1]))
        layers.slots.write(np.arange(slots.start, slots.start + width, dtype=np.int32))
        layers.live.set(len(slots))
        layers.graph.run()

    def _read_head(self, slots: Sequence[int], softmax: bool) -> Floats:
        width = self._padded(len(slots))
        if (width, softmax) not in self._heads:
            self._heads[width, softmax] = _Head(self._network, self._states, width, softmax=softmax)
        head = self._heads[width, softmax]
        head.slots.write(np.array(slots, np.int32))
        head.live.set(len(slots))
        head.graph.run()
        return head.result.read_rows(range(len(slots)))

    def _padded(self, tokens: int) -> int:
        """Our own operations skip the padding, so it is not worth the memory of more graphs."""
        if self._network.device.kernels and tokens > self._widths[0]:
            tokens = max(tokens, min(_HEAD_ROWS, self._widths[-1]))
        return next(width for width in self._widths if width >= tokens)
