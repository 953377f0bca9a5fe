"""A linear map: fixed, fixed with an adapter beside it, or trained whole."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from keytune.engine.dense import DenseWeight
from keytune.engine.parameter import Parameter
from keytune.engine.stored import StoredWeight
from keytune.engine.tiled import TiledWeight
from keytune.ggml.device import Tensor
from keytune.ggml.stock import LoraPair, StockGraph, TokenSum


@dataclass(frozen=True)
class LowRank:
    """An adapter's two factors on the device."""

    a: Parameter  # [rank, inputs]
    b: Parameter  # [rank, outputs]
    gain: float


Weight = StoredWeight | TiledWeight | DenseWeight
Input = Callable[[], Tensor]
"""Gives the forward pass's x. Only what learns asks, since ggml never frees a result that nothing reads."""


class Vector(NamedTuple):
    """A norm's weight, or a bias."""

    value: Tensor
    gradient: Tensor | None = None
    """If it is trained."""


class Linear:
    """y = plus + x @ Wᵀ + gain * x @ aᵀ @ b + bias"""

    def __init__(self, weight: Weight, lora: LowRank | None, bias: Vector | None = None) -> None:
        self._weight = weight
        self._lora = lora
        self._bias = bias
        self._there = LoraPair(lora.a.value, lora.b.value, lora.gain) if lora else None
        self._back = LoraPair(lora.b.value, lora.a.value, lora.gain) if lora else None

    @property
    def trained(self) -> bool:
        return self._lora is not None or isinstance(self._weight, DenseWeight)

    def forward(self, g: StockGraph, x: Tensor, plus: Tensor | None = None) -> Tensor:
        y, self._u = self._weight.forward(g, x, self._there, plus)  # [tokens, outputs], [tokens, rank]
        return g.add(y, self._bias.value) if self._bias else y

    def again(self, g: StockGraph, x: Input) -> None:
        """As much of the forward pass as the backward pass needs."""
        self._u = self._narrow(g, x, self._there)

    def backward(
        self, g: StockGraph, dy: Tensor, x: Input, plus: Tensor | None = None, exact: Tensor | None = None
    ) -> Tensor:
        """Learn from dy, and give plus + dx.

        A quantised product rounds dy relative to the largest value of a block. `exact` names a column in
        each row that would wipe out its neighbours, and is kept apart.
        """
        dx, du = self._weight.backward(g, dy, self._back, plus, exact)
        self._add_gradients(g, dy, du, x, exact)
        return dx

    def learn(self, g: StockGraph, dy: Tensor, x: Input) -> None:
        """The backward pass where nothing below needs dx."""
        self._add_gradients(g, dy, self._narrow(g, lambda: dy, self._back), x, None)

    def _narrow(self, g: StockGraph, x: Input, lora: LoraPair | None) -> Tensor | None:
        weight = self._weight
        return weight.narrow(g, x(), lora) if lora and not isinstance(weight, DenseWeight) else None

    def _add_gradients(
        self, g: StockGraph, dy: Tensor, du: Tensor | None, x: Input, exact: Tensor | None
    ) -> None:
        if self._bias and self._bias.gradient:
            g.accumulate_rows(self._bias.gradient, dy)
        if isinstance(self._weight, DenseWeight):
            self._weight.add_gradient(g, dy, x(), exact)
        elif self._lora and self._u and du:
            of_b = TokenSum(self._lora.b.gradient, self._u, dy)
            self._weight.add_adapter_gradients(g, of_b, TokenSum(self._lora.a.gradient, du, x()))
