"""A session: one person's examples, base model and tuned versions."""

import hashlib
import secrets
from datetime import datetime

from pydantic import BaseModel, Field

from keytune_service.errors import Conflict, NotFound
from keytune_service.store.database import Database, new_id, now
from keytune_service.store.models import Models

_SELECT = """
SELECT id, created, model, current_version, example_count,
    (SELECT id FROM runs WHERE session = s.id AND pending) AS active_run,
    (SELECT count(*) FROM examples WHERE session = s.id AND arrival > coalesce(
        (SELECT last_arrival FROM versions WHERE session = s.id AND number = s.current_version), 0)
    ) AS new_examples,
    text_bytes
        + (SELECT total(bytes) FROM versions WHERE session = s.id)
        + (SELECT total(json_extract(info, '$.bytes')) FROM models WHERE session = s.id) AS bytes_used
FROM sessions AS s
"""


class Session(BaseModel):
    id: str
    created: datetime
    model: str = Field(description="The base model's id.")
    example_count: int
    new_examples: int = Field(description="Examples that arrived after the current version's run began.")
    active_run: str | None = Field(description="The id of the run that is queued or running.")
    current_version: int = Field(description="0 is the base.")
    bytes_used: int = Field(description="Its text, versions and private models.")


class Sessions:
    def __init__(self, db: Database, models: Models) -> None:
        self._db, self._models = db, models

    def create(self, model: str) -> tuple[Session, str]:
        """The session and its token, of which only a hash is kept."""
        session_id, token = new_id(), secrets.token_urlsafe(32)
        with self._db.transaction():
            self._models.get(model, usable_by=session_id)
            self._db.rows(
                "INSERT INTO sessions (id, token_sha256, created, model) VALUES (?, ?, ?, ?)",
                *(session_id, _digest(token), now(), model),
            )
            return self.get(session_id), token

    def all(self) -> list[Session]:
        return [Session(**row) for row in self._db.rows(f"{_SELECT} ORDER BY s.rowid")]

    def get(self, session_id: str) -> Session:
        with self._db.transaction():
            self.require(session_id)
            return Session(**self._db.rows(f"{_SELECT} WHERE id = ?", session_id)[0])

    def require(self, session_id: str) -> None:
        self.example_count(session_id)

    def example_count(self, session_id: str) -> int:
        for row in self._db.rows("SELECT example_count FROM sessions WHERE id = ?", session_id):
            return int(row[0])
        raise NotFound("There is no such session.")

    def opened_by(self, token: str) -> str | None:
        rows = self._db.rows("SELECT id FROM sessions WHERE token_sha256 = ?", _digest(token))
        return rows[0]["id"] if rows else None

    def change_model(self, session_id: str, model: str) -> Session:
        """The new base is served until the next run. The examples and the old versions stay."""
        with self._db.transaction():
            session = self.get(session_id)
            self._models.get(model, usable_by=session_id)
            if model != session.model:
                if session.active_run:
                    raise Conflict("A run is in progress. Wait for it or cancel it first.")
                self._db.rows(
                    "UPDATE sessions SET model = ?, current_version = 0 WHERE id = ?", model, session_id
                )
            return self.get(session_id)

    def delete(self, session_id: str) -> list[str]:
        """Delete all that is the session's, and give the ids of the files that it had."""
        with self._db.transaction():
            files = self._db.rows(
                "SELECT run FROM versions WHERE session = ? UNION SELECT id FROM models WHERE session = ?",
                *(session_id, session_id),
            )
            self._db.rows("DELETE FROM sessions WHERE id = ?", session_id)
        return [row[0] for row in files]


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
