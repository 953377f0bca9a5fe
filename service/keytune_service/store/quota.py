"""What a session may still store. Ask inside the transaction that stores it."""

from keytune import WriteError
from keytune_service.environment import Limits
from keytune_service.errors import Busy, NotFound, QuotaFull
from keytune_service.home import Home
from keytune_service.store.database import Database

_ROW_BYTES = 200  # that an example takes besides its text


class Quota:
    def __init__(self, db: Database, home: Home, limits: Limits) -> None:
        self._db = db
        self._home = home
        self._limits = limits

    def admit_session(self) -> None:
        if self._count("sessions") >= (most := self._limits.max_sessions):
            raise QuotaFull(f"There are {most:,} sessions, which is the limit. Delete one.")

    def admit_text(self, session: str, examples: int, size: int) -> None:
        limits = self._limits
        advice = "Delete old examples, or let them expire."
        if self._usage(session, "example_count") + examples > limits.max_examples:
            raise QuotaFull(f"A session holds at most {limits.max_examples:,} examples. {advice}")
        if self._usage(session, "text_bytes") + size > limits.max_text:
            raise QuotaFull(f"A session holds at most {limits.max_text.human_readable()} of text. {advice}")
        self.admit_bytes(session, size)
        self._admit_to_disk(2 * (size + examples * _ROW_BYTES))  # first in the log, then in the database

    def admit_import(self, session: str, held: int) -> None:
        """For its record, with a row for each example that it holds of earlier ones."""
        if self._count("imports WHERE session = ?", session) >= (most := self._limits.max_examples):
            raise QuotaFull(f"A session lists at most {most:,} imports. Take one back.")
        self._admit_to_disk(held * _ROW_BYTES)

    def admit_phrase(self, session: str) -> None:
        if self._count("forgotten WHERE session = ?", session) >= (most := self._limits.max_phrases):
            raise QuotaFull(f"A session can forget at most {most:,} phrases. Allow one again.")

    def admit_model(self, session: str | None, size: int, *, written: int = 0) -> None:
        """Ask before an upload with the size that it claims, and again as it grows."""
        if self._count("models WHERE session IS ?", session) >= (most := self._limits.max_models):
            raise QuotaFull(f"A token may keep at most {most:,} models. Delete one.")
        self.admit_upload(session, size, written=written)

    def admit_upload(self, session: str | None, size: int, *, written: int) -> None:
        if session:
            self.admit_bytes(session, size)
        self._admit_to_disk(size - written)

    def admit_run(self, session: str, size: int) -> None:
        self.admit_bytes(session, size)
        self._admit_to_disk(size)
        self.admit_to_queue()

    def admit_to_queue(self) -> None:
        if self._count("runs WHERE pending AND status = 'queued'") >= (most := self._limits.max_queue):
            raise Busy(f"{most:,} runs are waiting, which is the limit. Try again later.")

    def admit_bytes(self, session: str, size: int) -> None:
        if self._usage(session, "bytes_used") + size > (most := self._limits.max_session):
            raise QuotaFull(
                f"A session holds at most {most.human_readable()}. Delete a version, a model or examples."
            )

    def _admit_to_disk(self, size: int) -> None:
        if self._home.free_bytes - size < self._limits.min_free:
            raise WriteError("The server's disk is full. Free some space, and try again.")

    def _usage(self, session: str, column: str) -> int:
        for row in self._db.rows(f"SELECT {column} FROM usage WHERE session = ?", session):
            return int(row[0])
        raise NotFound("There is no such session.")

    def _count(self, rows: str, *parameters: object) -> int:
        return int(self._db.rows(f"SELECT count(*) FROM {rows}", *parameters)[0][0])
