"""The phrases that a session has forgotten, each as a salted digest."""

from keytune.privacy.phrase import Phrase
from keytune_service.store.database import Database
from keytune_service.store.quota import Quota


class Phrases:
    def __init__(self, db: Database, quota: Quota) -> None:
        self._db = db
        self._quota = quota

    def all(self, session: str) -> list[Phrase]:
        rows = self._db.rows("SELECT digest FROM forgotten WHERE session = ?", session)
        return [Phrase.load(row["digest"]) for row in rows]

    def add(self, session: str, text: str) -> None:
        with self._db.transaction():
            if not any(phrase.is_of(text) for phrase in self.all(session)):
                self._quota.admit_phrase(session)
                self._db.rows("INSERT INTO forgotten VALUES (?, ?)", session, Phrase.of(text).dump())

    def remove(self, session: str, text: str) -> bool:
        """Whether it was there."""
        with self._db.transaction():
            found = [phrase for phrase in self.all(session) if phrase.is_of(text)]
            for phrase in found:
                self._db.rows(
                    "DELETE FROM forgotten WHERE session = ? AND digest = ?", session, phrase.dump()
                )
        return bool(found)
