"""A linear map of the base, with its adapter if it has one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from keytune.engine.adapter import Factors
from keytune.engine.weights import Transposed
from keytune.ggml.device import Device, Tensor
from keytune.ggml.formats import Floats
from keytune.ggml.graph import Graph


@dataclass(frozen=True)
class Parameter:
    """A trained tensor, and the sum of its gradients since the last update."""

    value: Tensor
    gradient: Tensor

    @classmethod
    def of(cls, device: Device, values: Floats) -> Self:
        value = device.tensor(values.shape)
        value.write(values)
        return cls(value, device.zeros(values.shape))


@dataclass(frozen=True)
class LowRank:
    """An adapter's two factors on the device."""

    a: Parameter  # [rank, inputs]
    b: Parameter  # [rank, outputs]
    gain: float

    def read(self) -> Factors:
        return Factors(self.a.value.read(), self.b.value.read())


class Linear:
    """y = x @ Wᵀ + gain * x @ aᵀ @ b"""

    def __init__(self, weight: Tensor, transpose: Callable[[], Transposed], lora: LowRank | None) -> None:
        self.weight, self._transpose, self._lora = weight, transpose, lora

    @cached_property
    def transposed(self) -> Transposed:
        """Made when a backward pass first needs it, so prediction never pays for it."""
        return self._transpose()

    @property
    def trained(self) -> bool:
        return self._lora is not None

    def forward(self, g: Graph, x: Tensor) -> Tensor:
        y = g.product(x, self.weight)  # [tokens, outputs]
        if lora := self._lora:
            self._x, self._u = x, g.scale(g.product(x, lora.a.value), lora.gain)  # u: [tokens, rank]
            y = g.add(y, g.thin_product(self._u, lora.b.value))
        return y

    def backward(self, g: Graph, dy: Tensor, through_base: Tensor | None = None) -> Tensor:
        """Learn from dy, and give dx. A caller with a better way to dy @ W passes that too."""
        dx = through_base or self.transposed.pull_back(g, dy)  # [tokens, inputs]
        if lora := self._lora:
            dx = g.add(dx, g.thin_product(self._learn(g, lora, dy), lora.a.value))
        return dx

    def learn(self, g: Graph, dy: Tensor) -> None:
        """The backward pass where nothing below needs dx."""
        if lora := self._lora:
            self._learn(g, lora, dy)

    def _learn(self, g: Graph, lora: LowRank, dy: Tensor) -> Tensor:
        du = g.scale(g.product(dy, lora.b.value), lora.gain)  # [tokens, rank]
        g.accumulate(lora.b.gradient, g.outer(self._u, dy))
        g.accumulate(lora.a.gradient, g.outer(du, self._x))
        return du
