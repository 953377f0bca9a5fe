"""Prompts that are read once, and continuations of them that grow side by side."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from keytune.engine.inputs import kv_tensors
from keytune.engine.network import Network
from keytune.files.container import TensorType
from keytune.ggml.device import Tensor
from keytune.ggml.formats import Floats
from keytune.ggml.stock import KVCache

_WIDTHS = 8, 16, 32, 48
_ROOT = -1


class Prompt(NamedTuple):
    context: Sequence[int]
    """Prompts that start alike share these tokens."""
    question: Sequence[int] = ()
    offsets: Floats | None = None
    """[question, width]: added to its embeddings."""

    def tokens_beyond(self, other: "Prompt | None") -> int:
        """How many it adds to a tree that holds the other."""
        shared = _shared(self.context, other.context) if other else 0
        return len(self.context) - shared + len(self.question)


class _Node(NamedTuple):
    token: int
    position: int
    offset: Floats | None


class _Step:
    def __init__(
        self, network: Network, kv_cache: list[tuple[Tensor, Tensor]], length: int, width: int, outputs: int
    ) -> None:
        device = network.device
        self.inputs = network.inputs(1, width, keys=length)
        self.slots = device.zeros((width,), TensorType.I32)
        self.wanted = device.zeros((outputs,), TensorType.I32)
        g = self.graph = network.graph()
        x = network.forward(g, self.inputs, [KVCache(*pair, self.slots) for pair in kv_cache])
        self.logits = g.output(network.head.forward(g, g.take(x, self.wanted)))


class Branches:
    """A tree of tokens in one KV cache. Each has a slot there, and sees its ancestors alone."""

    def __init__(self, network: Network, room: int, widths: Sequence[int] = _WIDTHS) -> None:
        """`room` is the most tokens in the tree. Tokens are fed in one of the `widths`, and padded to it."""
        self.room = room
        self._widths = widths
        length = room + widths[-1]  # padding takes slots too
        self._network = network
        self._kv_cache = kv_tensors(network.device, network.shape, 1, length)
        self._steps: dict[tuple[int, int], _Step] = {}
        self._visible = np.zeros((room, length), np.bool_)
        self._nodes: list[_Node] = []
        self._fed = 0
        self._trunk: Sequence[int] = ()
        """The context that the first slots hold."""

    def start(self, prompts: Sequence[Prompt]) -> tuple[list[int], Floats]:
        """Each prompt's last slot, and the logits after it.

        It replaces the tree, but for the start that all these prompts share with the last call's first.
        """
        kept = min(_shared(self._trunk, prompt.context[:-1]) for prompt in prompts)
        del self._nodes[kept:]
        self._fed = kept
        self._trunk = prompts[0].context
        children: dict[tuple[int, int], int] = {}
        ends = []
        for context, question, offsets in prompts:
            slot = kept - 1 if kept else _ROOT
            for token in context[kept:]:
                if (slot, token) not in children:
                    children[slot, token] = self._add(slot, token)
                slot = children[slot, token]
            for place, token in enumerate(question):
                slot = self._add(slot, token, None if offsets is None else offsets[place])
            ends.append(slot)
        return ends, self._logits(ends)

    def grow(self, branches: Sequence[tuple[int, int]]) -> tuple[list[int], Floats]:
        """Put each token after its slot. It gives the new slots, and the logits after them."""
        ends = [self._add(slot, token) for slot, token in branches]
        return ends, self._logits(ends)

    def close(self) -> None:
        for step in self._steps.values():
            step.graph.close()
        self._steps.clear()

    def _add(self, parent: int, token: int, offset: Floats | None = None) -> int:
        slot = len(self._nodes)
        if slot == self.room:
            raise ValueError("the branches have outgrown their KV cache")
        position = 0 if parent == _ROOT else self._nodes[parent].position + 1
        self._nodes.append(_Node(token, position, offset))
        self._visible[slot] = False if parent == _ROOT else self._visible[parent]
        self._visible[slot, slot] = True
        return slot

    def _logits(self, ends: list[int]) -> Floats:
        wanted, order = np.unique(ends, return_inverse=True)
        parts = []
        while self._fed < len(self._nodes):
            slots = range(self._fed, min(self._fed + self._widths[-1], len(self._nodes)))
            parts.append(self._feed(slots, [slot - slots.start for slot in wanted.tolist() if slot in slots]))
            self._fed = slots.stop
        logits: Floats = np.concatenate(parts)[order]
        return logits

    def _feed(self, slots: range, wanted: list[int]) -> Floats:
        """Padding repeats the last token, in slots that later ones take over."""
        width = self._padded(len(slots))
        outputs = self._padded(len(wanted))
        if (width, outputs) not in self._steps:
            length = self._visible.shape[1]
            self._steps[width, outputs] = _Step(self._network, self._kv_cache, length, width, outputs)
        step = self._steps[width, outputs]
        padded = np.arange(slots.start, slots.start + width).clip(max=slots[-1])
        nodes = [self._nodes[slot] for slot in padded.tolist()]
        tokens = np.array([node.token for node in nodes], np.int32)
        positions = np.array([node.position for node in nodes], np.int32)
        step.inputs.feed_arrays(tokens, positions, self._visible[padded])
        for row, node in enumerate(nodes):
            if node.offset is not None:
                step.inputs.offsets.write(node.offset, row * node.offset.nbytes)
        step.slots.write(np.arange(slots.start, slots.start + width, dtype=np.int32))
        step.wanted.write(np.resize(np.array(wanted, np.int32), outputs))
        step.graph.run()
        return step.logits.read()[: len(wanted)]

    def _padded(self, count: int) -> int:
        return next(width for width in self._widths if width >= count)


def _shared(first: Sequence[int], second: Sequence[int]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False)))
