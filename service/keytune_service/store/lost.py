"""Which runs hold text that has been deleted since they read it.

However an example goes, each run that had it keeps its digest here, for as long as the run is pending or has
a version. If the same text is stored again, as when an undone import is repeated, it no longer counts.
"""

from collections.abc import Iterable

from keytune import Correction, Example
from keytune.export.ledger import content_digest
from keytune_service.store.database import Database

Numbered = Iterable[tuple[int, Example | Correction]]
"""Examples with their arrivals."""

HOLDS_DELETED = """(
    EXISTS (SELECT 1 FROM lost WHERE lost.run = {run} AND restored IS NULL)
    OR EXISTS (SELECT 1 FROM taught WHERE taught.run = {run} AND taught.lost)
)"""
_RESTORE = """
UPDATE lost SET restored = ?1 WHERE run = ?2 AND arrival = (
    SELECT arrival FROM lost INDEXED BY still_lost WHERE run = ?2 AND digest = ?3 AND restored IS NULL LIMIT 1
)
"""


def digest_in(session: str, example: Example | Correction) -> bytes:
    return content_digest(example, session.encode())


class Lost:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, session: str, examples: Numbered) -> None:
        """In the transaction that deletes them."""
        with self._db.transaction() as db:
            readers = self._readers(session)
            for arrival, example in examples if readers else ():
                digest = digest_in(session, example)
                rows = ((run, arrival, digest) for run, last in readers if arrival <= last)
                db.executemany("INSERT OR IGNORE INTO lost VALUES (?, ?, ?, NULL)", rows)

    def add_unrecorded(self, session: str, first_arrival: int) -> None:
        """Like `add`, where there is no room for a row for each. Nothing then brings them back."""
        for run, last in self._readers(session):
            if first_arrival <= last:
                self._db.rows("INSERT OR IGNORE INTO lost (run, arrival) VALUES (?, 0)", run)

    def restore(self, session: str, examples: Numbered) -> None:
        """In the transaction that stores them."""
        with self._db.transaction() as db:
            runs = [run for run, _ in self._readers(session) if self.holds(run)]
            for arrival, example in examples if runs else ():
                digest = digest_in(session, example)
                db.executemany(_RESTORE, ((arrival, run, digest) for run in runs))

    def holds(self, run: str) -> bool:
        """Whether its version or its checkpoint holds deleted text: an example, or a taught word."""
        return bool(self._db.rows(f"SELECT {HOLDS_DELETED.format(run='?1')}", run)[0][0])

    def had(self, session: str, run: str, text: str) -> bool:
        """Whether that was the whole of an example that it has lost."""
        query = "SELECT 1 FROM lost WHERE run = ? AND digest = ? AND restored IS NULL LIMIT 1"
        return bool(self._db.rows(query, run, digest_in(session, Example(text))))

    def restored(self, run: str) -> dict[int, int]:
        """For each example that has come back, the arrival by which the run knows it."""
        rows = self._db.rows("SELECT restored, arrival FROM lost WHERE run = ? AND restored NOT NULL", run)
        return {row["restored"]: row["arrival"] for row in rows}

    def clear(self, run: str) -> bool:
        """For a run that reads its examples anew. Whether any of those that it had were deleted."""
        with self._db.transaction() as db:
            return db.execute("DELETE FROM lost WHERE run = ?", (run,)).rowcount > 0

    def _readers(self, session: str) -> list[tuple[str, int]]:
        """Each run that has read examples, with the last that it read."""
        query = "SELECT run, last_arrival FROM readers WHERE session = ? AND last_arrival NOT NULL"
        return [(run, last) for run, last in self._db.rows(query, session)]
