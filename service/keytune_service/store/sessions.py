"""A session: one person's examples, base model and tuned versions."""

import hashlib
import json
import secrets
import sqlite3

from keytune.files.keyboard import is_among
from keytune.starter import STARTER_ID, STARTERS
from keytune_service.errors import Conflict, NotFound
from keytune_service.store.database import Database, new_id, now
from keytune_service.store.lost import HOLDS_DELETED, Lost
from keytune_service.store.models import Models
from keytune_service.store.quota import Quota
from keytune_service.store.versions import Versions
from keytune_service.store.words import SessionWords
from keytune_service.wire import NewSession, Session

_COUNT_NEW = """
    (SELECT count(*) FROM examples WHERE {which} AND arrival < v.first_arrival)
    + (SELECT count(*) FROM examples WHERE {which} AND arrival > v.last_arrival)
    + (SELECT count(*) FROM json_each(v.unlearned) AS gap CROSS JOIN examples WHERE {which}
        AND arrival >= json_extract(gap.value, '$[0]') AND arrival < json_extract(gap.value, '$[1]'))
"""
_WITH_VERSION = "sessions AS s LEFT JOIN versions AS v ON v.session = s.id AND v.number = s.current_version"
_SELECT = f"""
SELECT id, created, model, current_version, example_count, keep_days, revoked,
    (SELECT id FROM runs WHERE session = s.id AND pending) AS active_run,
    iif(v.number IS NULL, example_count, {_COUNT_NEW.format(which="session = s.id")}) AS new_examples,
    (SELECT bytes_used FROM usage WHERE session = s.id) AS bytes_used,
    (SELECT count(*) FROM forgotten WHERE session = s.id) AS forgotten_phrases,
    coalesce(v.word_lists, '') AS word_lists,
    {HOLDS_DELETED.format(run="v.run")} AS holds_deleted
FROM {_WITH_VERSION}
"""
_IN_LOCALES = "session = s.id AND locale NOT NULL AND locale IN (SELECT value FROM json_each(?1))"
_NEW_IN_LOCALES = f"""
SELECT iif(v.number IS NULL, (SELECT count(*) FROM examples WHERE {_IN_LOCALES}),
    {_COUNT_NEW.format(which=_IN_LOCALES)})
FROM {_WITH_VERSION} WHERE s.id = ?2
"""
_OPENED_BY = """
SELECT id FROM sessions WHERE token_sha256 = ?1 UNION ALL SELECT session FROM sign_ins WHERE token_sha256 = ?1
"""
_DROP_OLDEST_SIGN_INS = """
DELETE FROM sign_ins WHERE rowid IN (
    SELECT rowid FROM sign_ins WHERE session = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?
)
"""
_MAX_SIGN_INS = 32
_OUTLIVE_CLEARING = "id, token_sha256, revoked, page, created, keep_days, last_version, last_seq, last_import"


def token_digest(token: str) -> str:
    """All that is kept of a session's token. The time of looking one up tells nothing of a token."""
    return hashlib.sha256(token.encode()).hexdigest()


class Sessions:
    def __init__(
        self, db: Database, models: Models, versions: Versions, lost: Lost, words: SessionWords, quota: Quota
    ) -> None:
        self._db = db
        self._versions = versions
        self._lost = lost
        self._words = words
        self._models = models
        self._quota = quota

    def create(self, model: str, keep_days: float | None, *, page: bool = False) -> NewSession:
        session_id = new_id()
        with self._db.transaction():
            self.check_new(model)
            self._db.rows(
                "INSERT INTO sessions (id, token_sha256, created, model, keep_days, page) "
                "VALUES (?, ?, ?, ?, ?, ?)",
                *(session_id, session_id, now(), model, keep_days, page),
            )
            return self.replace_token(session_id)

    def check_new(self, model: str) -> None:
        self._models.get(model, usable_by=new_id())  # a new session can use no other's private model
        self._quota.admit_session()

    def replace_token(self, session_id: str, *, revoked: bool = False) -> NewSession:
        token = secrets.token_urlsafe(32)
        with self._db.transaction():
            query = "UPDATE sessions SET token_sha256 = ?, revoked = ? WHERE id = ?"
            self._db.rows(query, token_digest(token), revoked, session_id)
            self._db.rows("DELETE FROM sign_ins WHERE session = ?", session_id)
            return NewSession(token=token, **dict(self.get(session_id)))

    def add_token(self, session_id: str) -> NewSession:
        """One more, for another browser. The others go on working."""
        token = secrets.token_urlsafe(32)
        with self._db.transaction():
            self._db.rows("UPDATE sessions SET revoked = 0 WHERE id = ?", session_id)
            self._db.rows("INSERT INTO sign_ins VALUES (?, ?)", token_digest(token), session_id)
            self._db.rows(_DROP_OLDEST_SIGN_INS, session_id, _MAX_SIGN_INS)
            return NewSession(token=token, **dict(self.get(session_id)))

    def all(self) -> list[Session]:
        with self._db.transaction():
            return list(map(self._session, self._db.rows(f"{_SELECT} ORDER BY s.rowid")))

    def get(self, session_id: str) -> Session:
        with self._db.transaction():
            self.require(session_id)
            return self._session(self._db.rows(f"{_SELECT} WHERE id = ?", session_id)[0])

    def languages(self, session_id: str) -> list[str]:
        """Its base's."""
        with self._db.transaction():
            return self._models.get(str(self._column(session_id, "model"))).languages

    def require(self, session_id: str) -> None:
        self.example_count(session_id)

    def example_count(self, session_id: str) -> int:
        return int(self._column(session_id, "example_count"))

    def digest(self, session_id: str) -> str:
        """Of its token, so it changes when the session is revoked or paired again."""
        return str(self._column(session_id, "token_sha256"))

    def opened_by(self, digest: str) -> str | None:
        rows = self._db.rows(_OPENED_BY, digest)
        return rows[0]["id"] if rows else None

    def of_the_page(self) -> str | None:
        rows = self._db.rows("SELECT id FROM sessions WHERE page")
        return rows[0]["id"] if rows else None

    def keep_for(self, session_id: str, days: float | None) -> None:
        self._db.rows("UPDATE sessions SET keep_days = ? WHERE id = ?", days, session_id)

    def serve(self, session_id: str, model: str, version: int) -> None:
        """Make a version of a base the current one. The examples and the other versions stay."""
        with self._db.transaction():
            session = self.get(session_id)
            self._models.get(model, usable_by=session_id)
            if session.active_run and (model, version) != (session.model, session.current_version):
                raise Conflict("A run is in progress. Wait for it or cancel it first.")
            query = "UPDATE sessions SET model = ?, current_version = ? WHERE id = ?"
            self._db.rows(query, model, version, session_id)

    def delete(self, session_id: str) -> list[str]:
        """Delete all that is the session's, and give the ids of the files that it had."""
        with self._db.transaction():
            files = self._db.rows(
                "SELECT id FROM runs WHERE session = ? UNION SELECT id FROM models WHERE session = ?",
                *(session_id, session_id),
            )
            (first,) = self._db.rows("SELECT min(arrival) FROM examples WHERE session = ?", session_id)[0]
            if first:  # the run of a job that has read them lives on
                self._lost.add_unrecorded(session_id, first)
            self._db.rows("DELETE FROM sessions WHERE id = ?", session_id)
            self._db.owe_scrub()
        return [row[0] for row in files]

    def clear(self, session_id: str) -> list[str]:
        """Like `delete`, but an empty session takes its place, which the same tokens open.

        It keeps a base that is a starter, since a program may have named that.
        """
        with self._db.transaction():
            model = self._column(session_id, "model")
            (kept,) = self._db.rows(f"SELECT {_OUTLIVE_CLEARING} FROM sessions WHERE id = ?", session_id)
            sign_ins = self._db.rows("SELECT * FROM sign_ins WHERE session = ? ORDER BY rowid", session_id)
            files = self.delete(session_id)
            query = f"INSERT INTO sessions (model, {_OUTLIVE_CLEARING}) VALUES (?{', ?' * len(kept)})"
            self._db.rows(query, model if model in STARTERS else STARTER_ID, *kept)
            for sign_in in sign_ins:
                self._db.rows("INSERT INTO sign_ins VALUES (?, ?)", *sign_in)
        return files

    def _session(self, row: sqlite3.Row) -> Session:
        session = Session(**row)
        session.words_pending = not self._words.lists(session.id).matches(row["word_lists"])
        session.next_displaced = self._versions.next_displaced(session.id)
        current = self._versions.current(session.id)
        if current:  # what it has learned is not new for having been deleted and stored again
            learned = current.learned
            session.new_examples -= sum(each in learned for each in self._lost.restored(current.run).values())
        # No run will learn an example whose locale the base lacks, so it is not new.
        query = "SELECT DISTINCT locale FROM examples WHERE session = ? AND locale NOT NULL"
        locales = [locale for (locale,) in self._db.rows(query, session.id)]
        known = self.languages(session.id) if locales else []
        unusable = [locale for locale in locales if not is_among(locale, known)]
        if unusable:
            session.new_examples -= self._db.rows(_NEW_IN_LOCALES, json.dumps(unusable), session.id)[0][0]
        return session

    def _column(self, session_id: str, column: str) -> int | str:
        for row in self._db.rows(f"SELECT {column} FROM sessions WHERE id = ?", session_id):
            value: int | str = row[0]
            return value
        raise NotFound("There is no such session.")
