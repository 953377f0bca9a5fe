"""The integer codes in ggml's quantised blocks, and the grid of values that a block's scales give them."""

from typing import NamedTuple

import numpy as np
from gguf import GGML_QUANT_SIZES
from gguf.quants import IQ4_NL
from numpy.typing import NDArray

from keytune.files.container import TensorType
from keytune.ggml.formats import Floats, dequantise

Blocks = NDArray[np.uint8]  # [blocks, bytes]


class _Field(NamedTuple):
    """Some bits of every code. `run` bytes hold `run` codes in their low bits, and the next above those."""

    offset: int
    bits: int
    run: int


# From a code's lowest bits to its highest.
_FIELDS = {
    TensorType.Q8_0: [_Field(2, 8, 32)],
    TensorType.Q4_0: [_Field(2, 4, 16)],
    TensorType.Q4_1: [_Field(4, 4, 16)],
    TensorType.IQ4_NL: [_Field(2, 4, 16)],
    TensorType.Q5_0: [_Field(6, 4, 16), _Field(2, 1, 1)],
    TensorType.Q5_1: [_Field(8, 4, 16), _Field(4, 1, 1)],
    TensorType.Q2_K: [_Field(16, 2, 32)],
    TensorType.Q3_K: [_Field(32, 2, 32), _Field(0, 1, 32)],
    TensorType.Q4_K: [_Field(16, 4, 32)],
    TensorType.Q5_K: [_Field(48, 4, 32), _Field(16, 1, 32)],
    TensorType.Q6_K: [_Field(0, 4, 64), _Field(128, 2, 32)],
}
_IQ4_LEVELS = (np.array(IQ4_NL.kvalues) - IQ4_NL.kvalues[0]) / (IQ4_NL.kvalues[1] - IQ4_NL.kvalues[0])
_IQ4_GAPS = np.gradient(_IQ4_LEVELS).astype(np.float32)


class Grid(NamedTuple):
    """Where some values lie among those that their blocks can store. Both are [blocks, weights]."""

    places: Floats
    """Codes, with a fraction for a value between two."""
    steps: Floats
    """What one more code adds to the value. It may be negative, or zero."""


def as_blocks(data: bytes, kind: TensorType) -> Blocks:
    return np.frombuffer(data, np.uint8).reshape(-1, GGML_QUANT_SIZES[kind][1])


def code_range(kind: TensorType) -> tuple[int, int]:
    """The lowest and the highest. Q8_0 goes without -128, which ggml's products cannot negate."""
    if kind == TensorType.Q8_0:
        return -127, 127
    return 0, (1 << sum(field.bits for field in _FIELDS[kind])) - 1


def with_codes(blocks: Blocks, kind: TensorType, codes: Floats) -> Blocks:
    """A copy with the same scales. The codes are whole numbers, in one row for each block or one for all."""
    blocks = blocks.copy()
    left = codes.astype(np.int8).view(np.uint8)
    for offset, bits, run in _FIELDS[kind]:
        size = codes.shape[1] * bits // 8
        parts = (left & ((1 << bits) - 1)).reshape(len(codes), size // run, 8 // bits, run)
        packed = parts[:, :, 0].copy()
        for part in range(1, 8 // bits):
            packed |= parts[:, :, part] << (part * bits)
        blocks[:, offset : offset + size] = packed.reshape(len(codes), size)
        left >>= bits
    return blocks


def grid_of(blocks: Blocks, kind: TensorType, values: Floats) -> Grid:
    weights = values.shape[1]

    def level(code: int) -> Floats:
        filled = with_codes(blocks, kind, np.full((1, weights), code, np.float32))
        return dequantise(filled.tobytes(), kind, weights)

    zero = level(0)
    steps = level(1) - zero
    places = in_steps(values - zero, steps)
    if kind == TensorType.IQ4_NL:  # its levels are closer in the middle
        places = np.interp(places, _IQ4_LEVELS, range(len(_IQ4_LEVELS))).astype(np.float32)
        steps *= _IQ4_GAPS.take(np.rint(places).astype(np.intp), mode="clip")
    return Grid(places, steps)


def in_steps(values: Floats, steps: Floats) -> Floats:
    """Zero where there is no step."""
    divisors: Floats = np.where(steps == 0, np.float32(np.inf), steps)
    return values / divisors
