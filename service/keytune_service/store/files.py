"""The files of OpenAI's API.

Each is a session that holds the file's examples as one import, and its bytes are never stored. So a file is
screened, counted, expired, forgotten and wiped by the code that does so for all other text.
"""

import json
import sqlite3
from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from keytune.starter import STARTER_ID
from keytune_service.errors import NotFound
from keytune_service.store.database import Database
from keytune_service.store.sessions import Sessions

_SELECT = """
SELECT id, created, keep_days, example_count, bytes, left_out,
    coalesce((SELECT name FROM imports WHERE session = s.id ORDER BY rowid), '') AS name
FROM files JOIN sessions AS s ON id = session
"""


class StoredFile(NamedTuple):
    session: str
    name: str
    """Empty once it holds a forgotten phrase, or all the examples are deleted."""
    created: datetime
    keep_days: float | None
    examples: int
    bytes: int
    left_out: dict[str, int] | None
    """None until it has been read."""


class Files:
    def __init__(self, db: Database, sessions: Sessions) -> None:
        self._db = db
        self._sessions = sessions

    def create(self, size: int, keep_days: float | None) -> str:
        """An empty one's session. It comes before the text, so that a crash leaves none that is unlisted."""
        with self._db.transaction():
            session = self._sessions.create(STARTER_ID, keep_days).id
            self._db.rows("INSERT INTO files (session, bytes) VALUES (?, ?)", session, size)
        return session

    def finish(self, session: str, left_out: Mapping[str, int]) -> None:
        self._db.rows("UPDATE files SET left_out = ? WHERE session = ?", json.dumps(left_out), session)

    def all(self) -> list[StoredFile]:
        """The newest first."""
        return list(map(_file, self._db.rows(f"{_SELECT} ORDER BY files.rowid DESC")))

    def find(self, session: str) -> StoredFile | None:
        return next(map(_file, self._db.rows(f"{_SELECT} WHERE id = ?", session)), None)

    def get(self, session: str) -> StoredFile:
        file = self.find(session)
        if not file:
            raise NotFound("There is no such file.")
        return file


def _file(row: sqlite3.Row) -> StoredFile:
    return StoredFile(
        session=row["id"],
        name=row["name"],
        created=datetime.fromisoformat(row["created"]),
        keep_days=row["keep_days"],
        examples=row["example_count"],
        bytes=row["bytes"],
        left_out=json.loads(row["left_out"] or "null"),
    )
