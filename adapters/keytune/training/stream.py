"""Rows without end, in blocks, so that going on from any row means making at most one block again."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from keytune.data.batch import Row

Count = Annotated[int, Field(ge=0, lt=2**31)]
_Bits = Annotated[int, Field(ge=0, lt=2**128)]


class Luck(BaseModel):
    """The state of a `Chance`."""

    model_config = ConfigDict(frozen=True)

    state: _Bits
    spare: Annotated[int, Field(ge=0, lt=2**32)] | None
    """The unused half of the generator's last number."""
    deck: tuple[Count, ...]


class Cursor(BaseModel):
    model_config = ConfigDict(frozen=True)

    block: Count
    luck: Luck
    """At the block's start."""
    rows: Count = 0


class Chance:
    """All that is random in the rows: a generator, and a deck of cards that it shuffles when it runs out."""

    def __init__(self, rng: np.random.Generator, cards: int) -> None:
        self.rng, self._cards, self._deck = rng, cards, list[int]()

    def card(self) -> int:
        self._deck = self._deck or self.rng.permutation(self._cards)[::-1].tolist()
        return self._deck.pop() % self._cards

    def save(self) -> Luck:
        state = self.rng.bit_generator.state
        spare = state["uinteger"] if state["has_uint32"] else None
        return Luck(state=state["state"]["state"], spare=spare, deck=tuple(self._deck))

    def restore(self, luck: Luck) -> None:
        state = dict(self.rng.bit_generator.state)
        state["state"] |= {"state": luck.state}
        spare = {"has_uint32": luck.spare is not None, "uinteger": luck.spare or 0}
        self.rng.bit_generator.state, self._deck = state | spare, list(luck.deck)


class Stream:
    """`block` makes the rows of a block from its number, and draws on nothing but `chance`."""

    def __init__(self, block: Callable[[int], Iterator[Row]], chance: Chance) -> None:
        self._block, self._chance = block, chance

    def seek(self, cursor: Cursor | None) -> Self:
        """Go to a cursor, or to the start with chance as it is now."""
        cursor = cursor or Cursor(block=0, luck=self._chance.save())
        self._chance.restore(cursor.luck)
        self._start, self._rows = cursor, self._block(cursor.block)
        self._taken = sum(1 for _ in islice(self._rows, cursor.rows))
        return self

    @property
    def cursor(self) -> Cursor:
        return self._start.model_copy(update={"rows": self._taken})

    def take(self, count: int) -> list[Row]:
        rows: list[Row] = []
        while True:
            rows += (more := list(islice(self._rows, count - len(rows))))
            self._taken += len(more)
            if len(rows) == count:
                return rows
            self.seek(Cursor(block=(self._start.block + 1) % 2**31, luck=self._chance.save()))
