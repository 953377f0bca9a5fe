"""A batch on the device: the tensors that change from one run of a graph to the next."""

import numpy as np
from numpy.typing import NDArray

from keytune.data.batch import Batch
from keytune.files.container import TensorType
from keytune.files.llama import Architecture
from keytune.ggml.device import Device, Tensor
from keytune.ggml.graph import Rope
from keytune.ggml.stock import Goal, Places


class Inputs:
    """`keys` is how many places attention can look at, where a KV cache makes that more than `context`."""

    def __init__(
        self, device: Device, shape: Architecture, rows: int, context: int, keys: int | None = None
    ) -> None:
        self.rows = rows
        self.context = context
        self._shape = shape
        self.tokens = device.zeros((rows * context,), TensorType.I32)
        self.offsets = device.zeros((rows * context, shape.width))
        positions = device.zeros((rows * context,), TensorType.I32)
        mask = device.zeros((rows, 1, context, keys or context))
        factors = device.holding(np.array(shape.rope_factors, np.float32)) if shape.rope_factors else None
        self.places = Places(positions, mask, shape.head_size, Rope(shape.rope_base, factors))

    def feed(self, batch: Batch) -> None:
        if batch.tokens.shape != (self.rows, self.context):
            raise ValueError(f"a batch of {batch.tokens.shape} does not fit {self.rows, self.context}")
        self.feed_arrays(*batch.fed(), batch.visible())
        for row, column, values in batch.offsets:
            self.offsets.write(values, (row * self.context + column) * values[0].nbytes)

    def feed_arrays(
        self, tokens: NDArray[np.int32], positions: NDArray[np.int32], visible: NDArray[np.bool_]
    ) -> None:
        self.tokens.write(_checked(tokens, self._shape))
        self.offsets.clear()
        self.places.positions.write(positions)
        self.places.mask.write(np.where(visible, np.float32(0), np.float32(-np.inf)))


class Targets:
    def __init__(self, device: Device, shape: Architecture, places: int) -> None:
        self._shape = shape
        tokens = device.zeros((places,), TensorType.I32)
        self.goal = Goal(tokens, device.zeros((places, 1)), device.zeros((places, 1)))

    def feed(self, batch: Batch, weight: float) -> None:
        self.goal.tokens.write(_checked(batch.targets, self._shape))
        self.goal.hard.write(batch.scored * batch.weights * (1 - batch.anchors) * weight)
        self.goal.soft.write(batch.scored * batch.weights * batch.anchors * weight)


def kv_tensors(device: Device, shape: Architecture, rows: int, length: int) -> list[tuple[Tensor, Tensor]]:
    """Room for each layer's keys and values."""
    sides = rows, shape.kv_heads, length, shape.head_size
    return [(device.zeros(sides), device.zeros(sides)) for _ in range(shape.layers)]


def _checked(tokens: NDArray[np.int32], shape: Architecture) -> NDArray[np.int32]:
    if not 0 <= tokens.min() <= tokens.max() < shape.vocabulary:
        raise ValueError("a token is outside the vocabulary")
    return tokens
