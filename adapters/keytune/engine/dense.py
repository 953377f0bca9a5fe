"""A weight that is itself trained, in float32."""

from typing import NamedTuple

from keytune.engine.parameter import Parameter
from keytune.ggml.device import Tensor
from keytune.ggml.stock import LoraPair, Mapped, StockGraph


class DenseWeight(NamedTuple):
    """It has no adapter beside it, and rounds nothing, so `lora` and `exact` do not concern it."""

    parameter: Parameter

    def forward(self, g: StockGraph, x: Tensor, lora: LoraPair | None, plus: Tensor | None) -> Mapped:
        return Mapped(g.dense(x, self.parameter.value, plus), None)

    def backward(
        self, g: StockGraph, dy: Tensor, lora: LoraPair | None, plus: Tensor | None, exact: Tensor | None
    ) -> Mapped:
        return Mapped(g.dense_back(dy, self.parameter.value, plus), None)
