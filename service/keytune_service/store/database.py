"""The SQLite connection, and the numbered migrations that bring a file up to date."""

import secrets
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from threading import RLock

from keytune import WriteError
from keytune_service.errors import Conflict

_MIGRATIONS = sorted(Path(__file__).with_name("migrations").glob("*.sql"))
_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "fullfsync = ON",  # on macOS, a plain fsync leaves the data in the drive's cache
    "foreign_keys = ON",
    "secure_delete = ON",
    "wal_autocheckpoint = 512",  # pages. On a full disk, the reserve must take them in
    "journal_size_limit = 8388608",  # or one large import would keep its room in the log for good
    "temp_store = MEMORY",  # or VACUUM would copy the text to the system's temporary folder
)
_EMPTY_LOG = "PRAGMA wal_checkpoint(TRUNCATE)"
_PAGES = "pragma_page_count, pragma_freelist_count, pragma_page_size"
ALL_AT_ONCE = 2**62
_LOTS = ALL_AT_ONCE, 1024, 128, 16, 1


def new_id() -> str:
    return secrets.token_hex(12)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def is_blank(path: Path) -> bool:
    with closing(sqlite3.connect(path)) as db:
        return not db.execute("PRAGMA user_version").fetchone()[0]


class Database:
    """One connection, which the routes and the worker take turns on."""

    def __init__(self, path: Path, on_full: Callable[[], None]) -> None:
        self._lock = RLock()
        self._on_full = on_full
        self._folder = path.parent
        self._connection = db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        db.row_factory = sqlite3.Row
        version = db.execute("PRAGMA user_version").fetchone()[0]
        if version > len(_MIGRATIONS):
            db.close()
            raise Conflict(f"{path} was written by a newer keytune. Upgrade keytune to open it.")
        for pragma in _PRAGMAS:
            db.execute(f"PRAGMA {pragma}")
        for number, script in enumerate(_MIGRATIONS[version:], version + 1):
            db.executescript(f"BEGIN; {script.read_text()} PRAGMA user_version = {number}; COMMIT;")

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """All or nothing. One inside another is part of it."""
        with self._turn():
            if self._connection.in_transaction:
                yield self._connection
            else:
                self._connection.execute("BEGIN")
                with self._connection:
                    yield self._connection

    def rows(self, query: str, *parameters: object) -> list[sqlite3.Row]:
        with self._turn():
            return self._connection.execute(query, parameters).fetchall()

    def in_lots(self, delete: Callable[[int], int]) -> int:
        """`delete` is told the most rows that it may delete, and gives their number. This gives the sum.

        Deleting writes to the log first. It is one transaction if the disk has room for that, and else many.
        """
        with self._lock:
            if self._connection.in_transaction:  # all or nothing, with the rest of it
                return delete(ALL_AT_ONCE)
        total = 0
        for lot in _LOTS:
            with suppress(WriteError):
                while True:
                    with self.transaction():
                        deleted = delete(lot)
                    total += deleted
                    if deleted < lot:
                        return total
                    self.rows(_EMPTY_LOG)
            self.rows(_EMPTY_LOG)
        raise WriteError("The server's disk has no room even to delete. Free some space.")

    def owe_scrub(self) -> None:
        """Call it in the transaction that deletes text, so that a crash cannot leave the text behind."""
        self.rows("INSERT OR IGNORE INTO chores VALUES ('scrub')")

    def scrub(self) -> None:
        """Until this, deleted text lives on in the log, and in the gaps of pages that it once moved from."""
        with self._lock:
            if not self.rows("SELECT 1 FROM chores WHERE name = 'scrub'"):
                return
            self.rows(_EMPTY_LOG)  # this much works on a full disk too
            used = self.rows("SELECT (page_count - freelist_count) * page_size FROM " + _PAGES)[0][0]
            if used > shutil.disk_usage(self._folder).free:
                raise WriteError("There is no room to rewrite the database.")
            try:
                self.rows("VACUUM")
            finally:
                self.rows(_EMPTY_LOG)  # which now holds a copy of the database, or as much as fitted
            self.rows("DELETE FROM chores WHERE name = 'scrub'")

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
                    raise
                self._on_full()
                raise WriteError(
                    f"The server cannot write its database: {error}. Free some space."
                ) from error
