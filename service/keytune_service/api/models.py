"""Uploading, listing and deleting base models."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request

from keytune_service.api.dependencies import RAW_BODY, TheCaller, TheService, TheStore
from keytune_service.api.description import refusals
from keytune_service.wire import StoredModel

router = APIRouter(prefix="/v1/models", tags=["models"])


@router.get("")
def list_models(caller: TheCaller, store: TheStore) -> list[StoredModel]:
    """The starters, the owner's models, and the caller's own."""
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
    declared = int(request.headers.get("content-length", 0))
    return await service.uploads.take(caller.session, name, request.stream(), declared=declared)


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
