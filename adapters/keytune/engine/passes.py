"""The network's graphs for batches of one shape: built once, run for every batch."""

from functools import reduce

import numpy as np

from keytune.data.batch import Batch, Tokens
from keytune.engine.inputs import Targets, kv_tensors
from keytune.engine.network import Network
from keytune.files.architecture import Architecture
from keytune.files.container import TensorType
from keytune.ggml.device import Tensor
from keytune.ggml.formats import Floats
from keytune.ggml.stock import Goal, KVCache, StockGraph
from keytune.heap import return_freed_memory

LOSS_SCALE = 32.0
"""Gradients are this many times too large until the optimiser takes their mean.

Products with float16 weights round their input to float16, where small gradients would vanish.
"""
_FLOAT32 = np.finfo(np.float32)
_LARGE_VOCABULARY = 8192
_HUGE_VOCABULARY = 1 << 17
_HEAD_PLACES = 128


def head_places(shape: Architecture, places: int) -> int:
    """How many go through the head at once. A large vocabulary's logits outweigh several layers."""
    if shape.vocabulary <= _LARGE_VOCABULARY:
        return places
    return min(places, _HEAD_PLACES if shape.vocabulary <= _HUGE_VOCABULARY else _HEAD_PLACES // 2)


def _head_parts(shape: Architecture, places: int) -> list[range]:
    at_once = head_places(shape, places)
    return [range(places)[start : start + at_once] for start in range(0, places, at_once)]


class _Pass:
    graph: StockGraph

    def close(self) -> None:
        self.graph.close()
        return_freed_memory()


class GradientPass(_Pass):
    """Forward and backward. Each run adds its batch's gradients to the parameters'.

    Only if it is `anchored` can a batch have anchors, which cost a forward pass of the base alone.
    The base sees no glossary, so an anchor teaches the model not to be put off by one.
    To `recompute` costs one too, and keeps only each layer's input in place of all its activations.
    """

    def __init__(
        self, network: Network, rows: int, context: int, *, anchored: bool = False, recompute: bool = False
    ) -> None:
        shape = network.shape
        places = rows * context
        self._inputs = network.inputs(rows, context)
        self._base_inputs = network.inputs(rows, context) if anchored else None
        self._targets = Targets(network.device, shape, places)
        g = network.graph()
        base = network.without_adapter() if anchored else None
        self.graph = g
        self._likelihoods = list[Tensor]()
        dx = list[Tensor]()
        base_x = base.forward(g, self._base_inputs) if base and self._base_inputs else None
        x = network.forward(g, self._inputs)
        for some in _head_parts(shape, places):
            goal = Goal(*(g.rows(tensor, some) for tensor in self._targets.goal))
            base_logits = base.head.forward(g, g.rows(base_x, some)) if base and base_x else None
            likelihood, d_logits = g.cross_entropy(
                network.head.forward(g, g.rows(x, some)), base_logits, goal
            )
            self._likelihoods.append(g.output(likelihood))
            if network.trains_layers:
                dx.append(network.head.backward(g, d_logits, goal.tokens))
            else:
                network.head.learn(g, d_logits)
        if dx:
            network.backward(g, reduce(g.stack, dx), self._inputs, recompute=recompute)

    def run(self, batch: Batch) -> float:
        """The sum of the losses of the tokens at the batch's scored places."""
        if batch.anchors.any() and not self._base_inputs:
            raise ValueError("this pass was built without anchors")
        self._inputs.feed(batch)
        if self._base_inputs:
            self._base_inputs.feed(batch.without_openings())
        self._targets.feed(batch, LOSS_SCALE)
        self.graph.run()
        likelihood = np.concatenate(self._likelihoods)[batch.scored.ravel()]
        with np.errstate(divide="ignore", invalid="ignore"):
            return -float(np.log(likelihood, dtype=np.float64).sum())


class ScorePass(_Pass):
    """Forward alone, to see how each place's target fares. It never holds all places' logits at once."""

    def __init__(self, network: Network, rows: int, context: int) -> None:
        self._network = network
        self._inputs = network.inputs(rows, context)
        self._targets = Targets(network.device, network.shape, rows * context)
        self._likelihoods = list[Tensor]()
        self._ranks = list[Tensor]()
        g = self.graph = network.graph()
        x = network.forward(g, self._inputs)
        for some in _head_parts(network.shape, rows * context):
            p = g.softmax(network.head.forward(g, g.rows(x, some)))
            likelihood = g.output(g.pick(p, g.rows(self._targets.goal.tokens, some)))
            self._likelihoods.append(likelihood)
            self._ranks.append(g.output(g.row_sums(g.step(g.subtract(p, likelihood)))))

    def run(self, batch: Batch) -> tuple[Floats, Floats]:
        """[rows * context] each: the target's loss, and how many tokens are likelier than it."""
        self._network.catch_up()
        self._inputs.feed(batch)
        self._targets.feed(batch, 1)
        self.graph.run()
        likelihoods = np.concatenate(self._likelihoods).ravel()
        # NaN is the worst there is. No loss is quite zero, since changes are given as shares of one.
        losses = -np.log(np.fmin(np.fmax(likelihoods, _FLOAT32.tiny), 1 - _FLOAT32.eps))
        ranks = np.concatenate(self._ranks).ravel()
        ranks[np.isnan(likelihoods)] = self._network.shape.vocabulary
        return losses, ranks


class ProbabilityPass(_Pass):
    """Forward alone, with the head run at every place."""

    def __init__(self, network: Network, rows: int, context: int) -> None:
        self._network = network
        self._inputs = network.inputs(rows, context)
        g = self.graph = network.graph()
        self._probabilities = g.output(g.softmax(network.logits(g, self._inputs)))
        self._states = g.output(network.head.states)

    def run(self, batch: Batch) -> Floats:
        """[rows * context, vocabulary]"""
        self._network.catch_up()
        self._inputs.feed(batch)
        self.graph.run()
        return self._probabilities.read()

    def states(self) -> Floats:
        """[rows * context, width]: what the head's matrix was given in the last run."""
        return self._states.read()


class DecodePass(_Pass):
    """Forward alone, for lines that grow side by side, a token at a time, up to `length`."""

    def __init__(self, network: Network, rows: int, length: int) -> None:
        device = network.device
        self._length = length
        self._inputs = network.inputs(rows, 1, keys=length)
        self._place = device.zeros((1,), TensorType.I32)
        kv_caches = [KVCache(*pair, self._place) for pair in kv_tensors(device, network.shape, rows, length)]
        g = self.graph = network.graph()
        self._probabilities = g.output(g.softmax(network.logits(g, self._inputs, kv_caches)))

    def run(self, tokens: Tokens, position: int) -> Floats:
        """The probabilities of each line's next token. Position 0 starts new lines."""
        self._place.write(np.array([range(self._length)[position]], np.int32))
        visible = np.tile(np.arange(self._length) <= position, (len(tokens), 1))
        self._inputs.feed_arrays(tokens, np.full_like(tokens, position), visible)
        self.graph.run()
        return self._probabilities.read()
