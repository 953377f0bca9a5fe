"""Which file each imported example came from, so that an import can be taken back."""

import hashlib
import json
from collections.abc import Iterable
from typing import NamedTuple

from keytune import Example
from keytune.data.privacy import Screen
from keytune_service.errors import NotFound
from keytune_service.store.database import Database, now
from keytune_service.wire import Import

_LIST = """
SELECT id, created, name, format, senders, (SELECT count(*) FROM examples WHERE import_id = i.id) AS examples,
    (SELECT count(DISTINCT arrival) FROM examples AS e JOIN also_imported USING (arrival)
        WHERE e.import_id = i.id) AS shared,
    (SELECT count(*) FROM also_imported WHERE import_id = i.id) AS repeated
FROM imports AS i WHERE session = ? ORDER BY rowid DESC
"""
_PASS_ON = """
UPDATE examples SET import_id = (
    SELECT id FROM also_imported AS a JOIN imports ON id = a.import_id
    WHERE a.arrival = examples.arrival ORDER BY imports.rowid LIMIT 1
)
WHERE import_id = ? AND arrival IN (SELECT arrival FROM also_imported)
"""
_DROP_INHERITED = """
DELETE FROM also_imported
WHERE import_id = (SELECT import_id FROM examples WHERE arrival = also_imported.arrival)
"""
_HOLD = """
INSERT OR IGNORE INTO also_imported SELECT arrival, ? FROM examples WHERE arrival = ? AND import_id NOT NULL
"""
_IMPORTED = """
SELECT arrival FROM examples WHERE import_id NOT NULL AND arrival IN (SELECT value FROM json_each(?))
"""
_NAMESAKES_THAT_HOLD = """
SELECT id FROM imports WHERE name = ?1 AND id IN (
    SELECT import_id FROM examples WHERE arrival = ?2
    UNION SELECT import_id FROM also_imported WHERE arrival = ?2
)
"""
_HELD_BY = """
SELECT arrival FROM examples WHERE import_id = ?1
UNION ALL SELECT arrival FROM also_imported WHERE import_id = ?1
"""


class Origin(NamedTuple):
    name: str
    format: str
    senders: list[str]


class Imports:
    def __init__(self, db: Database) -> None:
        self._db = db

    def next_id(self, session: str) -> str:
        """It follows from the session's count, so that a dry run can answer as the import will."""
        made = self._db.rows("SELECT last_import FROM sessions WHERE id = ?", session)[0][0]
        return hashlib.sha256(f"{session}:{made}".encode()).hexdigest()[:24]

    def is_worth_recording(self, origin: Origin, held: Iterable[int]) -> bool:
        """Of a file that adds nothing. It is if taking back another import would delete some of `held`.

        But one with the name and just the examples of a recorded import is that import again.
        """
        imported = self._arrivals(_IMPORTED, json.dumps([*held]))
        if not imported:
            return False
        namesakes = self._db.rows(_NAMESAKES_THAT_HOLD, origin.name, min(imported))
        return all(self._arrivals(_HELD_BY, other) != imported for (other,) in namesakes)

    def add(self, session: str, origin: Origin, held: Iterable[int]) -> None:
        """In the transaction that stores its examples under `next_id`. `held` were there before."""
        with self._db.transaction() as db:
            import_id = self.next_id(session)
            row = import_id, session, now(), origin.name, origin.format, json.dumps(origin.senders)
            db.execute("INSERT INTO imports VALUES (?, ?, ?, ?, ?, ?)", row)
            db.executemany(_HOLD, ((import_id, arrival) for arrival in held))
            db.execute("UPDATE sessions SET last_import = last_import + 1 WHERE id = ?", (session,))

    def pass_on(self, import_id: str) -> None:
        """Give each of its examples to the first later import that holds it too."""
        with self._db.transaction():
            self._db.rows(_PASS_ON, import_id)
            self._db.rows(_DROP_INHERITED)

    def delete(self, import_id: str) -> None:
        with self._db.transaction():
            self._db.rows("DELETE FROM imports WHERE id = ?", import_id)
            self._db.owe_scrub()

    def all(self, session: str) -> list[Import]:
        rows = self._db.rows(_LIST, session)
        return [Import.model_validate(dict(row) | {"senders": json.loads(row["senders"])}) for row in rows]

    def require(self, session: str, import_id: str) -> None:
        if not self._db.rows("SELECT 1 FROM imports WHERE session = ? AND id = ?", session, import_id):
            raise NotFound("There is no such import.")

    def forget(self, session: str, screen: Screen) -> None:
        """Take a forgotten phrase out of the names of files and senders."""
        for row in self._db.rows("SELECT * FROM imports WHERE session = ?", session):
            origin = without_forgotten(Origin(row["name"], row["format"], json.loads(row["senders"])), screen)
            query = "UPDATE imports SET name = ?, senders = ? WHERE id = ?"
            self._db.rows(query, origin.name, json.dumps(origin.senders), row["id"])

    def _arrivals(self, query: str, parameter: str) -> set[int]:
        with self._db.transaction() as db:
            return {arrival for (arrival,) in db.execute(query, (parameter,))}


def without_forgotten(origin: Origin, screen: Screen) -> Origin:
    def is_forgotten(name: str) -> bool:
        return any(screen.reason(Example(form)) for form in (name, name.replace("_", " ")))

    senders = [sender for sender in origin.senders if not is_forgotten(sender)]
    return Origin("" if is_forgotten(origin.name) else origin.name, origin.format, senders)
