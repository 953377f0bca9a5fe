"""A batch on the device: the tensors that change from one run of a graph to the next."""

import numpy as np

from keytune.data.batch import Batch
from keytune.files.container import TensorType
from keytune.ggml.device import Device


class Inputs:
    def __init__(self, device: Device, rows: int, context: int, vocabulary: int) -> None:
        self.rows, self.context, self._vocabulary = rows, context, vocabulary
        self.tokens = device.zeros((rows * context,), TensorType.I32)
        self.positions = device.zeros((rows * context,), TensorType.I32)
        self.targets = device.zeros((rows * context,), TensorType.I32)
        self.weights = device.zeros((rows * context, 1))
        self.mask = device.zeros((rows, 1, context, context))

    def feed(self, batch: Batch, weight: float = 1.0) -> None:
        """Load a batch, in which each scored position's loss counts `weight` times."""
        if batch.tokens.shape != (self.rows, self.context):
            raise ValueError(f"a batch of {batch.tokens.shape} does not fit {self.rows, self.context}")
        if not all(0 <= ids.min() <= ids.max() < self._vocabulary for ids in (batch.tokens, batch.targets)):
            raise ValueError("a token is outside the vocabulary")
        self.tokens.write(batch.tokens)
        self.positions.write(batch.positions)
        self.targets.write(batch.targets)
        self.weights.write(batch.scored * np.float32(weight))

        # A token sees those from its own window's start up to itself.
        distance = np.subtract.outer(np.arange(self.context), np.arange(self.context))  # [query, key]
        visible = (distance >= 0) & (distance <= batch.positions[:, :, None])
        self.mask.write(np.where(visible, np.float32(0), np.float32(-np.inf)))
