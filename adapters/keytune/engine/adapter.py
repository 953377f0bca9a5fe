"""What a run trains, apart from any device: a LoRA's factors, or whole tensors."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from keytune.engine.weights import read_whole
from keytune.errors import ModelError
from keytune.files.architecture import HEAD, Architecture, kind_of
from keytune.files.reader import GgufFile
from keytune.ggml.formats import Floats

MAX_RANK = 4096
"""Of an adapter that is read. Up to 0.1.1, a head's had more rows for new words than any run trains."""


class Factors(NamedTuple):
    """The update to one weight W [outputs, inputs] is gain * bᵀ @ a."""

    a: Floats  # [rank, inputs]
    b: Floats  # [rank, outputs]


@dataclass(frozen=True)
class Adapter:
    rank: int
    """Of the layers' factors. The head's may have another, and have the same gain."""
    alpha: float
    factors: dict[str, Factors]
    """By the name of the weight that they update."""
    whole: dict[str, Floats] = field(default_factory=dict)
    """Tensors as they now are. Their update is their difference from the base's."""

    @property
    def gain(self) -> float:
        return self.alpha / self.rank

    def changes(self, name: str) -> bool:
        return name in self.factors or name in self.whole

    def arrays(self) -> list[Floats]:
        """In the order of a network's parameters."""
        return [*(factor for pair in self.factors.values() for factor in pair), *self.whole.values()]

    def stored_factors(self) -> Iterator[tuple[str, Floats, Floats]]:
        """Each name, a and bᵀ, as llama.cpp and PEFT take them: they divide alpha by a pair's own rank."""
        for name, (a, b) in self.factors.items():
            yield name, a, b.T * np.float32(len(a) / self.rank)

    def padded(self, fresh: Self) -> Self:
        """The same updates, in the shapes of a fresh adapter that has the same gain and room for them."""
        factors = {}
        for name, (a, b) in fresh.factors.items():
            own = self.factors.get(name, Factors(a[:0], b[:0]))
            rows = len(own.a)
            factors[name] = Factors(np.vstack([own.a, a[rows:]]), np.vstack([own.b, b[rows:]]))
        return replace(fresh, factors=factors)

    @classmethod
    def of_updates(cls, updates: Mapping[str, tuple[Factors, float]]) -> Self:
        """From factors that each have their own rank and gain. It takes those of the layers' widest."""
        if not updates:
            raise ModelError("The adapter changes none of this model's weights.")
        layers = [update for name, update in updates.items() if name != HEAD] or [updates[HEAD]]
        widest, gain = max(layers, key=lambda update: len(update[0].a))
        factors = {
            name: Factors(a, np.ascontiguousarray(b * np.float32(own_gain / gain)))
            for name, ((a, b), own_gain) in updates.items()
        }
        return cls(len(widest.a), gain * len(widest.a), factors)

    @classmethod
    def full(cls, file: GgufFile, shape: Architecture, names: Iterable[str]) -> Self:
        """These tensors, as the base has them."""
        return cls(1, 1, {}, {name: read_whole(file, shape.stored_name(name)) for name in names})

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


@dataclass(frozen=True)
class AdapterConfig:
    """What is trained: LoRA factors on the targets, or with `full`, the targets and the norms whole."""

    full: bool
    targets: Collection[str]
    rank: int
    head_rank: int
    alpha: float

    @property
    def changes_head(self) -> bool:
        return "output" in self.targets

    def size(self, shape: Architecture) -> int:
        """In values."""
        if self.full:
            return sum(map(math.prod, whole_shapes(shape, self.targets).values()))
        factors = factor_shapes(shape, self.targets, self.rank, self.head_rank).values()
        return sum(rank * (outputs + inputs) for rank, outputs, inputs in factors)

    def fresh(self, file: GgufFile, shape: Architecture, rng: np.random.Generator) -> Adapter:
        if self.full:
            return Adapter.full(file, shape, whole_shapes(shape, self.targets))
        return Adapter.fresh(shape, self.targets, self.rank, self.alpha, rng, self.head_rank)


def blend(base: Floats, trained: Floats, scale: float) -> Floats:
    return trained if scale == 1 else base + np.float32(scale) * (trained - base)


def whole_shapes(shape: Architecture, targets: Collection[str]) -> dict[str, tuple[int, ...]]:
    """What full training changes: the targets, which may name `token_embd`, and every norm."""
    tensors = shape.tensors() | shape.linear_maps()
    return {name: sides for name, sides in tensors.items() if len(sides) == 1 or kind_of(name) in targets}


def factor_shapes(
    shape: Architecture, targets: Collection[str], rank: int, head_rank: int | None
) -> dict[str, tuple[int, int, int]]:
    """The rank, outputs and inputs of each weight that gets an adapter."""
    return {
        name: (head_rank if name == HEAD and head_rank else rank, *sides)
        for name, sides in shape.linear_maps().items()
        if kind_of(name) in targets
    }
