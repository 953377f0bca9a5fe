"""The base models: the starter, and those uploaded."""

import hashlib
import sqlite3
from functools import cache
from pathlib import Path

import keytune
from keytune_service.errors import Conflict, NotFound
from keytune_service.home import STARTER_ID
from keytune_service.store.database import Database
from keytune_service.store.quota import Quota
from keytune_service.wire import StoredModel


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Models:
    def __init__(self, db: Database, quota: Quota) -> None:
        self._db = db
        self._quota = quota

    def add(self, model_id: str, path: Path, session: str | None) -> StoredModel:
        """Check an uploaded file and record it. A bad one raises `ModelError`."""
        row = model_id, session, file_sha256(path), keytune.inspect(path).model_dump_json()
        with self._db.transaction():
            self._quota.admit_model(session, size := path.stat().st_size, written=size)
            self._db.rows("INSERT INTO models VALUES (?, ?, ?, ?)", *row)
        return self.get(model_id)

    def all(self) -> list[StoredModel]:
        return [_starter(), *map(_model, self._db.rows("SELECT * FROM models ORDER BY rowid"))]

    def get(self, model_id: str, *, usable_by: str | None = None) -> StoredModel:
        """With `usable_by`, another session's private model is not found."""
        if model_id == STARTER_ID:
            return _starter()
        for model in map(_model, self._db.rows("SELECT * FROM models WHERE id = ?", model_id)):
            if model.serves(usable_by):
                return model
        raise NotFound("There is no such model.")

    def delete(self, model_id: str) -> None:
        if model_id == STARTER_ID:
            raise Conflict("The starter model cannot be deleted.")
        with self._db.transaction():
            if self._db.rows("SELECT 1 FROM sessions WHERE model = ?", model_id):
                raise Conflict("A session uses this model. Change its model or delete it first.")
            self._db.rows("DELETE FROM models WHERE id = ?", model_id)


def _model(row: sqlite3.Row) -> StoredModel:
    info = keytune.ModelInfo.model_validate_json(row["info"])
    return StoredModel(id=row["id"], sha256=row["sha256"], session=row["session"], **dict(info))


@cache
def _starter() -> StoredModel:
    return StoredModel(
        id=STARTER_ID, sha256=file_sha256(keytune.STARTER), session=None, **dict(keytune.inspect())
    )
