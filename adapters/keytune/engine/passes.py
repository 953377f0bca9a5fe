"""The network's graphs for batches of one shape: built once, run for every batch."""

import numpy as np

from keytune.data.batch import Batch
from keytune.engine.inputs import Inputs
from keytune.engine.network import Network
from keytune.files.container import TensorType
from keytune.ggml.formats import Floats

LOSS_SCALE = 32.0
"""Gradients are this many times too large until the optimiser takes their mean.

Products with float16 weights round their input to float16, where small gradients would vanish.
"""


class GradientPass:
    """Forward and backward. Each run adds its batch's gradients to the parameters'."""

    def __init__(self, network: Network, rows: int, context: int) -> None:
        self._inputs = Inputs(network.device, rows, context, network.shape.vocabulary)
        g = self._graph = network.graph()
        logits = network.head.forward(g, network.forward(g, self._inputs))
        self._likelihood = g.output(network.head.likelihood(g, logits, self._inputs))
        network.backward(g, network.head.backward(g))

    def run(self, batch: Batch) -> float:
        """The sum of the losses of the batch's scored positions."""
        self._inputs.feed(batch, LOSS_SCALE)
        self._graph.run()
        likelihood = self._likelihood.read().reshape(batch.scored.shape)[batch.scored]
        with np.errstate(divide="ignore", invalid="ignore"):
            return -float(np.log(likelihood, dtype=np.float64).sum())


class LogitsPass:
    """Forward alone, with the head run at one position of each row."""

    def __init__(self, network: Network, rows: int, context: int) -> None:
        self._inputs = Inputs(network.device, rows, context, network.shape.vocabulary)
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
