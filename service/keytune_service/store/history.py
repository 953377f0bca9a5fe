"""What a session's suggestions are made from. Asking whether it has changed is quick, for every keystroke."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from keytune import Correction, Example
from keytune_service.errors import NotFound
from keytune_service.store.database import Database
from keytune_service.store.example_rows import example_in

_PAGE = 250  # rows, for which every other session's keystrokes wait
_SETUP = """
SELECT model, current_version, lists FROM sessions LEFT JOIN word_lists ON session = id WHERE id = ?
"""
_COUNT_UP_TO = """
SELECT example_count - (SELECT count(*) FROM examples WHERE session = ?1 AND arrival > ?2)
FROM sessions WHERE id = ?1
"""
_AFTER = "FROM examples WHERE session = ? AND arrival > ? ORDER BY arrival LIMIT ?"


class Setup(NamedTuple):
    model: str
    version: int
    lists: str | None
    """The word lists, as they are stored."""


class Dated(NamedTuple):
    time: float
    """When it was typed, or else when it arrived."""
    arrival: int


class History:
    def __init__(self, db: Database) -> None:
        self._db = db

    def setup(self, session: str) -> Setup:
        for row in self._db.rows(_SETUP, session):
            return Setup(*row)
        raise NotFound("There is no such session.")

    def count_up_to(self, session: str, arrival: int) -> int:
        """It counts only the later examples. No arrival is given out twice, so the answer can only fall."""
        return sum(count for (count,) in self._db.rows(_COUNT_UP_TO, session, arrival))

    def arrivals(self, session: str) -> Iterator[int]:
        after = 0
        while page := self._db.rows(f"SELECT arrival {_AFTER}", session, after, _PAGE):
            yield from (arrival for (arrival,) in page)
            after = page[-1]["arrival"]

    def after(self, session: str, arrival: int) -> Iterator[Dated]:
        """A time from a clock that is ahead counts as the time of arrival."""
        query = f"SELECT min(coalesce(time, arrived), arrived), arrival {_AFTER}"
        while page := self._db.rows(query, session, arrival, _PAGE):
            yield from (Dated(*row) for row in page)
            arrival = page[-1]["arrival"]

    def examples(self, wanted: Sequence[Dated]) -> Iterator[tuple[Dated, Example | Correction]]:
        """In the order given, without those that have been deleted since."""
        query = "SELECT * FROM examples WHERE arrival IN (SELECT value FROM json_each(?))"
        for start in range(0, len(wanted), _PAGE):
            page = wanted[start : start + _PAGE]
            found = self._db.rows(query, json.dumps([each.arrival for each in page]))
            rows = {row["arrival"]: row for row in found}
            yield from ((each, example_in(rows[each.arrival])) for each in page if each.arrival in rows)
