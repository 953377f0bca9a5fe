"""The base models: the starters, and those uploaded."""

import sqlite3
from functools import cache

import keytune
from keytune.files.draft import rename
from keytune.starter import STARTERS
from keytune_service.errors import Conflict, NotFound
from keytune_service.home import Home
from keytune_service.store.database import Database, now
from keytune_service.store.digests import file_sha256
from keytune_service.store.quota import Quota
from keytune_service.wire import StoredModel


class Models:
    def __init__(self, db: Database, home: Home, quota: Quota) -> None:
        self._db = db
        self._home = home
        self._quota = quota

    def add(self, model_id: str, session: str | None, file_name: str, sha256: str) -> StoredModel:
        """Check an uploaded file and record it. A bad one raises `ModelError`.

        If the same token has sent the same bytes before, they take that file's place, and it keeps its id.
        """
        path = self._home.model(model_id)
        row = model_id, session, sha256, keytune.inspect(path).model_dump_json(), file_name, now()
        with self._db.transaction():
            for (twin,) in self._db.rows(
                "SELECT id FROM models WHERE session IS ? AND sha256 = ?", session, sha256
            ):
                rename(path, self._home.model(twin))
                return self.get(twin)
            self._quota.admit_model(session, size := path.stat().st_size, written=size)
            self._db.rows("INSERT INTO models VALUES (?, ?, ?, ?, ?, ?)", *row)
        return self.get(model_id)

    def all(self) -> list[StoredModel]:
        uploaded = self._db.rows("SELECT * FROM models ORDER BY rowid")
        return [*map(_starter, STARTERS), *map(_model, uploaded)]

    def get(self, model_id: str, *, usable_by: str | None = None) -> StoredModel:
        """With `usable_by`, another session's private model is not found."""
        if model_id in STARTERS:
            return _starter(model_id)
        for model in map(_model, self._db.rows("SELECT * FROM models WHERE id = ?", model_id)):
            if model.serves(usable_by):
                return model
        raise NotFound("There is no such model.")

    def delete(self, model_id: str) -> None:
        if model_id in STARTERS:
            raise Conflict("A starter model cannot be deleted.")
        with self._db.transaction():
            if self._db.rows("SELECT 1 FROM sessions WHERE model = ?", model_id):
                raise Conflict("A session uses this model. Change its model or delete it first.")
            self._db.rows("DELETE FROM models WHERE id = ?", model_id)


def _model(row: sqlite3.Row) -> StoredModel:
    info = keytune.ModelInfo.model_validate_json(row["info"])
    stored = {column: row[column] for column in ("id", "sha256", "session", "file_name", "created")}
    return StoredModel(**stored, **dict(info))


@cache
def _starter(model_id: str) -> StoredModel:
    path = STARTERS[model_id]
    return StoredModel(id=model_id, sha256=file_sha256(path), session=None, **dict(keytune.inspect(path)))
