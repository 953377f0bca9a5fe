"""The models that a session's runs have made."""

from dataclasses import astuple, dataclass

from keytune_service.errors import NotFound
from keytune_service.store.database import Database


@dataclass(frozen=True)
class Version:
    run: str
    base: str
    model_sha256: str
    adapter_sha256: str
    bytes: int
    last_arrival: int


class Versions:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, session: str, version: Version) -> None:
        """Give it the next number, and make it the current one."""
        with self._db.transaction():
            number = (
                self._db.rows("SELECT max(number) FROM versions WHERE session = ?", session)[0][0] or 0
            ) + 1
            self._db.rows(
                "INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?, ?, ?)", session, number, *astuple(version)
            )
            self._db.rows("UPDATE sessions SET current_version = ? WHERE id = ?", number, session)

    def get(self, session: str, number: int) -> Version:
        for row in self._db.rows("SELECT * FROM versions WHERE session = ? AND number = ?", session, number):
            return Version(*row[2:])
        raise NotFound(f"The session has no version {number}.")
