"""The network's graphs for batches of one shape: built once, run for every batch."""

import numpy as np

from keytune.data.batch import Batch, Tokens
from keytune.engine.inputs import Inputs, Targets
from keytune.engine.layers import Memory
from keytune.engine.network import Network
from keytune.files.container import TensorType
from keytune.ggml.formats import Floats

LOSS_SCALE = 32.0
"""Gradients are this many times too large until the optimiser takes their mean.

Products with float16 weights round their input to float16, where small gradients would vanish.
"""


class GradientPass:
    """Forward and backward. Each run adds its batch's gradients to the parameters'.

    Only if it is `anchored` can a batch have anchors, which cost a forward pass of the base alone.
    """

    def __init__(self, network: Network, rows: int, context: int, *, anchored: bool = False) -> None:
        self._inputs, self._anchored = Inputs(network.device, network.shape, rows, context), anchored
        self._targets = Targets(network.device, network.shape, rows * context)
        g = self._graph = network.graph()
        logits = network.head.forward(g, network.forward(g, self._inputs))
        self._likelihood = g.output(network.head.likelihood(g, logits, self._targets))
        base_prediction = network.without_adapter().predict(g, self._inputs) if anchored else None
        network.backward(g, network.head.backward(g, base_prediction))

    def run(self, batch: Batch) -> float:
        """The sum of the losses of the tokens at the batch's scored places."""
        if batch.anchors.any() and not self._anchored:
            raise ValueError("this pass was built without anchors")
        self._inputs.feed(batch)
        self._targets.feed(batch, LOSS_SCALE)
        self._graph.run()
        likelihood = self._likelihood.read().reshape(batch.scored.shape)[batch.scored]
        with np.errstate(divide="ignore", invalid="ignore"):
            return -float(np.log(likelihood, dtype=np.float64).sum())


class ProbabilityPass:
    """Forward alone, with the head run at every place."""

    def __init__(self, network: Network, rows: int, context: int) -> None:
        self._inputs = Inputs(network.device, network.shape, rows, context)
        g = self._graph = network.graph()
        self._probabilities = g.output(network.predict(g, self._inputs))
        self._states = g.output(network.head.states)

    def run(self, batch: Batch) -> Floats:
        """[rows * context, vocabulary]"""
        self._inputs.feed(batch)
        self._graph.run()
        return self._probabilities.read()

    def states(self) -> Floats:
        """[rows * context, width]: what the head's matrix was given in the last run."""
        return self._states.read()


class LogitsPass:
    """Forward alone, with the head run at one position of each row."""

    def __init__(self, network: Network, rows: int, context: int) -> None:
        self._inputs = Inputs(network.device, network.shape, rows, context)
        self._places = network.device.zeros((rows,), TensorType.I32)
        g = self._graph = network.graph()
        x = g.take(network.forward(g, self._inputs), self._places)  # [rows, width]
        self._logits = g.output(network.head.forward(g, x))

    def run(self, batch: Batch, column: int) -> Floats:
        """[rows, vocabulary]: the logits for the token that follows this column."""
        rows, context = batch.tokens.shape
        self._inputs.feed(batch)
        self._places.write(np.arange(rows, dtype=np.int32) * context + range(context)[column])
        self._graph.run()
        return self._logits.read()


class DecodePass:
    """Forward alone, for lines that grow side by side, a token at a time, up to `length`."""

    def __init__(self, network: Network, rows: int, length: int) -> None:
        device, self._length = network.device, length
        self._inputs = Inputs(device, network.shape, rows, 1, keys=length)
        self._place = device.zeros((1,), TensorType.I32)
        memories = [
            Memory(device, network.shape, rows, length, self._place) for _ in range(network.shape.layers)
        ]
        g = self._graph = network.graph()
        self._probabilities = g.output(network.predict(g, self._inputs, memories))

    def run(self, tokens: Tokens, position: int) -> Floats:
        """The probabilities of each line's next token. Position 0 starts new lines."""
        self._place.write(np.array([range(self._length)[position]], np.int32))
        visible = np.tile(np.arange(self._length) <= position, (len(tokens), 1))
        self._inputs.feed_arrays(tokens, np.full_like(tokens, position), visible)
        self._graph.run()
        return self._probabilities.read()
