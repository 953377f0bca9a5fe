"""A LoRA adapter's values, apart from any device."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from keytune.files.llama import HEAD, Architecture
from keytune.ggml.formats import Floats


class Factors(NamedTuple):
    """The update to one weight W [outputs, inputs] is gain * bᵀ @ a."""

    a: Floats  # [rank, inputs]
    b: Floats  # [rank, outputs]


Weights = dict[str, Factors]
"""By the name of the weight that they update."""


class Earlier(NamedTuple):
    """An adapter that a run can go on from, as it was trained: without its scale and its new words."""

    factors: Weights
    runs: int
    """That have gone into it."""
    cut_short: bool


@dataclass(frozen=True)
class Adapter:
    rank: int
    """Of the layers' factors. The head's may have another, and have the same gain."""
    alpha: float
    factors: Weights

    @property
    def gain(self) -> float:
        return self.alpha / self.rank

    def with_head_update(self, update: Factors, scale: float) -> Self:
        """With more rows in the head's factors, which add that update when it is merged at that scale."""
        (a, b), factor = self.factors[HEAD], np.float32(1 / (scale * self.gain))
        longer = Factors(np.vstack([a, update.a]), np.vstack([b, update.b * factor]))
        return replace(self, factors=self.factors | {HEAD: longer})

    @classmethod
    def fresh(
        cls,
        shape: Architecture,
        targets: Collection[str],
        rank: int,
        alpha: float,
        rng: np.random.Generator,
        head_rank: int | None = None,
    ) -> Self:
        """An adapter that changes nothing yet: `a` is uniform within 1 / √inputs, and `b` is zero."""
        factors = {}
        for name, (rows, outputs, inputs) in factor_shapes(shape, targets, rank, head_rank).items():
            a = rng.uniform(-1, 1, (rows, inputs)) * inputs**-0.5
            factors[name] = Factors(a.astype(np.float32), np.zeros((rows, outputs), np.float32))
        return cls(rank, alpha, factors)


def factor_shapes(
    shape: Architecture, targets: Collection[str], rank: int, head_rank: int | None
) -> dict[str, tuple[int, int, int]]:
    """The rank, outputs and inputs of each weight that gets an adapter."""
    return {
        name: (head_rank if name == HEAD and head_rank else rank, *sides)
        for name, sides in shape.linear_maps().items()
        if name.split(".")[-2] in targets
    }
