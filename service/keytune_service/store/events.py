"""Each session's numbered log of events. Subscribers read it at their own pace, so none can slow a run."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from keytune import Event
from keytune_service.store.database import Database

PAGE = 256


class Events:
    def __init__(self, db: Database, keep: int) -> None:
        self._db = db
        self._keep = keep
        self._watchers: dict[Callable[[], object], str] = {}

    def append(self, session: str, run: str, event: Event) -> None:
        with self._db.transaction():
            self._db.rows("UPDATE sessions SET last_seq = last_seq + 1 WHERE id = ?", session)
            seq = self.last_seq(session)
            body = json.dumps(event.model_dump(mode="json") | {"seq": seq, "run": run})
            self._db.rows("INSERT INTO events VALUES (?, ?, ?)", session, seq, body)
            self._db.rows("DELETE FROM events WHERE session = ? AND seq <= ?", session, seq - self._keep)
        self.wake(session)  # inside a larger transaction, the woken wait for its end to read

    def last_seq(self, session: str) -> int:
        return self._db.rows("SELECT max(last_seq) FROM sessions WHERE id = ?", session)[0][0] or 0

    def delete_all(self, session: str) -> None:
        self._db.rows("DELETE FROM events WHERE session = ?", session)

    def after(self, session: str, seq: int) -> list[tuple[int, str]]:
        """The next page of (seq, JSON)."""
        query = "SELECT seq, body FROM events WHERE session = ? AND seq > ? ORDER BY seq LIMIT ?"
        return [(row["seq"], row["body"]) for row in self._db.rows(query, session, seq, PAGE)]

    @contextmanager
    def watch(self, session: str, on_news: Callable[[], object]) -> Iterator[None]:
        """`on_news` is called from any thread, and must not block."""
        self._watchers[on_news] = session
        try:
            yield
        finally:
            del self._watchers[on_news]

    def wake(self, session: str) -> None:
        for on_news, watched in self._watchers.copy().items():
            if watched == session:
                on_news()
