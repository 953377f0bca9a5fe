"""Prompts that are read once, and continuations of them that grow side by side."""

from collections.abc import Sequence
from functools import cache
from itertools import compress, count
from operator import ne
from typing import NamedTuple

import numpy as np

from keytune.engine.inputs import kv_tensors
from keytune.engine.network import Network
from keytune.files.container import TensorType
from keytune.ggml.device import Count, Tensor
from keytune.ggml.formats import Floats
from keytune.ggml.stock import KVCache

_WIDTHS = 8, 16, 32, 48, 64, 96, 128
_HEAD_ROWS = 64
_ROOT = -1


class Fed(NamedTuple):
    """What the network is given at one place."""

    token: int
    offset: bytes = b""
    """Added to its embedding."""


class Prompt(NamedTuple):
    context: Sequence[int]
    question: Sequence[int] = ()
    offsets: Floats | None = None
    """[question, width]: added to its embeddings."""

    def path(self) -> list[Fed]:
        if self.offsets is None:
            return [*map(_plain, self.context), *map(_plain, self.question)]
        offsets = (row.tobytes() if row.any() else b"" for row in self.offsets)
        return [*map(_plain, self.context), *map(Fed, self.question, offsets)]


FedPath = Sequence[Fed]
_plain = cache(Fed)


def shared_start(first: FedPath, second: FedPath) -> int:
    """How many places of a tree they have in common."""
    return next(compress(count(), map(ne, first, second)), min(len(first), len(second)))


class _Node(NamedTuple):
    fed: Fed
    position: int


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
    def __init__(self, network: Network, states: Tensor, width: int) -> None:
        self.slots = network.device.zeros((width,), TensorType.I32)
        self.live = Count(network.device)
        g = self.graph = network.graph()
        with g.first_rows(self.live):
            self.logits = g.output(network.head.forward(g, g.take(states, self.slots)))


class Branches:
    """A tree of tokens in one KV cache. Each has a slot there, and sees its ancestors alone."""

    def __init__(self, network: Network, room: int, widths: Sequence[int] = _WIDTHS) -> None:
        """`room` is the most tokens in the tree. Tokens are fed in one of the `widths`, and padded to it."""
        self.room = room
        self._widths = widths
        length = room + widths[-1]  # padding takes slots too
        self._network = network
        self._kv_cache = kv_tensors(network.device, network.shape, 1, length)
        self._states = network.device.zeros((length, network.shape.width))
        self._layers: dict[int, _Layers] = {}
        self._heads: dict[int, _Head] = {}
        self._visible = np.zeros((room, length), np.bool_)
        self._nodes: list[_Node] = []
        self._fed = 0
        self._trunk: FedPath = ()
        """What the first slots hold."""

    @property
    def free(self) -> int:
        return self.room - len(self._nodes)

    def start(self, paths: Sequence[FedPath]) -> tuple[list[int], Floats]:
        """Each path's last slot, and the logits after it. What they start with alike is computed once.

        It replaces the tree, but for the start that all these paths share with the last call's first.
        """
        kept = min(self._fed, *(shared_start(self._trunk, path) for path in paths))
        del self._nodes[kept:]
        self._fed = kept
        self._trunk = paths[0]
        children: dict[tuple[int, Fed], int] = {}
        ends = []
        for path in paths:
            slot = kept - 1 if kept else _ROOT
            for fed in path[kept:]:
                if (slot, fed) not in children:
                    children[slot, fed] = self._add(slot, fed)
                slot = children[slot, fed]
            ends.append(slot)
        return ends, self._logits(ends)

    def grow(self, branches: Sequence[tuple[int, int]]) -> tuple[list[int], Floats]:
        """Put each token after its slot. It gives the new slots, and the logits after them."""
        ends = [self._add(slot, _plain(token)) for slot, token in branches]
        return ends, self._logits(ends)

    def close(self) -> None:
        for layers in self._layers.values():
            layers.graph.close()
        for head in self._heads.values():
            head.graph.close()

    def _add(self, parent: int, fed: Fed) -> int:
        slot = len(self._nodes)
        if slot == self.room:
            raise ValueError("the branches have outgrown their KV cache")
        position = 0 if parent == _ROOT else self._nodes[parent].position + 1
        self._nodes.append(_Node(fed, position))
        self._visible[slot] = False if parent == _ROOT else self._visible[parent]
        self._visible[slot, slot] = True
        return slot

    def _logits(self, ends: list[int]) -> Floats:
        while self._fed < len(self._nodes):
            slots = range(self._fed, min(self._fed + self._widths[-1], len(self._nodes)))
            self._feed(slots)
            self._fed = slots.stop
        logits = np.empty((len(ends), self._network.shape.vocabulary), np.float32)
        at_once = min(_HEAD_ROWS, self._widths[-1])
        for start in range(0, len(ends), at_once):
            self._read_head(ends[start : start + at_once], logits[start : start + at_once])
        return logits

    def _feed(self, slots: range) -> None:
        """Padding repeats the last token, in slots that later ones take over."""
        width = self._padded(len(slots))
        if width not in self._layers:
            self._layers[width] = _Layers(self._network, self._kv_cache, self._states, width)
        layers = self._layers[width]
        padded = np.arange(slots.start, slots.start + width).clip(max=slots[-1])
        nodes = [self._nodes[slot] for slot in padded.tolist()]
        tokens = np.array([node.fed.token for node in nodes], np.int32)
        positions = np.array([node.position for node in nodes], np.int32)
        layers.inputs.feed_arrays(tokens, positions, self._visible[padded])
        for row, ((_, offset), _) in enumerate(nodes):
            if offset:
                layers.inputs.offsets.write(offset, row * len(offset))
        layers.slots.write(np.arange(slots.start, slots.start + width, dtype=np.int32))
        layers.live.set(len(slots))
        layers.graph.run()

    def _read_head(self, slots: list[int], logits: Floats) -> None:
        width = self._padded(len(slots))
        if width not in self._heads:
            self._heads[width] = _Head(self._network, self._states, width)
        head = self._heads[width]
        head.slots.write(np.resize(np.array(slots, np.int32), width))
        head.live.set(len(slots))
        head.graph.run()
        head.logits.read_into(logits)

    def _padded(self, tokens: int) -> int:
        return next(width for width in self._widths if width >= tokens)
