"""Rows without end, in blocks, so that going on from any row means making at most one block again."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from keytune.data.batch import Row
from keytune.training.stored import Count, Stored


class RngState(Stored):
    state: Annotated[int, Field(ge=0, lt=2**128)]
    spare: Annotated[int, Field(ge=0, lt=2**32)] | None
    """The unused half of the generator's last number."""
    replay_order: tuple[Count, ...]


class Cursor(Stored):
    block: Count
    rng: RngState
    """At the block's start."""
    rows: Count = 0


class Sampler:
    """All that is random in the rows: a generator, and the order in which lines are replayed."""

    def __init__(self, rng: np.random.Generator, replay_lines: int = 0) -> None:
        self._rng = rng
        self._replay_lines = replay_lines
        self._order: list[int] = []

    def next_replay_line(self) -> int:
        if not self._order:
            self._order = self._rng.permutation(self._replay_lines)[::-1].tolist()
        return self._order.pop() % self._replay_lines

    def save(self) -> RngState:
        state = self._rng.bit_generator.state
        spare = state["uinteger"] if state["has_uint32"] else None
        return RngState(state=state["state"]["state"], spare=spare, replay_order=tuple(self._order))

    def restore(self, saved: RngState) -> None:
        state = dict(self._rng.bit_generator.state)
        state["state"]["state"] = saved.state
        state.update(has_uint32=saved.spare is not None, uinteger=saved.spare or 0)
        self._rng.bit_generator.state = state
        self._order = list(saved.replay_order)


class Stream(NamedTuple):
    make_block: Callable[[int], Iterator[Row]]
    """From its number. It draws on nothing but `sampler`."""
    sampler: Sampler

    def start_of(self, block: int) -> Cursor:
        """With the sampler as it is now."""
        return Cursor(block=block % 2**31, rng=self.sampler.save())


class RowReader:
    def __init__(self, stream: Stream, cursor: Cursor) -> None:
        self._stream = stream
        self._seek(cursor)

    @property
    def cursor(self) -> Cursor:
        return self._start.model_copy(update={"rows": self._taken})

    def take(self, count: int) -> list[Row]:
        rows: list[Row] = []
        while True:
            more = list(islice(self._rows, count - len(rows)))
            self._taken += len(more)
            rows += more
            if len(rows) == count:
                return rows
            self._seek(self._stream.start_of(self._start.block + 1))

    def _seek(self, cursor: Cursor) -> None:
        self._stream.sampler.restore(cursor.rng)
        self._start = cursor
        self._rows = self._stream.make_block(cursor.block)
        self._taken = sum(1 for _ in islice(self._rows, cursor.rows))
