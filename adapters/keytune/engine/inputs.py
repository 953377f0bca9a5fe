"""A batch on the device: the tensors that change from one run of a graph to the next."""

import numpy as np
from numpy.typing import NDArray

from keytune.data.batch import Batch
from keytune.files.container import TensorType
from keytune.files.llama import Architecture
from keytune.ggml.device import Device


class Inputs:
    """`keys` is how many places attention can look at, where a memory makes that more than `context`."""

    def __init__(
        self, device: Device, shape: Architecture, rows: int, context: int, keys: int | None = None
    ) -> None:
        self.rows, self.context, self._shape = rows, context, shape
        self.tokens = device.zeros((rows * context,), TensorType.I32)
        self.offsets = device.zeros((rows * context, shape.width))
        self.positions = device.zeros((rows * context,), TensorType.I32)
        self.mask = device.zeros((rows, 1, context, keys or context))

    def feed(self, batch: Batch) -> None:
        if batch.tokens.shape != (self.rows, self.context):
            raise ValueError(f"a batch of {batch.tokens.shape} does not fit {self.rows, self.context}")
        self.feed_arrays(batch.tokens, batch.positions, batch.visible())
        self.offsets.clear()
        for row, column, values in batch.offsets:
            self.offsets.write(values, (row * self.context + column) * values[0].nbytes)

    def feed_arrays(
        self, tokens: NDArray[np.int32], positions: NDArray[np.int32], visible: NDArray[np.bool_]
    ) -> None:
        self.tokens.write(_checked(tokens, self._shape))
        self.positions.write(positions)
        self.mask.write(np.where(visible, np.float32(0), np.float32(-np.inf)))


class Targets:
    """What each place should predict: a mix of a token and of all that the base predicts there."""

    def __init__(self, device: Device, shape: Architecture, places: int) -> None:
        self._shape = shape
        self.tokens = device.zeros((places,), TensorType.I32)
        self.hard, self.soft = device.zeros((places, 1)), device.zeros((places, 1))
        """The weights of the two kinds of target."""

    def feed(self, batch: Batch, weight: float) -> None:
        self.tokens.write(_checked(batch.targets, self._shape))
        self.hard.write(batch.scored * (1 - batch.anchors) * weight)
        self.soft.write(batch.scored * batch.anchors * weight)


def _checked(tokens: NDArray[np.int32], shape: Architecture) -> NDArray[np.int32]:
    if not 0 <= tokens.min() <= tokens.max() < shape.vocabulary:
        raise ValueError("a token is outside the vocabulary")
    return tokens
