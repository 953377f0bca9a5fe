"""What a session's owner typed. All of it passes the privacy screen before it reaches the disk."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from threading import Lock
from typing import NamedTuple

from keytune import Correction, Example
from keytune.data.example import final_text
from keytune.data.privacy import Screen
from keytune.sources.overlap import already_stored
from keytune.text.folding import folded
from keytune_service.store.clock import Clock
from keytune_service.store.database import Database
from keytune_service.store.example_rows import as_listed, columns_of, example_in
from keytune_service.store.imports import Imports, Origin, without_forgotten
from keytune_service.store.lost import Lost
from keytune_service.store.phrases import Phrases
from keytune_service.store.quota import Quota
from keytune_service.store.removed import Removed
from keytune_service.store.sessions import Sessions
from keytune_service.store.withheld import Withheld
from keytune_service.wire import StoredExample

_PAGE = 1000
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
    removed: list[int]
    """Those that their owner has deleted for good."""
    total: int
    import_id: str | None


@dataclass
class _Batch:
    """Incoming examples, sorted as for an `Intake`."""

    rows: list[tuple[object, ...]] = field(default_factory=list)
    private: dict[int, str] = field(default_factory=dict)
    repeated: list[int] = field(default_factory=list)
    removed: list[int] = field(default_factory=list)
    held: list[int] = field(default_factory=list)
    """The arrivals of the stored examples that it repeats."""


class Examples:
    def __init__(
        self,
        db: Database,
        sessions: Sessions,
        imports: Imports,
        phrases: Phrases,
        lost: Lost,
        removed: Removed,
        withheld: Withheld,
        quota: Quota,
    ) -> None:
        self._withheld = withheld
        self._lost = lost
        self._removed = removed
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
            batch = self._sort(session, entries, Screen(forgotten, keep_secrets), is_import=bool(origin))
            origin = origin and without_forgotten(origin, Screen(forgotten, keep_secrets=True))
            rows = batch.rows
            size = sum(len(column.encode()) for row in rows for column in row[4:8] if isinstance(column, str))
            with self._db.transaction() as db:
                total = self._sessions.example_count(session) + len(rows)
                if rows:
                    self._quota.admit_text(session, len(rows), size)
                import_id = None
                if origin and (rows or self._imports.is_worth_recording(origin, batch.held)):
                    self._quota.admit_import(session, len(batch.held))
                    import_id = self._imports.next_id(session)
                if keep_secrets and not dry_run:
                    self._withheld.release(batch.held)
                if rows and not dry_run:
                    now = self._clock.now()
                    before = self.last_arrival(session)
                    db.executemany(_INSERT, ((*row, import_id, now.wall, now.skew) for row in rows))
                    self._lost.restore(session, self._since(session, before))
                if origin and import_id and not dry_run:
                    self._imports.add(session, origin, batch.held)
            return Intake(batch.private, batch.repeated, batch.removed, total, import_id)

    def _sort(
        self, session: str, entries: Mapping[int, Incoming], screen: Screen, *, is_import: bool
    ) -> _Batch:
        batch = _Batch()
        overlap = self._overlap(session, entries) if is_import else {}
        new: dict[int, tuple[bytes | None, Example | Correction]] = {}
        seen = set()
        for key, (client_id, example) in entries.items():
            kind = screen.reason(example)
            if kind:
                batch.private[key] = kind
                continue
            digest = hashlib.sha256(client_id.encode()).digest() if client_id else None
            stored = self._with_id(session, digest) or overlap.get(key)
            if stored or (digest and digest in seen):
                batch.repeated.append(key)
                batch.held += [stored] if stored else []
            else:
                new[key] = digest, example
            seen.add(digest)
        removed = self._removed.among(session, new, is_import=is_import)
        for key, (digest, example) in new.items():
            if key in removed:
                batch.removed.append(key)
            else:
                batch.rows.append((session, digest, example.time, example.locale, *columns_of(example)))
        return batch

    def search(self, session: str, text: str, before: int) -> Iterator[StoredExample]:
        """The examples that hold a text, whatever its case, from the last to arrive backwards."""
        wanted = folded(text)
        query = "SELECT * FROM examples WHERE session = ? AND arrival < ? ORDER BY arrival DESC LIMIT ?"
        while page := self._db.rows(query, session, before, _PAGE):
            for row in page:
                said = final_text(example_in(row))
                if wanted in folded(said):
                    yield as_listed(row, said)
            before = page[-1]["arrival"]

    def screening(self, session: str) -> AbstractContextManager[object]:
        """While it is held, no example is added."""
        return self._screening[session]

    def last_arrival(self, session: str) -> int:
        return self._db.rows("SELECT max(arrival) FROM examples WHERE session = ?", session)[0][0] or 0

    def count_up_to(self, session: str, last_arrival: int) -> int:
        query = "SELECT count(*) FROM examples WHERE session = ? AND arrival <= ?"
        return int(self._db.rows(query, session, last_arrival)[0][0])

    def up_to(
        self, session: str, last_arrival: int, after: int = 0
    ) -> Iterator[tuple[int, Example | Correction]]:
        """Each with its arrival and in that order, a page at a time, so that posts are not held up."""
        while page := self._db.rows(
            "SELECT * FROM examples WHERE session = ? AND arrival > ? AND arrival <= ? "
            "ORDER BY arrival LIMIT ?",
            *(session, after, last_arrival, _PAGE),
        ):
            yield from ((row["arrival"], example_in(row)) for row in page)
            after = page[-1]["arrival"]

    def _since(self, session: str, arrival: int) -> Iterator[tuple[int, Example | Correction]]:
        yield from self.up_to(session, self.last_arrival(session), after=arrival)

    def _overlap(self, session: str, entries: Mapping[int, Incoming]) -> dict[int, int]:
        """The key of each that is stored already, with its arrival."""
        keys = [key for key, entry in entries.items() if entry.example.time is not None]
        if not keys:
            return {}
        found = already_stored([entries[key].example for key in keys], self._since(session, 0))
        return {keys[index]: arrival for index, arrival in found.items()}

    def _with_id(self, session: str, digest: bytes | None) -> int | None:
        query = "SELECT arrival FROM examples WHERE session = ? AND id_sha256 = ?"
        return next((row[0] for row in self._db.rows(query, session, digest)), None) if digest else None
