"""Making, reading, changing and deleting sessions."""

from collections.abc import Callable

from fastapi import APIRouter, Depends
from pydantic import Field

from keytune import WriteError
from keytune.starter import STARTER_ID
from keytune_service.api.dependencies import Body, OwnSession, TheService, TheStore, owner_only
from keytune_service.api.description import OWNER_ONLY, refusals
from keytune_service.api.service import Service
from keytune_service.wire import NewSession, Session

router = APIRouter(prefix="/v1/sessions", tags=["sessions"])


class _Expiry(Body):
    keep_days: float | None = Field(
        None, gt=0, le=36_500, description="Delete each example this long after it arrives. Null is never."
    )


class SessionChange(_Expiry):
    """What is left out stays as it is."""

    model: str | None = Field(None, max_length=64, description="A base model's id.")


class SessionRequest(_Expiry):
    model: str = Field(STARTER_ID, max_length=64, description="A base model's id.")


@router.post(
    "",
    status_code=201,
    dependencies=[Depends(owner_only)],
    responses=OWNER_ONLY | refusals(conflict="There are as many sessions as may be."),
)
def create_session(service: TheService, body: SessionRequest | None = None) -> NewSession:
    """A session holds one person's examples, words and versions. The answer has its token."""
    body = body or SessionRequest()
    session = service.store.sessions.create(body.model, body.keep_days)
    service.janitor.wake()
    return session


@router.get("", dependencies=[Depends(owner_only)], responses=OWNER_ONLY)
def list_sessions(store: TheStore) -> list[Session]:
    return store.sessions.all()


@router.get("/{session_id}")
def get_session(session: OwnSession, store: TheStore) -> Session:
    return store.sessions.get(session)


@router.patch("/{session_id}", responses=refusals(conflict="A run is pending."))
def change_session(session: OwnSession, body: SessionChange, service: TheService) -> Session:
    """A new base is served until the next run. The examples, imports, words and old versions stay."""
    sessions = service.store.sessions
    with service.store.transaction():
        if body.model is not None and body.model != sessions.get(session).model:
            sessions.serve(session, body.model, 0)
        if "keep_days" in body.model_fields_set:
            sessions.keep_for(session, body.keep_days)
            service.janitor.wake()
        return sessions.get(session)


@router.delete("/{session_id}", status_code=204)
def delete_session(session: OwnSession, service: TheService) -> None:
    """Stop its run, and delete its text, words, versions and private models."""
    wipe(session, service, service.store.sessions.delete)


@router.post("/{session_id}/clear")
def clear_session(session: OwnSession, service: TheService) -> Session:
    """Delete all that deleting the session would, but keep its id, its token and its `keep_days`."""
    wipe(session, service, service.store.sessions.clear)
    return service.store.sessions.get(session)


def wipe(session: str, service: Service, delete: Callable[[str], list[str]]) -> None:
    store = service.store

    def at_once() -> list[str]:
        with store.transaction():
            service.worker.end(session)
            return delete(session)

    store.make_room_to_delete()
    try:
        files = at_once()
    except WriteError:  # the disk has no room to log it all, so the bulk goes first
        store.delete.all(session)
        store.events.delete_all(session)
        files = at_once()
    service.worker.restart_if_outdated(session)  # that of a job which reads it
    store.events.wake(session)
    service.suggesting.unload(session)
    service.generating.unload(session)
    service.worker.clear_away(*files)
    service.janitor.scrub()
