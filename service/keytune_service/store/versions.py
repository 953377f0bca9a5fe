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
            self._db.rows(
                "UPDATE sessions SET last_version = last_version + 1, current_version = last_version + 1 "
                "WHERE id = ?",
                session,
            )
            self._db.rows(
                "INSERT INTO versions SELECT id, last_version, ?, ?, ?, ?, ?, ? FROM sessions WHERE id = ?",
                *(*astuple(version), session),
            )

    def delete_all(self, session: str) -> list[str]:
        """Go back to the base, and give the runs behind the deleted versions, oldest first."""
        with self._db.transaction():
            rows = self._db.rows("SELECT run FROM versions WHERE session = ? ORDER BY number", session)
            self._db.rows("DELETE FROM versions WHERE session = ?", session)
            self._db.rows("UPDATE sessions SET current_version = 0 WHERE id = ?", session)
        return [row["run"] for row in rows]

    def current(self, session: str) -> Version | None:
        query = (
            "SELECT versions.* FROM sessions JOIN versions ON session = id AND number = current_version "
            "WHERE id = ?"
        )
        return next((Version(*row[2:]) for row in self._db.rows(query, session)), None)

    def get(self, session: str, number: int) -> Version:
        for row in self._db.rows("SELECT * FROM versions WHERE session = ? AND number = ?", session, number):
            return Version(*row[2:])
        raise NotFound(f"The session has no version {number}.")
