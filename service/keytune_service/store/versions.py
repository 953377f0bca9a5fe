"""The models that a session's runs have made."""

import json
from dataclasses import astuple, dataclass

from keytune.data.spans import Spans
from keytune_service.errors import Conflict, NotFound
from keytune_service.store.database import Database
from keytune_service.wire import Version

_LIST = """
SELECT number AS version, number = current_version AS current, runs.created, run, base AS model,
    model_sha256 AS sha256, bytes, report, coalesce(words, '[]') AS new_words, against
FROM versions JOIN runs ON runs.id = run JOIN sessions ON sessions.id = versions.session
    LEFT JOIN new_words ON new_words.session = versions.session AND new_words.version = number
WHERE versions.session = ? ORDER BY number
"""


@dataclass(frozen=True)
class Tuned:
    """A version's files, and what they were made from."""

    run: str
    base: str
    model_sha256: str
    adapter_sha256: str
    bytes: int
    last_arrival: int
    deletions: int
    """The session's count when it was trained."""
    first_arrival: int
    unlearned: str
    """JSON: the gaps between those two arrivals."""
    word_lists: str
    """The fingerprint of the words to teach and to block."""

    @property
    def learned(self) -> Spans:
        """By arrival."""
        return Spans(self.first_arrival, self.last_arrival + 1, json.loads(self.unlearned))


class Versions:
    def __init__(self, db: Database, keep: int) -> None:
        self._db = db
        self._keep = keep

    def add(self, session: str, tuned: Tuned, new_words: list[str]) -> list[str]:
        """Make it the current version, and give the runs of those that make room. Its forerunner stays."""
        with self._db.transaction():
            surplus = self.next_displaced(session)
            self._db.rows("UPDATE runs SET displaced = ? WHERE id = ?", json.dumps(surplus), tuned.run)
            self._db.rows(
                "UPDATE sessions SET last_version = last_version + 1, current_version = last_version + 1 "
                "WHERE id = ?",
                session,
            )
            self._db.rows(
                "INSERT INTO versions SELECT id, last_version, ?, ?, ?, ?, ?, ?, ?, ?, ?, ? "
                "FROM sessions WHERE id = ?",
                *(*astuple(tuned), session),
            )
            self._db.rows(
                "INSERT INTO new_words SELECT id, last_version, ? FROM sessions WHERE id = ?",
                *(json.dumps(new_words, ensure_ascii=False), session),
            )
            return [self.delete(session, number) for number in surplus]

    def next_displaced(self, session: str) -> list[int]:
        """Those that would make room for one more: the oldest, but never the current one."""
        rows = self._db.rows(
            "SELECT number FROM versions JOIN sessions ON session = id WHERE id = ? "
            "ORDER BY number = current_version DESC, number DESC LIMIT -1 OFFSET ?",
            *(session, self._keep - 1),
        )
        return sorted(row["number"] for row in rows)

    def delete(self, session: str, number: int) -> str:
        """Give the run behind it."""
        with self._db.transaction():
            tuned = self.get(session, number)
            if tuned == self.current(session):
                raise Conflict("This is the current version. Roll back first.")
            self._db.rows("DELETE FROM versions WHERE session = ? AND number = ?", session, number)
        return tuned.run

    def delete_all(self, session: str) -> list[str]:
        """Go back to the base, and give the runs behind the deleted versions, oldest first."""
        with self._db.transaction():
            rows = self._db.rows("SELECT run FROM versions WHERE session = ? ORDER BY number", session)
            self._db.rows("DELETE FROM versions WHERE session = ?", session)
            self._db.rows("UPDATE sessions SET current_version = 0, knows_deleted = 0 WHERE id = ?", session)
        return [row["run"] for row in rows]

    def all(self, session: str) -> list[Version]:
        return [
            Version.model_validate(dict(row) | {key: json.loads(row[key]) for key in ("report", "new_words")})
            for row in self._db.rows(_LIST, session)
        ]

    def runs(self) -> list[str]:
        """Behind the versions of every session."""
        return [row["run"] for row in self._db.rows("SELECT run FROM versions")]

    def current(self, session: str) -> Tuned | None:
        query = (
            "SELECT versions.* FROM sessions JOIN versions ON session = id AND number = current_version "
            "WHERE id = ?"
        )
        return next((Tuned(*row[2:]) for row in self._db.rows(query, session)), None)

    def get(self, session: str, number: int) -> Tuned:
        for row in self._db.rows("SELECT * FROM versions WHERE session = ? AND number = ?", session, number):
            return Tuned(*row[2:])
        raise NotFound(f"The session has no version {number}.")
