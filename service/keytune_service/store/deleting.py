"""Every way in which stored examples go. All of them tell the runs that had those examples."""

import json
import math
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from keytune.data.privacy import Screen
from keytune_service.errors import NotFound
from keytune_service.store.answers import Answers
from keytune_service.store.clock import DAY, Clock
from keytune_service.store.database import ALL_AT_ONCE, Database
from keytune_service.store.example_rows import example_in
from keytune_service.store.imports import Imports
from keytune_service.store.lost import Lost
from keytune_service.store.removed import Removed

_EXPIRY_SLACK = 0.01  # of the time that text is kept, so that it goes in batches


class Deleting:
    def __init__(
        self, db: Database, answers: Answers, imports: Imports, lost: Lost, removed: Removed
    ) -> None:
        self._db = db
        self._answers = answers
        self._imports = imports
        self._lost = lost
        self._removed = removed
        self._clock = Clock(db)

    def one(self, session: str, arrival: int) -> int:
        if not self._delete(session, "arrival = ?", arrival, for_good=True):
            raise NotFound("There is no such example.")
        return 1

    def between(self, session: str, start: float, end: float) -> int:
        """With no bound it is a fresh start, after which the same files can be imported again."""
        condition = "coalesce(time, arrived) >= ? AND coalesce(time, arrived) < ?"
        return self._delete(session, condition, start, end, for_good=(start, end) != (-math.inf, math.inf))

    def all(self, session: str) -> int:
        return self._delete(session, "true")

    def of_import(self, session: str, import_id: str) -> int:
        """Those that no other import holds."""
        self._imports.require(session, import_id)
        self._imports.pass_on(import_id)
        deleted = self._delete(session, "import_id = ?", import_id)
        self._imports.delete(import_id)
        return deleted

    def forgotten(self, session: str, arrivals: Iterable[int], screen: Screen) -> None:
        """Those examples, and what the screen refuses of the imports' names and the sample answers."""
        with self._db.transaction():
            self._delete(session, "arrival IN (SELECT value FROM json_each(?))", json.dumps([*arrivals]))
            self._imports.forget(session, screen)
            self._answers.forget(session, screen)
            self._db.owe_scrub()

    def expired(self, on_deleted: Callable[[str], None]) -> float | None:
        """What has been kept long enough. It gives the seconds until it should be done again, if ever."""
        waits = []
        for session, days in self._db.rows("SELECT id, keep_days FROM sessions WHERE keep_days NOT NULL"):
            keep = days * DAY
            now = self._clock.now().steady
            if self._delete(session, "arrived - skew <= ?", now - keep):
                on_deleted(session)
            query = "SELECT min(arrived - skew) FROM examples WHERE session = ?"
            oldest = self._db.rows(query, session)[0][0] or now
            waits.append(oldest + keep - now + _EXPIRY_SLACK * keep)
        return min(waits, default=None)

    def _delete(self, session: str, condition: str, *parameters: object, for_good: bool = False) -> int:
        return self._db.in_lots(partial(self._delete_lot, session, condition, parameters, for_good))

    def _delete_lot(
        self, session: str, condition: str, parameters: tuple[object, ...], for_good: bool, most: int
    ) -> int:
        lot = f"SELECT arrival FROM examples WHERE session = ? AND {condition} LIMIT ?"
        values = session, *parameters, most
        with self._db.transaction() as db:

            def rows() -> Iterator[sqlite3.Row]:
                yield from db.execute(f"SELECT * FROM examples WHERE arrival IN ({lot})", values)

            (first,) = db.execute(f"SELECT min(arrival) FROM ({lot})", values).fetchone()
            if first is None:
                return 0
            if most == ALL_AT_ONCE:
                self._lost.add(session, ((row["arrival"], example_in(row)) for row in rows()))
            else:  # the disk is full
                self._lost.add_unrecorded(session, first)
            if for_good:
                self._removed.add(session, ((row["id_sha256"], example_in(row)) for row in rows()))
            self._db.owe_scrub()
            return db.execute(f"DELETE FROM examples WHERE arrival IN ({lot})", values).rowcount
