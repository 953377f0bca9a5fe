"""Each session's numbered log of events. Subscribers read it at their own pace, so none can slow a run."""

import json
import time
from typing import NamedTuple

from keytune import Event
from keytune_service.store.changes import Changes
from keytune_service.store.database import Database

PAGE = 256


class Logged(NamedTuple):
    seq: int
    body: str
    """JSON."""
    created: int | None
    """Unix seconds. Earlier releases did not record it."""


class Events:
    def __init__(self, db: Database, keep: int) -> None:
        self._db = db
        self._keep = keep
        news = Changes()
        self.watch = news.watch
        self.wake = news.announce

    def append(self, session: str, run: str, event: Event) -> None:
        with self._db.transaction():
            self._db.rows("UPDATE sessions SET last_seq = last_seq + 1 WHERE id = ?", session)
            seq = self.last_seq(session)
            body = json.dumps(event.model_dump(mode="json") | {"seq": seq, "run": run})
            self._db.rows("INSERT INTO events VALUES (?, ?, ?, ?)", session, seq, body, int(time.time()))
            self._db.rows("DELETE FROM events WHERE session = ? AND seq <= ?", session, seq - self._keep)
        self.wake(session)  # inside a larger transaction, the woken wait for its end to read

    def last_seq(self, session: str) -> int:
        return self._db.rows("SELECT max(last_seq) FROM sessions WHERE id = ?", session)[0][0] or 0

    def delete_all(self, session: str) -> None:
        def delete(most: int) -> int:
            lot = "SELECT seq FROM events WHERE session = ?1 LIMIT ?2"
            query = f"DELETE FROM events WHERE session = ?1 AND seq IN ({lot})"
            with self._db.transaction() as db:
                return db.execute(query, (session, most)).rowcount

        self._db.in_lots(delete)

    def after(self, session: str, seq: int) -> list[tuple[int, str]]:
        """The next page of (seq, JSON)."""
        query = "SELECT seq, body FROM events WHERE session = ? AND seq > ? ORDER BY seq LIMIT ?"
        return [(row["seq"], row["body"]) for row in self._db.rows(query, session, seq, PAGE)]

    def before(self, session: str, seq: int, count: int) -> list[Logged]:
        """The newest first."""
        query = (
            "SELECT seq, body, created FROM events WHERE session = ? AND seq < ? ORDER BY seq DESC LIMIT ?"
        )
        return [Logged(*row) for row in self._db.rows(query, session, seq, count)]
