"""A weight that is itself trained. It is kept in float32, and has no adapter beside it, so `lora` is None."""

from typing import NamedTuple, cast

from keytune.engine.parameter import Parameter
from keytune.ggml.device import Tensor
from keytune.ggml.fused import FusedGraph
from keytune.ggml.stock import LoraPair, Mapped, StockGraph


class DenseWeight(NamedTuple):
    """It rounds nothing, so `exact` does not concern it."""

    parameter: Parameter

    def forward(self, g: StockGraph, x: Tensor, lora: LoraPair | None, plus: Tensor | None) -> Mapped:
        return Mapped(g.dense(x, self.parameter.value, plus), None)

    def backward(
        self, g: StockGraph, dy: Tensor, lora: LoraPair | None, plus: Tensor | None, exact: Tensor | None
    ) -> Mapped:
        return Mapped(g.dense_back(dy, self.parameter.value, plus), None)

    def add_gradient(self, g: StockGraph, dy: Tensor, x: Tensor, exact: Tensor | None) -> None:
        g.add_dense_gradient(self.parameter.gradient, dy, x)


class RoundedDenseWeight(DenseWeight):
    """Its three products are in int8."""

    def forward(self, g: StockGraph, x: Tensor, lora: LoraPair | None, plus: Tensor | None) -> Mapped:
        return Mapped(cast(FusedGraph, g).dense_int8(x, self.parameter.value, plus), None)

    def backward(
        self, g: StockGraph, dy: Tensor, lora: LoraPair | None, plus: Tensor | None, exact: Tensor | None
    ) -> Mapped:
        return Mapped(cast(FusedGraph, g).dense_int8_back(dy, self.parameter.value, plus, exact), None)

    def add_gradient(self, g: StockGraph, dy: Tensor, x: Tensor, exact: Tensor | None) -> None:
        cast(FusedGraph, g).add_dense_int8_gradient(self.parameter.gradient, dy, x, exact)
