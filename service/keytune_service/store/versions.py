"""The models that a session's runs have made."""

import json
from collections.abc import Collection
from dataclasses import astuple, dataclass, fields

from keytune.export.spans import Spans
from keytune_service.errors import Conflict, NotFound
from keytune_service.store.database import Database
from keytune_service.store.lost import HOLDS_DELETED
from keytune_service.store.words import SessionWords
from keytune_service.wire import Version

_LIST = f"""
SELECT number AS version, number = current_version AS current, runs.created, run, base AS model,
    model_sha256 AS sha256, bytes, report, coalesce(words, '[]') AS new_words, against,
    coalesce(passed_over, '{{}}') AS passed_over, listed,
    {HOLDS_DELETED.format(run="versions.run")} AS holds_deleted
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
    first_arrival: int
    unlearned: str
    """JSON: the gaps between those two arrivals."""
    word_lists: str
    """The fingerprint of the words to teach and to block."""
    listed: str | None
    """Their digests, one by one."""

    @property
    def learned(self) -> Spans:
        """By arrival."""
        return Spans(self.first_arrival, self.last_arrival + 1, json.loads(self.unlearned))


_TUNED = ", ".join(field.name for field in fields(Tuned))


class Versions:
    def __init__(self, db: Database, words: SessionWords, keep: int) -> None:
        self._db = db
        self._words = words
        self._keep = keep

    def add(self, session: str, tuned: Tuned, new_words: list[str], passed_over: dict[str, str]) -> list[str]:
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
                f"INSERT INTO versions (session, number, {_TUNED}) "
                f"SELECT id, last_version{', ?' * len(fields(Tuned))} FROM sessions WHERE id = ?",
                *(*astuple(tuned), session),
            )
            self._db.rows(
                "INSERT INTO new_words SELECT id, last_version, ?, ? FROM sessions WHERE id = ?",
                *(json.dumps(words, ensure_ascii=False) for words in (new_words, passed_over)),
                session,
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

    def delete_runs(self, session: str, runs: Collection[str]) -> list[str]:
        """Delete their versions, the current one too, and give the runs that had one, oldest first."""
        with self._db.transaction():
            going = [version for version in self.all(session) if version.run in runs]
            if any(version.current for version in going):
                self.serve_base(session)
            return [self.delete(session, version.version) for version in going]

    def serve_base(self, session: str) -> None:
        self._db.rows("UPDATE sessions SET current_version = 0 WHERE id = ?", session)

    def all(self, session: str) -> list[Version]:
        return [
            Version.model_validate(
                dict(row)
                | {key: json.loads(row[key]) for key in ("report", "new_words", "passed_over")}
                | {"lists": row["listed"] and self._words.in_version(session, row["listed"])}
            )
            for row in self._db.rows(_LIST, session)
        ]

    def runs(self) -> list[str]:
        """Behind the versions of every session."""
        return [row["run"] for row in self._db.rows("SELECT run FROM versions")]

    def current(self, session: str) -> Tuned | None:
        query = (
            f"SELECT {_TUNED} FROM versions "
            "WHERE session = ?1 AND number = (SELECT current_version FROM sessions WHERE id = ?1)"
        )
        return next((Tuned(*row) for row in self._db.rows(query, session)), None)

    def get(self, session: str, number: int) -> Tuned:
        query = f"SELECT {_TUNED} FROM versions WHERE session = ? AND number = ?"
        for row in self._db.rows(query, session, number):
            return Tuned(*row)
        raise NotFound(f"The session has no version {number}.")
