"""The examples that a session's owner has deleted for good. Their digests keep them from returning."""

from collections.abc import Iterable

from keytune import Correction, Example
from keytune.data.overlap import is_distinctive, may_be_one_moment
from keytune_service.store.database import Database
from keytune_service.store.lost import digest_in

_DROP_OLDEST = """
DELETE FROM removed WHERE rowid IN (
    SELECT rowid FROM removed WHERE session = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?
)
"""


class Removed:
    def __init__(self, db: Database, keep: int) -> None:
        self._db = db
        self._keep = keep

    def add(self, session: str, examples: Iterable[tuple[bytes | None, Example | Correction]]) -> None:
        """Each with the digest of its id."""
        rows = ((session, digest_in(session, each), id_sha256, each.time) for id_sha256, each in examples)
        with self._db.transaction() as db:
            db.executemany("INSERT INTO removed VALUES (?, ?, ?, ?)", rows)
            db.execute(_DROP_OLDEST, (session, self._keep))

    def any(self, session: str) -> bool:
        return bool(self._db.rows("SELECT 1 FROM removed WHERE session = ? LIMIT 1", session))

    def has_id(self, session: str, id_sha256: bytes | None) -> bool:
        query = "SELECT 1 FROM removed WHERE session = ? AND id_sha256 = ?"
        return bool(self._db.rows(query, session, id_sha256))

    def has_message(self, session: str, example: Example | Correction) -> bool:
        """As another export would give it. A short one counts only at its own time, so other "ok"s stay."""
        query = "SELECT time FROM removed WHERE session = ? AND digest = ?"
        digest = digest_in(session, example)
        if is_distinctive(example):
            return bool(self._db.rows(f"{query} LIMIT 1", session, digest))
        return any(may_be_one_moment(example.time, time) for (time,) in self._db.rows(query, session, digest))

    def allow(self, session: str, text: str) -> bool:
        """Whether an example with just that text was there."""
        with self._db.transaction() as db:
            query = "DELETE FROM removed WHERE session = ? AND digest = ?"
            return db.execute(query, (session, digest_in(session, Example(text)))).rowcount > 0
