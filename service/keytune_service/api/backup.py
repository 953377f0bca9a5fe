"""Taking the model, the dictionary and the blacklist from FUTO Keyboard's settings backup."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from keytune import ModelError
from keytune.files.draft import replacing
from keytune.sources.refusals import errors_naming
from keytune.sources.word_lists.backup import Backup
from keytune_service.api.bodies import MAX_MODEL_BYTES
from keytune_service.api.dependencies import RAW_BODY, OwnSession, TheService
from keytune_service.api.description import refusals
from keytune_service.api.spool import SpooledBody
from keytune_service.errors import Conflict
from keytune_service.store.database import new_id
from keytune_service.store.digests import file_sha256
from keytune_service.store.store import Store
from keytune_service.wire import DictionaryReceipt, StoredModel

router = APIRouter(prefix="/v1/sessions/{session_id}", tags=["words"])


class BackupReceipt(BaseModel):
    model: StoredModel | None = Field(description="The session's new base. If null, a note says why.")
    dictionary: DictionaryReceipt
    blocked: int = Field(description="How many words of its Word Blacklist have joined `block`.")
    notes: list[str] = Field(description="For the owner: a sentence on each thing that was left out.")


@router.post("/backup", openapi_extra=RAW_BODY, responses=refusals(conflict="A quota is full."))
def import_backup(session: OwnSession, body: SpooledBody, service: TheService) -> BackupReceipt:
    """FUTO Keyboard's settings backup, as raw bytes. Its clipboard is never read.

    Its personal dictionary and its Word Blacklist join the session's words, and its model becomes the base.
    If it has no model that can be used, the words are taken all the same.
    """
    store = service.store
    with errors_naming("the backup"):
        backup = Backup.read(body)
    with store.transaction():
        store.sessions.require(session)
        dictionary = store.words.add_to_dictionary(session, backup.dictionary)
        blocked, notes = store.words.add_to_block(session, backup.blacklist)
    model = None
    try:
        model = _take_model(backup, store, session)
    except (ModelError, Conflict) as error:
        notes.insert(0, f"No model was taken. {error}")
    return BackupReceipt(model=model, dictionary=dictionary, blocked=blocked, notes=notes)


def _take_model(backup: Backup, store: Store, session: str) -> StoredModel:
    if store.sessions.get(session).active_run:
        raise Conflict("A run is in progress. Send the backup again when it has ended.")
    model_id = new_id()
    path = store.home.model(model_id)
    try:
        with replacing(path) as out:
            for piece in backup.model_bytes():
                if out.tell() + len(piece) > MAX_MODEL_BYTES:
                    raise ModelError(f"It is over the limit of {MAX_MODEL_BYTES >> 20:,} MiB.")
                store.quota.admit_model(session, out.tell() + len(piece), written=out.tell())
                out.write(piece)
        sha256 = file_sha256(path)
        for version in store.versions.all(session):
            if version.sha256 == sha256:  # as a base, it could never be made to forget
                raise Conflict(f"The backup's is version {version.version}, which keytune has already.")
        model = store.models.add(model_id, session, backup.model_name)
    except Exception:
        store.home.remove(model_id)
        raise
    with store.transaction():
        if model.id != store.sessions.get(session).model:
            store.sessions.serve(session, model.id, 0)
    return model
