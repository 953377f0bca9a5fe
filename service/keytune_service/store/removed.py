"""The examples that a session's owner has deleted for good. Their digests keep them from returning."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from keytune import Correction, Example
from keytune.sources.overlap import is_distinctive, may_be_one_moment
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

    def among(
        self,
        session: str,
        examples: Mapping[int, tuple[bytes | None, Example | Correction]],
        *,
        is_import: bool,
    ) -> set[int]:
        """The keys of those that were removed. One that is posted without its old id has been typed again."""
        if not self._db.rows("SELECT 1 FROM removed WHERE session = ? LIMIT 1", session):
            return set()
        query = "SELECT 1 FROM removed WHERE session = ? AND id_sha256 = ?"
        found = {key for key, (id_sha256, _) in examples.items() if self._db.rows(query, session, id_sha256)}
        if is_import:
            copies = defaultdict[bytes, dict[int, Example | Correction]](dict)
            for key, (_, example) in examples.items():
                copies[digest_in(session, example)][key] = example
            query = "SELECT time FROM removed WHERE session = ? AND digest = ?"
            for digest, same in copies.items():
                if times := [time for (time,) in self._db.rows(query, session, digest)]:
                    found |= _removed_copies(same, times, found)
        return found

    def allow(self, session: str, text: str) -> bool:
        """Whether an example with just that text was there."""
        with self._db.transaction() as db:
            query = "DELETE FROM removed WHERE session = ? AND digest = ?"
            return db.execute(query, (session, digest_in(session, Example(text)))).rowcount > 0


def _removed_copies(
    copies: Mapping[int, Example | Correction], times: list[float | None], known: set[int]
) -> set[int]:
    """Which of a file's copies of a text are those that were removed at `times`.

    A short one counts only at its own time, so other "ok"s stay. Where there is no time to compare, as many
    count as were removed.
    """
    found = {
        key
        for key, example in copies.items()
        if key in known
        or is_distinctive(example)
        or any(may_be_one_moment(example.time, time) for time in times)
    }
    untimed = times.count(None)
    for key, example in copies.items():
        if len(found) < (len(times) if example.time is None else untimed):
            found.add(key)
    return found
