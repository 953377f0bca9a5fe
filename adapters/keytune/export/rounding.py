"""Stores changed weights so that the change survives, however small it is.

A base's weights lie on their type's grid, so rounding to the nearest drops every change under half a step.
Here a weight that should move a tenth of a step moves a whole one with a probability of a tenth. Over a
row, that gives the change that was trained.
"""

import zlib

import numpy as np
from gguf import GGML_QUANT_SIZES

from keytune.files.container import TensorType
from keytune.ggml.blocks import as_blocks, code_range, grid_of, in_steps, with_codes
from keytune.ggml.formats import Floats, quantise

_DROPPED_BITS = {TensorType.F16: 13, TensorType.BF16: 16}  # of a float32's mantissa
_SMALL = 0.5
"""A block's RMS change, in steps. From here on the nearest keeps 98 % of it, and adds half the noise."""
_MAX_BOOST = 2
_ON_GRID = 1e-3  # in steps


def quantise_changed(values: Floats, base: Floats, stored: bytes | None, kind: TensorType) -> bytes:
    """`values` are `base` after a change. `stored` is the base in this type, if its file has it so.

    The seed comes from the base, so the same rows give the same bytes on any thread.
    """
    if kind == TensorType.F32:
        return quantise(values, kind)
    rng = np.random.default_rng(zlib.crc32(base[0].tobytes()))
    if kind in _DROPPED_BITS:
        return quantise(_shortened(values, _DROPPED_BITS[kind], rng), kind)
    weights = GGML_QUANT_SIZES[kind][0]
    with np.errstate(over="ignore", invalid="ignore"):  # a block that overflows is not small
        stored = stored or quantise(base, kind)
        return _changed_blocks(values.reshape(-1, weights), base.reshape(-1, weights), stored, kind, rng)


def _shortened(values: Floats, bits: int, rng: np.random.Generator) -> Floats:
    """Without the mantissa's lowest bits, which carry into the rest as often as their size says."""
    noise = rng.integers(1 << bits, size=values.shape, dtype=np.uint32)
    return ((values.view(np.uint32) + noise) >> bits << bits).view(np.float32)


def _changed_blocks(
    values: Floats, base: Floats, stored: bytes, kind: TensorType, rng: np.random.Generator
) -> bytes:
    """A block that changes little keeps its scales, since new ones would round all its weights again."""
    blocks = as_blocks(stored, kind).copy()
    places, steps = grid_of(blocks, kind, base)
    change = values - base
    small = _dot(change, change) < _SMALL**2 * _dot(steps, steps)
    if small.any():
        codes = _moved_codes(places[small], steps[small], change[small], kind, rng)
        blocks[small] = with_codes(blocks[small], kind, codes)
    if not small.all():
        blocks[~small] = as_blocks(quantise(values[~small], kind), kind)
    return blocks.tobytes()


def _moved_codes(
    places: Floats, steps: Floats, change: Floats, kind: TensorType, rng: np.random.Generator
) -> Floats:
    lowest, highest = code_range(kind)
    codes = np.rint(places).clip(lowest, highest)
    moves = in_steps(change, steps)

    # A weight at the end of its grid can go no further, so the block's others make up for it.
    wanted = _dot(change, change)
    possible = _dot(change, moves.clip(lowest - codes, highest - codes) * steps)
    moves *= (wanted / np.maximum(possible, wanted / _MAX_BOOST + np.finfo(np.float32).tiny))[:, None]

    moved: Floats = codes + np.floor(moves + _dither(places - codes, rng))
    return moved.clip(lowest, highest)


def _dither(remainders: Floats, rng: np.random.Generator) -> Floats:
    """Uniform from 0 to 1, and in the order of the remainders.

    A base in another type lies between the codes. Moving first the weights that are closest to their next
    code adds the least error: with even remainders, it is rounding to the nearest.
    """
    noise = rng.random(remainders.shape, np.float32)
    if np.abs(remainders).max() > _ON_GRID:
        order = np.argsort(remainders + _ON_GRID * noise, axis=None)
        noise.put(order, np.linspace(0, 1, 2 * order.size + 1, dtype=np.float32)[1::2])
    return noise


def _dot(a: Floats, b: Floats) -> Floats:
    sums: Floats = np.einsum("bw,bw->b", a, b)
    return sums
