"""A batch on the device: the tensors that change from one run of a graph to the next."""

import numpy as np
from numpy.typing import NDArray

from keytune.data.batch import Batch
from keytune.engine.embedding import EmbeddingFile
from keytune.files.architecture import Architecture
from keytune.files.container import TensorType
from keytune.ggml.device import Device, Tensor
from keytune.ggml.formats import Floats
from keytune.ggml.graph import Rope
from keytune.ggml.stock import Places


class Inputs:
    """`keys` is how many places attention can look at, where a KV cache makes that more than `context`."""

    def __init__(
        self,
        device: Device,
        shape: Architecture,
        rows: int,
        context: int,
        keys: int | None = None,
        table: EmbeddingFile | None = None,
    ) -> None:
        self.rows = rows
        self.context = context
        self._shape = shape
        self._table = table
        self.tokens = device.zeros((rows * context,), TensorType.I32)
        self.embeddings = device.zeros((rows * context, shape.width)) if table else None
        """Of the tokens, where the table is not on the device."""
        self.offsets = device.zeros((rows * context, shape.width))
        positions = device.zeros((rows * context,), TensorType.I32)
        mask = device.zeros((rows, 1, context, keys or context))
        factors = device.holding(np.array(shape.rope_factors, np.float32)) if shape.rope_factors else None
        halves = shape.family.rope_halves
        self._global = Places(positions, mask, shape.head_size, Rope(shape.rope_base, factors, halves))
        if shape.window:
            rope = Rope(shape.window.rope_base, None, halves)
            self._local = Places(positions, device.zeros(mask.shape), shape.head_size, rope)

    def places(self, layer: int) -> Places:
        window = self._shape.window
        return self._local if window and window.applies_to(layer) else self._global

    def feed(self, batch: Batch) -> None:
        if batch.tokens.shape != (self.rows, self.context):
            raise ValueError(f"a batch of {batch.tokens.shape} does not fit {self.rows, self.context}")
        self.feed_arrays(*batch.fed(), batch.visible())
        for row, column, values in batch.offsets:
            self.offsets.write(values, (row * self.context + column) * values[0].nbytes)

    def feed_arrays(
        self, tokens: NDArray[np.int32], positions: NDArray[np.int32], visible: NDArray[np.bool_]
    ) -> None:
        self.tokens.write(checked_tokens(tokens, self._shape))
        if self._table and self.embeddings:
            self.embeddings.write(self._table.rows(tokens))
        self.offsets.clear()
        self._global.positions.write(positions)
        self._global.mask.write(_mask(visible))
        if self._shape.window:  # the keys that a place sees are in the order of their positions
            distances = visible[..., ::-1].cumsum(-1, np.int32)[..., ::-1]
            self._local.mask.write(_mask(visible & (distances <= self._shape.window.size)))


def cache_floats(shape: Architecture) -> int:
    """That a KV cache holds for one place."""
    return 2 * shape.layers * shape.kv_heads * shape.head_size


def kv_tensors(device: Device, shape: Architecture, rows: int, length: int) -> list[tuple[Tensor, Tensor]]:
    """Room for each layer's keys and values."""
    sides = rows, shape.kv_heads, length, shape.head_size
    return [(device.zeros(sides), device.zeros(sides)) for _ in range(shape.layers)]


def _mask(visible: NDArray[np.bool_]) -> Floats:
    """0 or -inf, whose bits are those of -1 << 23. `np.where` takes several times as long."""
    bits: NDArray[np.int32] = np.left_shift(visible.view(np.int8) - np.int8(1), 23, dtype=np.int32)
    return bits.view(np.float32)


def checked_tokens(tokens: NDArray[np.int32], shape: Architecture) -> NDArray[np.int32]:
    if not 0 <= tokens.min() <= tokens.max() < shape.vocabulary:
        raise ValueError("a token is outside the vocabulary")
    return tokens
