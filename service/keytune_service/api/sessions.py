"""Making, reading, changing and deleting sessions."""

from fastapi import APIRouter, Depends
from pydantic import BaseModel, ConfigDict, Field

from keytune_service.api.dependencies import OwnSession, TheStore, TheWorker, owner_only
from keytune_service.home import STARTER_ID
from keytune_service.store.sessions import Session

router = APIRouter(prefix="/v1/sessions", tags=["sessions"])


class SessionChange(BaseModel):
    model_config = ConfigDict(extra="forbid")

    model: str = Field(max_length=64, description="A base model's id.")


class SessionRequest(SessionChange):
    model: str = Field(STARTER_ID, max_length=64, description="A base model's id.")


class NewSession(Session):
    token: str = Field(description="Opens this session alone. It is shown only once.")


@router.post("", status_code=201, dependencies=[Depends(owner_only)])
def create_session(store: TheStore, body: SessionRequest | None = None) -> NewSession:
    session, token = store.sessions.create((body or SessionRequest()).model)
    return NewSession(token=token, **dict(session))


@router.get("", dependencies=[Depends(owner_only)])
def list_sessions(store: TheStore) -> list[Session]:
    return store.sessions.all()


@router.get("/{session_id}")
def get_session(session: OwnSession, store: TheStore) -> Session:
    return store.sessions.get(session)


@router.patch("/{session_id}")
def change_session(session: OwnSession, body: SessionChange, store: TheStore) -> Session:
    """Change the base and keep the examples."""
    return store.sessions.change_model(session, body.model)


@router.delete("/{session_id}", status_code=204)
def delete_session(session: OwnSession, store: TheStore, worker: TheWorker) -> None:
    """Stop its run, and delete its text, versions and private models."""
    active_run = store.sessions.get(session).active_run
    store.home.remove(*store.sessions.delete(session))
    if active_run:
        worker.cancel(active_run)
    store.events.wake(session)
    store.scrub()
