"""A base weight as the int8 tiles that keytune's own product reads. linear.c has their layout."""

from concurrent.futures import ThreadPoolExecutor
from enum import Flag, auto
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from keytune.engine.weights import read_floats, require_finite
from keytune.files.container import TensorInfo, TensorType
from keytune.files.reader import GgufFile
from keytune.ggml.device import Device, Tensor
from keytune.ggml.formats import Floats, dequantise
from keytune.ggml.fused import MAX_INT8_RANK, FusedGraph, Tiles
from keytune.ggml.stock import LoraPair, Mapped, StockGraph, TokenSum

_BLOCK = 256
_PANEL = 32
_TILE = 16
_CELL = 4
_TOP_FACTOR = 127
_Q6_K = np.dtype([("levels", "u1", 192), ("factors", "i1", 16), ("scale", "<f2")])
_BAND_WEIGHTS = 1 << 17
_TINY = np.float32(1e-12)
_LEAST_SCALE = 0.5  # of the mean
_ROOMY_RMS = 16
"""Of 7-bit weights. Up to here, four in five tiles take the faster sum of int8.h."""


class Rounding(Flag):
    """The kinds of weight that may be rounded to int8, which is several times as fast."""

    NONE = 0
    QUANTISED = auto()
    HALVES = auto()
    SINGLES = auto()
    ALL = QUANTISED | HALVES | SINGLES


def can_tile(info: TensorInfo, rounding: Rounding) -> bool:
    """Q6_K needs no rounding. A row must be whole panels, as a quantised one always is."""
    if info.quantised:
        return info.type == TensorType.Q6_K or Rounding.QUANTISED in rounding
    kind = Rounding.SINGLES if info.type == TensorType.F32 else Rounding.HALVES
    return kind in rounding and info.shape[-1] % _PANEL == 0


class TiledWeight:
    """Q6_K stays exact. Any other type is rounded again, to `bits` and a scale for every 16 weights."""

    def __init__(
        self, device: Device, file: GgufFile, name: str, bits: int, *, backward: bool = True
    ) -> None:
        """Without `backward`, it is made in half the time."""
        info = file.tensors[name]
        top = 2 ** (bits - 1) - 1
        exact = info.type == TensorType.Q6_K
        outputs, inputs = info.shape
        height = _padded(outputs)
        band = _padded(max(1, _BAND_WEIGHTS // inputs))
        values = device.tensor((height, inputs), TensorType.I8)
        tile_factors = device.tensor((height, inputs // _TILE), TensorType.I8)
        block_scales = device.tensor((height, -(-inputs // _BLOCK)))
        output_scales = np.zeros(height, np.float32)

        def write(start: int) -> None:
            rows = range(start, min(start + band, outputs))
            levels, factors, scales = _exact(file, name, rows) if exact else _rounded(file, name, rows, top)
            cells = _whole_panels(levels.astype(np.int8)).view(np.int32).reshape(-1, _PANEL, inputs // _CELL)
            values.write(cells.swapaxes(1, 2), start * inputs)
            for tensor, part in (tile_factors, factors), (block_scales, scales):
                by_panel = _whole_panels(part).reshape(-1, _PANEL, part.shape[1])
                tensor.write(by_panel.swapaxes(1, 2), start * part[0].nbytes)
            if backward:
                levels *= (factors * _for_tiles(scales, factors.shape[1]))[..., None]
                output_scales[rows.start : rows.stop] = _output_scales(levels.reshape(-1, inputs), top)

        with ThreadPoolExecutor(device.threads) as pool:
            list(pool.map(write, range(0, outputs, band)))
        # dy is rounded at these scales, and an adapter needs it also where the weights are tiny.
        least = max(_TINY, _LEAST_SCALE * output_scales[:outputs].mean())
        floored = device.holding(output_scales.clip(min=least)) if backward else None
        self._tiles = Tiles(
            values, tile_factors, block_scales, floored, 6 if exact else bits, outputs, inputs
        )

    def forward(self, g: StockGraph, x: Tensor, lora: LoraPair | None, plus: Tensor | None) -> Mapped:
        if lora and _is_wide(lora.down.shape[0]):
            return g.low_rank(x, lora, self.forward(g, x, None, plus).y)
        return cast(FusedGraph, g).linear(x, self._tiles, lora, plus)

    def backward(
        self, g: StockGraph, dy: Tensor, lora: LoraPair | None, plus: Tensor | None, exact: Tensor | None
    ) -> Mapped:
        if lora and _is_wide(lora.down.shape[0]):
            return g.low_rank(dy, lora, self.backward(g, dy, None, plus, exact).y)
        return cast(FusedGraph, g).linear_back(dy, self._tiles, lora, plus, exact)

    def narrow(self, g: StockGraph, x: Tensor, lora: LoraPair) -> Tensor:
        return g.narrow(x, lora) if _is_wide(lora.down.shape[0]) else cast(FusedGraph, g).narrow_int8(x, lora)

    def add_adapter_gradients(self, g: StockGraph, of_b: TokenSum, of_a: TokenSum) -> None:
        if _is_wide(of_b.total.shape[0]):
            g.add_outer_products(of_b, of_a)
        else:
            cast(FusedGraph, g).add_outer_products_int8(of_b, of_a)


def _is_wide(rank: int) -> bool:
    """Only an adapter that was imported can be. Its products stay in float32."""
    return rank > MAX_INT8_RANK


class _Parts(NamedTuple):
    """Each weight is the product of three numbers, of which the first two are whole."""

    levels: Floats  # [rows, tiles, 16]
    factors: NDArray[np.int8]  # [rows, tiles]
    scales: Floats  # [rows, blocks]


def _exact(file: GgufFile, name: str, rows: range) -> _Parts:
    blocks = np.frombuffer(file.read(name, rows), _Q6_K).copy()
    scales = require_finite(blocks["scale"].astype(np.float32), name).reshape(len(rows), -1)
    factors = blocks["factors"].copy().reshape(len(rows), -1)
    blocks["scale"] = 1
    blocks["factors"] = 1
    levels = dequantise(blocks.tobytes(), TensorType.Q6_K, _TILE)
    return _Parts(levels.reshape(len(rows), -1, _TILE), factors, scales)


def _rounded(file: GgufFile, name: str, rows: range, top: int) -> _Parts:
    values = read_floats(file, name, rows).reshape(len(rows), -1, _TILE)
    finest = np.abs(np.moveaxis(values, -1, 0), order="C").max(0) / top  # NumPy is slow along a short axis
    tiles = finest.shape[1]
    scales: Floats = np.maximum.reduceat(finest, range(0, tiles, _BLOCK // _TILE), 1)
    scales /= _TOP_FACTOR
    units = np.maximum(_for_tiles(scales, tiles), _TINY)
    factors = np.ceil(finest / units).clip(1, _TOP_FACTOR)
    return _Parts(np.rint(values / (factors * units)[..., None]), factors.astype(np.int8), scales)


def _for_tiles(scales: Floats, tiles: int) -> Floats:
    return scales.repeat(_BLOCK // _TILE, 1)[:, :tiles]


def _output_scales(weights: Floats, top: int) -> Floats:
    scales: Floats = np.maximum(weights.max(-1), -weights.min(-1)) / top
    if top < np.iinfo(np.int8).max:
        rms = np.sqrt(np.einsum("oi,oi->o", weights, weights) / weights.shape[1])
        scales = np.maximum(scales, rms / _ROOMY_RMS)
    return scales


def _whole_panels(rows: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([rows, np.zeros((-len(rows) % _PANEL, *rows.shape[1:]), rows.dtype)])


def _padded(count: int) -> int:
    return count + -count % _PANEL
