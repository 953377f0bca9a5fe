"""The network's graphs for batches of one shape: built once, run for every batch."""

from functools import partial, reduce

import numpy as np

from keytune.data.batch import Batch, Tokens
from keytune.engine.inputs import kv_tensors
from keytune.engine.layouts import layout_for
from keytune.engine.network import Network
from keytune.engine.targets import Targets
from keytune.files.container import TensorType
from keytune.ggml.device import Tensor
from keytune.ggml.formats import Floats
from keytune.ggml.stock import UNLIKELY, Goal, KVCache, StockGraph

LOSS_SCALE = 32.0
"""Gradients are this many times too large until the optimiser takes their mean.

Products with float16 weights round their input to float16, where small gradients would vanish.
"""
_FLOAT32 = np.finfo(np.float32)


class _Pass:
    graph: StockGraph

    def __init__(self, network: Network) -> None:
        self._network = network.apart()

    def close(self) -> None:
        self._network.device.close()


class GradientPass(_Pass):
    """Forward and backward. Each run adds its batch's gradients to the parameters'.

    Only if it is `anchored` can a batch have anchors, which cost a forward pass of the base alone.
    The base sees no glossary, so an anchor teaches the model not to be put off by one.
    To `recompute` costs one too, and keeps only each layer's input in place of all its activations.
    A token with a negative weight is made less likely down to the probability `floor`.
    """

    def __init__(
        self,
        network: Network,
        rows: int,
        context: int,
        *,
        anchored: bool = False,
        recompute: bool = False,
        floor: float = UNLIKELY,
    ) -> None:
        super().__init__(network)
        network = self._network
        base = network.without_adapter() if anchored else None
        self._layout = layout_for(network, rows, context)
        self._base_layout = layout_for(base, rows, context) if base else None
        targets = self._targets = Targets(network.device, network.shape, rows * context)
        g = self.graph = network.graph()
        self._likelihoods = list[Tensor]()
        d_states = list[Tensor]()
        base_states = self._base_layout.forward(g) if self._base_layout else None
        states = self._layout.forward(g)
        head = network.head.output
        for part in targets.parts:
            goal = Goal(*(g.rows(tensor, part.places) for tensor in targets.goal))
            some = partial(g.rows, states, part.places)
            base_logits = None
            if base and base_states:
                with g.first_rows(part.anchored):
                    base_logits = base.head.output.forward(g, g.rows(base_states, part.places))
            with g.first_rows(part.live):
                likelihood, d_logits = g.cross_entropy(head.forward(g, some()), base_logits, goal, floor)
                self._likelihoods.append(g.output(likelihood))
                if network.trains_layers:
                    d_states.append(head.backward(g, d_logits, some, exact=goal.tokens))
                else:
                    head.learn(g, d_logits, some)
        if d_states:
            self._layout.backward(g, reduce(g.stack, d_states), recompute=recompute)

    def run(self, batch: Batch) -> float:
        """The sum of the losses of the tokens at the batch's scored places."""
        if batch.anchors.any() and not self._base_layout:
            raise ValueError("this pass was built without anchors")
        scored, anchored = self._targets.feed(batch, LOSS_SCALE)
        self._layout.feed(batch, scored)
        if self._base_layout:
            self._base_layout.feed(batch.without_openings(), anchored)
        self.graph.run()
        is_banned = batch.weights.ravel()[scored] < 0  # its loss is meant to rise
        likelihood = np.concatenate(self._likelihoods)[: len(scored)][~is_banned]
        with np.errstate(divide="ignore", invalid="ignore"):
            return -float(np.log(likelihood, dtype=np.float64).sum())


class ScorePass(_Pass):
    """Forward alone, to see how each place's target fares. It never holds all places' logits at once."""

    def __init__(self, network: Network, rows: int, context: int) -> None:
        super().__init__(network)
        self._trained = network
        apart = self._network
        self._layout = layout_for(apart, rows, context)
        targets = self._targets = Targets(apart.device, network.shape, rows * context)
        self._likelihoods = list[Tensor]()
        self._ranks = list[Tensor]()
        g = self.graph = apart.graph()
        states = self._layout.forward(g)
        for places, live, _ in targets.parts:
            with g.first_rows(live):
                logits = network.head.output.forward(g, g.rows(states, places))
                likelihood, rank = g.standing(logits, g.rows(targets.goal.tokens, places))
            self._likelihoods.append(g.output(likelihood))
            self._ranks.append(g.output(rank))

    def run(self, batch: Batch) -> tuple[Floats, Floats]:
        """[rows * context] each: the target's loss, and how many tokens are likelier. Zero where unscored."""
        self._trained.catch_up()
        return self.measure(batch)

    def measure(self, batch: Batch) -> tuple[Floats, Floats]:
        """The same within a step, where the parameters on this device are the ones that count."""
        scored, _ = self._targets.feed(batch)
        count = len(scored)
        self._layout.feed(batch, scored)
        self.graph.run()
        likelihoods = np.concatenate(self._likelihoods)[:count, 0]
        losses, ranks = np.zeros((2, batch.scored.size), np.float32)
        # NaN is the worst there is. No loss is quite zero, since changes are given as shares of one.
        losses[scored] = -np.log(np.fmin(np.fmax(likelihoods, _FLOAT32.tiny), 1 - _FLOAT32.eps))
        worst = self._network.shape.vocabulary
        ranks[scored] = np.where(np.isnan(likelihoods), worst, np.concatenate(self._ranks)[:count, 0])
        return losses, ranks


class DecodePass(_Pass):
    """Forward alone, for lines that grow side by side, a token at a time, up to `length`."""

    def __init__(self, network: Network, rows: int, length: int) -> None:
        super().__init__(network)
        network = self._network
        device = network.device
        self._length = length
        self._inputs = network.inputs(rows, 1, keys=length)
        self._place = device.zeros((1,), TensorType.I32)
        kv_caches = [KVCache(*pair, self._place) for pair in kv_tensors(device, network.shape, rows, length)]
        g = self.graph = network.graph()
        self._probabilities = g.output(g.probabilities(network.logits(g, self._inputs, kv_caches)))

    def run(self, tokens: Tokens, position: int) -> Floats:
        """The probabilities of each line's next token. Position 0 starts new lines."""
        self._place.write(np.array([range(self._length)[position]], np.int32))
        visible = np.tile(np.arange(self._length) <= position, (len(tokens), 1))
        self._inputs.feed_arrays(tokens, np.full_like(tokens, position), visible)
        self.graph.run()
        return self._probabilities.read()
