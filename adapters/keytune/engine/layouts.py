"""How a batch goes through the layers: row by row as it is, or as one tree.

Either way, a pass names the places that it wants, and gets their states in that order.
"""

from typing import Protocol, cast

import numpy as np

from keytune.data.batch import Batch
from keytune.engine.network import Network
from keytune.engine.tree import Places, Tree
from keytune.files.container import TensorType
from keytune.ggml.device import Count, Tensor
from keytune.ggml.fused import FusedGraph
from keytune.ggml.stock import StockGraph

_MAX_TREE = 512  # places. Its mask grows with their square


class Layout(Protocol):
    def feed(self, batch: Batch, wanted: Places) -> None: ...

    def forward(self, g: StockGraph) -> Tensor:
        """[places, width]: what the head's matrix is given, with the wanted places first."""

    def backward(self, g: StockGraph, d_states: Tensor, *, recompute: bool) -> None:
        """From the gradient of that, in which the row after the wanted ones must be zeros."""


def layout_for(network: Network, rows: int, context: int) -> Layout:
    """Only our own operations can skip rows, and of their sums over tokens only an adapter's do.

    Threads share out attention by rows and heads, so a tree's one row needs enough heads.
    """
    can_skip = network.device.kernels and not network.whole
    if can_skip and rows <= network.shape.kv_heads and rows * context <= _MAX_TREE:
        return TreeLayout(network, rows * context)
    return RowLayout(network, rows, context)


class RowLayout:
    def __init__(self, network: Network, rows: int, context: int) -> None:
        self._network = network
        self._inputs = network.inputs(rows, context)
        self._order = network.device.zeros((rows * context,), TensorType.I32)
        self._back = network.device.zeros((rows * context,), TensorType.I32)
        """Where each place of the batch finds its gradient."""

    def feed(self, batch: Batch, wanted: Places) -> None:
        self._inputs.feed(batch)
        self._order.clear()  # or the last batch would sway the rounding of a trained head's gradient
        self._order.write(wanted.astype(np.int32))
        back = np.full(self._back.size, len(wanted), np.int32)
        back[wanted] = range(len(wanted))
        self._back.write(back)

    def forward(self, g: StockGraph) -> Tensor:
        network = self._network
        return g.take(network.head.norm.forward(g, network.forward(g, self._inputs)), self._order)

    def backward(self, g: StockGraph, d_states: Tensor, *, recompute: bool) -> None:
        dx = self._network.head.norm.backward(g, g.take(d_states, self._back))
        self._network.backward(g, dx, self._inputs, recompute=recompute)


class TreeLayout:
    def __init__(self, network: Network, places: int) -> None:
        self._network = network
        self._inputs = network.inputs(1, places)
        self._wanted = network.device.zeros((places,), TensorType.I32)
        self._wanted_count = Count(network.device)
        self._node_count = Count(network.device)

    def feed(self, batch: Batch, wanted: Places) -> None:
        if batch.tokens.size != self._wanted.size:
            raise ValueError(f"a batch of {batch.tokens.shape} does not fit {self._wanted.size} places")
        tree = Tree.of(batch, wanted, self._network.shape.width)
        visible = np.zeros((len(tree.tokens), self._wanted.size), np.bool_)
        visible[:, : len(visible)] = tree.visible
        if len(wanted):
            self._inputs.feed_arrays(tree.tokens, tree.positions, visible)
            self._inputs.offsets.write(tree.offsets)
        self._wanted.clear()
        self._wanted.write(tree.wanted)
        self._wanted_count.set(len(wanted))
        self._node_count.set(len(tree.tokens))

    def forward(self, g: StockGraph) -> Tensor:
        network = self._network
        with g.first_rows(self._node_count):
            states = network.head.norm.forward(g, network.forward(g, self._inputs))
        return g.take(states, self._wanted)

    def backward(self, g: StockGraph, d_states: Tensor, *, recompute: bool) -> None:
        with g.first_rows(self._wanted_count):
            d_nodes = cast(FusedGraph, g).take_back(d_states, self._wanted)
        with g.first_rows(self._node_count):
            dx = self._network.head.norm.backward(g, d_nodes)
            self._network.backward(g, dx, self._inputs, recompute=recompute)
