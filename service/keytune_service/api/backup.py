"""Taking the model, the dictionary and the blacklist from FUTO Keyboard's settings backup."""

from fastapi import APIRouter
from pydantic import BaseModel, Field
from starlette.concurrency import iterate_in_threadpool, run_in_threadpool

from keytune import ModelError
from keytune.sources.refusals import errors_naming
from keytune.sources.word_lists.backup import Backup
from keytune_service.api.dependencies import RAW_BODY, OwnSession, TheService
from keytune_service.api.description import refusals
from keytune_service.api.service import Service
from keytune_service.api.spool import SpooledBody
from keytune_service.errors import Busy, Conflict
from keytune_service.store.store import Store
from keytune_service.wire import DictionaryReceipt, StoredModel

router = APIRouter(prefix="/v1/sessions/{session_id}", tags=["words"])


class BackupReceipt(BaseModel):
    model: StoredModel | None = Field(description="The session's new base. If null, a note says why.")
    dictionary: DictionaryReceipt
    blocked: int = Field(description="How many words of its Word Blacklist have joined `block`.")
    notes: list[str] = Field(description="For the owner: a sentence on each thing that was left out.")


@router.post("/backup", openapi_extra=RAW_BODY, responses=refusals(conflict="A quota is full."))
async def import_backup(session: OwnSession, body: SpooledBody, service: TheService) -> BackupReceipt:
    """FUTO Keyboard's settings backup, as raw bytes. Its clipboard is never read.

    Its personal dictionary and its Word Blacklist join the session's words, and its model becomes the base.
    If it has no model that can be used, the words are taken all the same.
    """
    with errors_naming("the backup"):
        backup = await run_in_threadpool(Backup.read, body)
    receipt = await run_in_threadpool(_take_words, backup, service.store, session)
    try:
        receipt.model = await _take_model(backup, service, session)
    except (ModelError, Conflict, Busy) as error:
        receipt.notes.insert(0, f"No model was taken. {error}")
    return receipt


def _take_words(backup: Backup, store: Store, session: str) -> BackupReceipt:
    with store.transaction():
        store.sessions.require(session)
        dictionary = store.words.add_to_dictionary(session, backup.dictionary)
        blocked, notes = store.words.add_to_block(session, backup.blacklist)
    return BackupReceipt(model=None, dictionary=dictionary, blocked=blocked, notes=notes)


async def _take_model(backup: Backup, service: Service, session: str) -> StoredModel:
    store = service.store

    def refuse_a_version(sha256: str) -> None:
        """As a base, it could never be made to forget."""
        for version in store.versions.all(session):
            if version.sha256 == sha256:
                raise Conflict(f"The backup's is version {version.version}, which keytune has already.")

    if (await run_in_threadpool(store.sessions.get, session)).active_run:
        raise Conflict("A run is in progress. Send the backup again when it has ended.")
    pieces = iterate_in_threadpool(backup.model_bytes())
    model = await service.uploads.take(session, backup.model_name, pieces, check=refuse_a_version)
    await run_in_threadpool(_make_base, store, session, model.id)
    return model


def _make_base(store: Store, session: str, model: str) -> None:
    with store.transaction():
        if model != store.sessions.get(session).model:
            store.sessions.serve(session, model, 0)
