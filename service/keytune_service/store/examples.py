"""What a session's owner typed."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

from pydantic import BaseModel, ConfigDict, Field

from keytune import Example
from keytune_service.store.database import Database
from keytune_service.store.sessions import Sessions

_PAGE = 1000


class PostedExample(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    id: str | None = Field(None, min_length=1, max_length=256, description="A repeated id is ignored.")
    text: str = Field(min_length=1, strict=True)
    time: datetime | None = Field(None, description="ISO 8601 or Unix time. Without a zone, UTC.")
    locale: str | None = Field(None, max_length=64)


class Examples:
    def __init__(self, db: Database, sessions: Sessions) -> None:
        self._db, self._sessions = db, sessions

    def add(self, session: str, examples: Mapping[int, PostedExample]) -> tuple[list[int], int]:
        """The keys of the examples whose id was already there, and the session's new total."""
        repeated, size = [], 0
        with self._db.transaction() as db:
            self._sessions.require(session)
            for key, example in examples.items():
                time = example.time and example.time.replace(tzinfo=example.time.tzinfo or UTC).timestamp()
                inserted = db.execute(
                    "INSERT INTO examples (session, client_id, text, time, locale) VALUES (?, ?, ?, ?, ?) "
                    "ON CONFLICT DO NOTHING",
                    (session, example.id, example.text, time, example.locale),
                )
                if inserted.rowcount:
                    size += len(example.text.encode())
                else:
                    repeated.append(key)
            db.execute(
                "UPDATE sessions SET example_count = example_count + ?, text_bytes = text_bytes + ? "
                "WHERE id = ?",
                (len(examples) - len(repeated), size, session),
            )
            return repeated, db.execute(
                "SELECT example_count FROM sessions WHERE id = ?", (session,)
            ).fetchone()[0]

    def last_arrival(self, session: str) -> int:
        return self._db.rows("SELECT max(arrival) FROM examples WHERE session = ?", session)[0][0] or 0

    def up_to(self, session: str, last_arrival: int) -> Iterator[Example]:
        """In order of arrival, a page at a time, so that posts are not held up."""
        after = 0
        while page := self._db.rows(
            "SELECT * FROM examples WHERE session = ? AND arrival > ? AND arrival <= ? "
            "ORDER BY arrival LIMIT ?",
            *(session, after, last_arrival, _PAGE),
        ):
            yield from (Example(row["text"], row["locale"]) for row in page)
            after = page[-1]["arrival"]
