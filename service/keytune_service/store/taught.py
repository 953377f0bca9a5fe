"""The words that each run was told to teach, as salted digests, and which of them are on no list any more.

Those count as deleted text, as the examples of `lost.py` do. No run learns to suggest a word of the other two
lists: the dictionary only stands before its prompts.
"""

import json
from collections.abc import Iterable

from keytune import Example
from keytune_service.store.database import Database
from keytune_service.store.lost import digest_in

_OF_SESSION = "run IN (SELECT id FROM runs WHERE session = ?1)"
_AMONG = "digest IN (SELECT value FROM json_each(?2))"


class Taught:
    def __init__(self, db: Database) -> None:
        self._db = db

    def record(self, session: str, run: str, words: Iterable[str], *, follows: str | None = None) -> None:
        """For a run that reads the list anew. It also knows the words of the run that it `follows`."""
        with self._db.transaction() as db:
            db.execute("DELETE FROM taught WHERE run = ?", (run,))
            db.execute("INSERT INTO taught SELECT ?, digest, lost FROM taught WHERE run = ?", (run, follows))
            self.add(session, run, words)

    def add(self, session: str, run: str, words: Iterable[str]) -> None:
        query = "INSERT OR IGNORE INTO taught (run, digest) SELECT ?, value FROM json_each(?)"
        self._db.rows(query, run, _digests(session, words))

    def mark_all_but(self, session: str, listed: Iterable[str]) -> None:
        """In the transaction that changes the lists. A word that is listed again no longer counts."""
        query = f"UPDATE taught SET lost = NOT {_AMONG} WHERE {_OF_SESSION} AND digest != ''"
        self._db.rows(query, session, _digests(session, listed))

    def runs_with(self, session: str, words: Iterable[str]) -> set[str]:
        query = f"SELECT run FROM taught WHERE {_OF_SESSION} AND {_AMONG}"
        return {run for (run,) in self._db.rows(query, session, _digests(session, words))}

    def unrecorded(self, session: str) -> set[str]:
        """The runs of 0.1.1, and those built on them, that may have had text of which no record is left."""
        query = f"SELECT run FROM taught WHERE {_OF_SESSION} AND digest = ''"
        return {run for (run,) in self._db.rows(query, session)}


def word_digest(session: str, word: str) -> str:
    return digest_in(session, Example(word)).hex()


def _digests(session: str, words: Iterable[str]) -> str:
    return json.dumps([word_digest(session, word) for word in words])
