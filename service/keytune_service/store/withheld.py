"""Stored examples in which the secret filter of a later release finds a secret.

They are kept from runs and not deleted, since their owner may have stored them with `keep_secrets`. A
migration asks for the search, with the chore `screen`.
"""

import json
from collections.abc import Sequence

from keytune.data.privacy import Screen
from keytune_service.store.database import Database
from keytune_service.store.example_rows import example_in
from keytune_service.store.lost import Lost


class Withheld:
    def __init__(self, db: Database, lost: Lost) -> None:
        self._db = db
        self._lost = lost

    def find(self) -> None:
        """If that is owed. To the runs that had them they are as good as deleted."""
        if not self._db.rows("SELECT 1 FROM chores WHERE name = 'screen'"):
            return
        screen = Screen()
        with self._db.transaction() as db:
            for (session,) in self._db.rows("SELECT id FROM sessions"):
                rows = db.execute("SELECT * FROM examples WHERE session = ?", (session,))
                examples = ((row["arrival"], example_in(row)) for row in rows)
                found = [(*each, kind) for each in examples if (kind := screen.reason(each[1]))]
                self._lost.add(session, ((arrival, example) for arrival, example, _ in found))
                marks = ((kind, arrival) for arrival, _, kind in found)
                db.executemany("UPDATE examples SET withheld = ? WHERE arrival = ?", marks)
            db.execute("DELETE FROM chores WHERE name = 'screen'")

    def kinds(self, session: str) -> dict[int, str]:
        """By arrival."""
        query = "SELECT arrival, withheld FROM examples WHERE session = ? AND withheld NOT NULL"
        return {row["arrival"]: row["withheld"] for row in self._db.rows(query, session)}

    def release(self, arrivals: Sequence[int]) -> None:
        """For those that have been sent again with `keep_secrets`."""
        among = "withheld NOT NULL AND arrival IN (SELECT value FROM json_each(?))"
        self._db.rows(f"UPDATE examples SET withheld = NULL WHERE {among}", json.dumps(arrivals))
