"""Uploading, listing and deleting base models."""

import os
from typing import Annotated, BinaryIO

from fastapi import APIRouter, HTTPException, Query, Request
from starlette.concurrency import run_in_threadpool

from keytune.files.draft import replacing
from keytune_service.api.bodies import MAX_MODEL_BYTES
from keytune_service.api.dependencies import RAW_BODY, TheCaller, TheService, TheStore
from keytune_service.api.description import refusals
from keytune_service.errors import Busy
from keytune_service.store.database import new_id
from keytune_service.wire import StoredModel

router = APIRouter(prefix="/v1/models", tags=["models"])


@router.get("")
def list_models(caller: TheCaller, store: TheStore) -> list[StoredModel]:
    """The two starters, the owner's models, and the caller's own."""
    return [model for model in store.models.all() if model.serves(caller.session)]


@router.post(
    "",
    status_code=201,
    openapi_extra=RAW_BODY,
    responses=refusals(conflict="A quota is full.", busy="This token is uploading another model."),
)
async def upload_model(
    request: Request,
    caller: TheCaller,
    service: TheService,
    name: Annotated[str, Query(max_length=255, description="The file's, to tell uploads apart by.")] = "",
) -> StoredModel:
    """A GGUF as raw bytes. One sent with a session's token is private to that session.

    The same bytes are stored once: sending them again gives the same model.
    """
    if caller.session in service.uploading:  # or many at once could pass the quota together
        raise Busy("This token is uploading another model. Wait for that.")
    service.uploading.add(caller.session)
    store = service.store
    model_id = new_id()

    def write(out: BinaryIO, piece: bytes) -> None:
        store.quota.admit_model(caller.session, out.tell() + len(piece), written=out.tell())
        out.write(piece)

    try:
        declared = min(int(request.headers.get("content-length", 0)), MAX_MODEL_BYTES)
        await run_in_threadpool(store.quota.admit_model, caller.session, declared)
        with replacing(store.home.model(model_id)) as out:
            async for piece in request.stream():
                await run_in_threadpool(write, out, piece)
            await run_in_threadpool(os.fsync, out.fileno())  # so that the event loop does not wait for it
        return await run_in_threadpool(store.models.add, model_id, caller.session, name)
    except Exception:
        store.home.remove(model_id)
        raise
    finally:
        service.uploading.remove(caller.session)


@router.get("/{model_id}")
def get_model(model_id: str, caller: TheCaller, store: TheStore) -> StoredModel:
    return store.models.get(model_id, usable_by=caller.session)


@router.delete(
    "/{model_id}",
    status_code=204,
    responses=refusals(denied="A shared model needs the owner's token.", conflict="A session uses it."),
)
def delete_model(model_id: str, caller: TheCaller, store: TheStore) -> None:
    model = store.models.get(model_id, usable_by=caller.session)
    if not caller.may_open(model.session):
        raise HTTPException(403, "Deleting a shared model needs the owner's token.")
    store.models.delete(model.id)
    store.home.remove(model.id)
