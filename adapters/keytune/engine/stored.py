"""A base weight as the file stores it, under ggml's own product."""

from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import numpy as np
from gguf import GGML_QUANT_SIZES

from keytune.engine.weights import read_floats
from keytune.files.container import TensorType
from keytune.files.reader import GgufFile
from keytune.ggml.device import Device, Tensor
from keytune.ggml.formats import quantise
from keytune.ggml.gpus import CPU
from keytune.ggml.stock import LoraPair, Mapped, StockGraph, TokenSum

_BAND = 256  # rows, which are whole blocks of any type


class StoredWeight:
    def __init__(self, device: Device, file: GgufFile, name: str, tensor: Tensor) -> None:
        self._device = device
        self._file = file
        self._info = file.tensors[name]
        self._tensor = tensor

    def forward(self, g: StockGraph, x: Tensor, lora: LoraPair | None, plus: Tensor | None) -> Mapped:
        y = g.plus(g.product(x, self._tensor), plus)
        return g.low_rank(x, lora, y) if lora else Mapped(y, None)

    def backward(
        self, g: StockGraph, dy: Tensor, lora: LoraPair | None, plus: Tensor | None, exact: Tensor | None
    ) -> Mapped:
        if exact:
            aside = g.pick(dy, exact)
            dx = g.plus(g.multiply(g.take(self._tensor, exact), aside), plus)
            dy = g.replace(dy, exact, g.subtract(aside, aside))
            dx = self._pull_back(g, dy, dx)
            dy = g.replace(dy, exact, aside) if lora else dy  # an unread view would keep it for ever
        else:
            dx = self._pull_back(g, dy, plus)
        return g.low_rank(dy, lora, dx) if lora else Mapped(dx, None)

    def narrow(self, g: StockGraph, x: Tensor, lora: LoraPair) -> Tensor:
        return g.narrow(x, lora)

    def add_adapter_gradients(self, g: StockGraph, of_b: TokenSum, of_a: TokenSum) -> None:
        g.add_outer_products(of_b, of_a)

    def _pull_back(self, g: StockGraph, dy: Tensor, plus: Tensor | None) -> Tensor:
        for rows, piece in self._transposed:
            plus = total = g.plus(g.product(g.columns(dy, rows), piece), plus)
        return total

    @cached_property
    def _transposed(self) -> list[tuple[range, Tensor]]:
        """A copy of Wᵀ, so that dy @ W runs on ggml's fast product and not on `out_prod`.

        A float W keeps its type. A quantised one is rounded again: on the CPU to Q6_K, whose kernel is the
        fastest of those precise enough, and on a GPU to Q8_0. The blocks run along W's outputs, so the
        outputs left over after the last whole block go in a second, float16 piece.
        """
        info = self._info
        if not info.quantised:
            pieces = [(range(info.rows), info.type)]
        else:
            kind = TensorType.Q6_K if self._device.name == CPU else TensorType.Q8_0
            whole = info.rows - info.rows % GGML_QUANT_SIZES[kind][0]
            pieces = [(range(whole), kind), (range(whole, info.rows), TensorType.F16)]
        return [(rows, self._transpose(rows, kind)) for rows, kind in pieces if rows]

    def _transpose(self, rows: range, kind: TensorType) -> Tensor:
        inputs = self._info.shape[-1]

        def band(start: int) -> np.ndarray:
            values = read_floats(self._file, self._info.name, range(start, min(start + _BAND, rows.stop)))
            return np.frombuffer(quantise(values.T, kind), np.uint8).reshape(inputs, -1)

        with ThreadPoolExecutor(self._device.threads) as pool:
            data = np.hstack(list(pool.map(band, rows[::_BAND])))
        tensor = self._device.tensor((inputs, len(rows)), kind)
        tensor.write(data)
        return tensor
