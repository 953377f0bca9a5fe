"""What a session's owner typed. All of it passes the privacy screen before it reaches the disk."""

import hashlib
import json
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from threading import Lock
from typing import NamedTuple

from keytune import Conversation, Correction, Document, Example
from keytune.data.example import final_text
from keytune.data.folding import folded
from keytune.data.overlap import already_stored
from keytune.data.privacy import Screen
from keytune_service.errors import NotFound
from keytune_service.store.clock import DAY, Clock
from keytune_service.store.database import Database
from keytune_service.store.imports import Imports, Origin, without_forgotten
from keytune_service.store.phrases import Phrases
from keytune_service.store.quota import Quota
from keytune_service.store.sessions import Sessions
from keytune_service.wire import StoredExample

_PAGE = 1000
_EXPIRY_SLACK = 0.01  # of the time that text is kept, so that it goes in batches
_INSERT = """
INSERT INTO examples (
    session, id_sha256, time, locale, text, typed, committed, taps, importance, turns,
    import_id, arrived, skew
) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
"""


class Incoming(NamedTuple):
    id: str | None
    example: Example | Correction


class Intake(NamedTuple):
    private: dict[int, str]
    """The keys that the screen refused, each with its kind."""
    repeated: list[int]
    """The keys that were already there."""
    total: int
    import_id: str | None


class Examples:
    def __init__(
        self, db: Database, sessions: Sessions, imports: Imports, phrases: Phrases, quota: Quota
    ) -> None:
        self._phrases = phrases
        self._db = db
        self._sessions = sessions
        self._imports = imports
        self._quota = quota
        self._clock = Clock(db)
        # Screening is too slow to hold the database for, yet no post may slip past a phrase being forgotten.
        self._screening = defaultdict[str, Lock](Lock)

    def add(
        self,
        session: str,
        entries: Mapping[int, Incoming],
        *,
        keep_secrets: bool,
        dry_run: bool,
        origin: Origin | None = None,
    ) -> Intake:
        """With an `origin` they are an import, whose times may be those of another zone."""
        with self._screening[session]:
            forgotten = self._phrases.all(session)
            screen = Screen(forgotten, keep_secrets=keep_secrets)
            overlap = self._overlap(session, entries) if origin else set()
            private = {}
            repeated = []
            rows = []
            seen = set()
            for key, (client_id, example) in entries.items():
                digest = hashlib.sha256(client_id.encode()).digest() if client_id else None
                kind = screen.reason(example)
                if kind:
                    private[key] = kind
                elif key in overlap or (digest and (digest in seen or self._has(session, digest))):
                    repeated.append(key)
                else:
                    rows.append((session, digest, example.time, example.locale, *_columns(example)))
                if not kind:
                    seen.add(digest)
            size = sum(len(column.encode()) for row in rows for column in row[4:8] if isinstance(column, str))
            with self._db.transaction() as db:
                total = self._sessions.example_count(session) + len(rows)
                import_id = self._imports.next_id(session) if origin and rows else None
                if rows:
                    self._quota.admit_text(session, len(rows), size)
                if rows and not dry_run:
                    now = self._clock.now()
                    db.executemany(_INSERT, ((*row, import_id, now.wall, now.skew) for row in rows))
                    if origin:
                        self._imports.add(session, without_forgotten(origin, Screen(forgotten, True)))
            return Intake(private, repeated, total, import_id)

    def search(self, session: str, text: str, before: int) -> Iterator[StoredExample]:
        """The examples that hold a text, whatever its case, from the last to arrive backwards."""
        wanted = folded(text)
        query = "SELECT * FROM examples WHERE session = ? AND arrival < ? ORDER BY arrival DESC LIMIT ?"
        while page := self._db.rows(query, session, before, _PAGE):
            for row in page:
                said = final_text(_example(row))
                if wanted in folded(said):
                    yield _stored(row, said)
            before = page[-1]["arrival"]

    def delete_between(self, session: str, start: float, end: float) -> int:
        return self._delete(
            session, "coalesce(time, arrived) >= ? AND coalesce(time, arrived) < ?", start, end
        )

    def delete_all(self, session: str) -> int:
        return self._delete(session, "true")

    def delete_import(self, session: str, import_id: str) -> int:
        self._imports.require(session, import_id)
        return self._delete(session, "import_id = ?", import_id)

    def delete_one(self, session: str, arrival: int) -> int:
        if not self._delete(session, "arrival = ?", arrival):
            raise NotFound("There is no such example.")
        return 1

    def expire(self, on_deleted: Callable[[str], None]) -> float | None:
        """Delete what has been kept long enough. Give the seconds until it should be done again, if ever."""
        waits = []
        for session, days in self._db.rows("SELECT id, keep_days FROM sessions WHERE keep_days NOT NULL"):
            keep = days * DAY
            now = self._clock.now().steady
            if self._db.in_lots(partial(self._delete_lot, session, "arrived - skew <= ?", (now - keep,))):
                on_deleted(session)
            query = "SELECT min(arrived - skew) FROM examples WHERE session = ?"
            oldest = self._db.rows(query, session)[0][0] or now
            waits.append(oldest + keep - now + _EXPIRY_SLACK * keep)
        return min(waits, default=None)

    def screening(self, session: str) -> AbstractContextManager[object]:
        """While it is held, no example is added."""
        return self._screening[session]

    def forget(self, session: str, arrivals: Iterable[int], screen: Screen) -> None:
        """Delete those examples, and what the screen refuses of the imports' names."""
        with self._db.transaction() as db:
            self._sessions.require(session)
            db.executemany("DELETE FROM examples WHERE arrival = ?", ((arrival,) for arrival in arrivals))
            self._imports.forget(session, screen)
            self._db.owe_scrub()

    def last_arrival(self, session: str) -> int:
        return self._db.rows("SELECT max(arrival) FROM examples WHERE session = ?", session)[0][0] or 0

    def count_up_to(self, session: str, last_arrival: int) -> int:
        query = "SELECT count(*) FROM examples WHERE session = ? AND arrival <= ?"
        return int(self._db.rows(query, session, last_arrival)[0][0])

    def up_to(self, session: str, last_arrival: int) -> Iterator[tuple[int, Example | Correction]]:
        """Each with its arrival and in that order, a page at a time, so that posts are not held up."""
        after = 0
        while page := self._db.rows(
            "SELECT * FROM examples WHERE session = ? AND arrival > ? AND arrival <= ? "
            "ORDER BY arrival LIMIT ?",
            *(session, after, last_arrival, _PAGE),
        ):
            yield from ((row["arrival"], _example(row)) for row in page)
            after = page[-1]["arrival"]

    def _delete(self, session: str, condition: str, *parameters: object) -> int:
        """At the owner's wish, so that no later run builds on an adapter that has learned them."""

        def delete(most: int) -> int:
            deleted = self._delete_lot(session, condition, parameters, most)
            if deleted:
                self._db.rows("UPDATE sessions SET deletions = deletions + 1 WHERE id = ?", session)
            return deleted

        return self._db.in_lots(delete)

    def _delete_lot(self, session: str, condition: str, parameters: tuple[object, ...], most: int) -> int:
        lot = f"SELECT arrival FROM examples WHERE session = ? AND {condition} LIMIT ?"
        with self._db.transaction() as db:
            query = f"DELETE FROM examples WHERE arrival IN ({lot})"
            deleted = db.execute(query, (session, *parameters, most)).rowcount
            if deleted:
                self._db.owe_scrub()
        return deleted

    def _overlap(self, session: str, entries: Mapping[int, Incoming]) -> set[int]:
        keys = [key for key, entry in entries.items() if entry.example.time is not None]
        if not keys:
            return set()
        stored = (example for _, example in self.up_to(session, self.last_arrival(session)))
        return {keys[index] for index in already_stored([entries[key].example for key in keys], stored)}

    def _has(self, session: str, digest: bytes) -> bool:
        query = "SELECT 1 FROM examples WHERE session = ? AND id_sha256 = ?"
        return bool(self._db.rows(query, session, digest))


def _columns(example: Example | Correction) -> tuple[object, ...]:
    if isinstance(example, Example):
        return example.text, None, None, None, None, _turns_column(example)
    taps = json.dumps(example.taps) if example.taps else None
    return example.context, example.typed, example.committed, taps, example.importance, None


def _turns_column(example: Example) -> str | None:
    if isinstance(example, Conversation):
        return json.dumps([(role, len(content)) for role, content in example.turns])
    return "[]" if isinstance(example, Document) else None


def _document(row: sqlite3.Row) -> Document:
    turns = []
    start = 0
    for role, length in json.loads(row["turns"]):
        turns.append((role, row["text"][start : start + length]))
        start += length + 1
    if turns:
        return Conversation(turns, row["locale"], row["time"])
    return Document(row["text"], row["locale"], row["time"])


def _stored(row: sqlite3.Row, text: str) -> StoredExample:
    stored = StoredExample(
        number=row["arrival"], text=text, time=None, locale=row["locale"], import_id=row["import_id"]
    )
    if row["time"] is not None:
        with suppress(OverflowError):  # a posted zone can push a time past the calendar's ends
            stored.time = datetime.fromtimestamp(0, UTC) + timedelta(seconds=row["time"])
    return stored


def _example(row: sqlite3.Row) -> Example | Correction:
    if row["turns"]:
        return _document(row)
    if row["committed"] is None:
        return Example(row["text"], row["locale"], row["time"])
    taps = tuple((x, y) for x, y in json.loads(row["taps"] or "null") or ()) or None
    return Correction(
        row["text"], row["typed"], row["committed"], taps, row["importance"], row["locale"], row["time"]
    )
