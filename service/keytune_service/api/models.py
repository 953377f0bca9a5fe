"""Uploading, listing and deleting base models."""

from fastapi import APIRouter, HTTPException, Request
from starlette.concurrency import run_in_threadpool

from keytune.files.destination import replacing
from keytune_service.api.dependencies import RAW_BODY, TheCaller, TheStore
from keytune_service.store.database import new_id
from keytune_service.store.models import StoredModel

router = APIRouter(prefix="/v1/models", tags=["models"])


@router.get("")
def list_models(caller: TheCaller, store: TheStore) -> list[StoredModel]:
    """The starter, the owner's models, and the caller's own."""
    return [model for model in store.models.all() if model.serves(caller.session)]


@router.post("", status_code=201, openapi_extra=RAW_BODY)
async def upload_model(request: Request, caller: TheCaller, store: TheStore) -> StoredModel:
    """A GGUF as raw bytes. One sent with a session's token is private to that session."""
    model_id = new_id()
    path = store.home.model(model_id)
    try:
        with replacing(path) as out:
            async for chunk in request.stream():
                await run_in_threadpool(out.write, chunk)
        return await run_in_threadpool(store.models.add, model_id, path, caller.session)
    except Exception:
        store.home.remove(model_id)
        raise


@router.get("/{model_id}")
def get_model(model_id: str, caller: TheCaller, store: TheStore) -> StoredModel:
    return store.models.get(model_id, usable_by=caller.session)


@router.delete("/{model_id}", status_code=204)
def delete_model(model_id: str, caller: TheCaller, store: TheStore) -> None:
    model = store.models.get(model_id, usable_by=caller.session)
    if not caller.may_open(model.session):
        raise HTTPException(403, "Deleting a shared model needs the owner's token.")
    store.models.delete(model.id)
    store.home.remove(model.id)
