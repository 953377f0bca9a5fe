"""The fine-tuning jobs of OpenAI's API.

Each is a session whose run reads the examples of files where they are. With no copy made, whatever deletes
a file's text deletes the job's too, and marks or restarts its run as it does any that has read the text.
"""

import json
import sqlite3
from datetime import datetime
from typing import Any, NamedTuple

from keytune_service.errors import NotFound
from keytune_service.store.database import Database
from keytune_service.store.runs import Runs
from keytune_service.store.sessions import Sessions
from keytune_service.wire import Run

_SELECT = """
SELECT jobs.*, s.created, model, current_version, runs.id AS run, ended, tokens
FROM jobs JOIN sessions AS s ON s.id = jobs.session
    JOIN runs ON runs.rowid = (SELECT max(rowid) FROM runs WHERE session = s.id)
"""
_FILES = """
SELECT (SELECT session FROM files WHERE session = training_file),
    (SELECT session FROM files WHERE session = validation_file)
FROM jobs WHERE session = ?
"""


class Order(NamedTuple):
    """What a job was asked for, besides its run's settings. A file is given by its session."""

    training_file: str
    validation_file: str | None
    suffix: str | None
    method: dict[str, Any]
    metadata: dict[str, str] | None


class StoredJob(NamedTuple):
    session: str
    created: datetime
    base: str
    order: Order
    run: Run
    """The newest. It is the only one, unless forgetting has queued another."""
    ended: int | None
    """That run's end, in Unix seconds."""
    tokens: int
    """The target tokens of all its steps."""
    version: int
    """That of its model, or 0 while it has none."""


class Sources(NamedTuple):
    """The sessions whose examples a run reads."""

    train: list[str]
    valid: list[str]

    @property
    def all(self) -> list[str]:
        return [*self.train, *self.valid]


class Jobs:
    def __init__(self, db: Database, sessions: Sessions, runs: Runs) -> None:
        self._db = db
        self._sessions = sessions
        self._runs = runs

    def create(self, base: str, order: Order) -> str:
        """Its session. Queue its run in the same transaction."""
        with self._db.transaction():
            session = self._sessions.create(base, None).id
            self._db.rows(
                "INSERT INTO jobs VALUES (?, ?, ?, ?, ?, ?)",
                *(session, order.training_file, order.validation_file, order.suffix),
                *map(json.dumps, (order.method, order.metadata)),
            )
        return session

    def all(self) -> list[StoredJob]:
        """The newest first."""
        with self._db.transaction():
            return list(map(self._job, self._db.rows(f"{_SELECT} ORDER BY jobs.rowid DESC")))

    def find(self, session: str) -> StoredJob | None:
        with self._db.transaction():
            return next(map(self._job, self._db.rows(f"{_SELECT} WHERE s.id = ?", session)), None)

    def get(self, session: str) -> StoredJob:
        job = self.find(session)
        if not job:
            raise NotFound("There is no such job.")
        return job

    def sources(self, session: str) -> Sources:
        """Of any session: itself, and if it is a job's, those of its files that are left."""
        for training, validation in self._db.rows(_FILES, session):
            return Sources([*filter(None, (training, session))], [validation] if validation else [])
        return Sources([session], [])

    def _job(self, row: sqlite3.Row) -> StoredJob:
        method, metadata = json.loads(row["method"]), json.loads(row["metadata"])
        return StoredJob(
            session=row["session"],
            created=datetime.fromisoformat(row["created"]),
            base=row["model"],
            order=Order(row["training_file"], row["validation_file"], row["suffix"], method, metadata),
            run=self._runs.get(row["run"]),
            ended=row["ended"],
            tokens=row["tokens"],
            version=row["current_version"],
        )
