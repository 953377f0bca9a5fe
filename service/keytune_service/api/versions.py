"""Listing a session's versions, going back to one, and deleting one."""

from typing import Annotated

from fastapi import APIRouter, Path
from pydantic import Field

from keytune_service.api.dependencies import MAX_INTEGER, Body, OwnSession, TheStore, TheWorker
from keytune_service.api.description import refusals
from keytune_service.wire import Purged, Session, Version

router = APIRouter(prefix="/v1/sessions/{session_id}", tags=["versions"])


class Rollback(Body):
    version: int = Field(ge=0, le=MAX_INTEGER, description="0 is the base.", examples=[0])


@router.get("/versions")
def list_versions(session: OwnSession, store: TheStore) -> list[Version]:
    """Those that are kept, oldest first."""
    return store.versions.all(session)


@router.post(
    "/rollback",
    responses=refusals(conflict="A run is pending, or the version is damaged or has lost its base."),
)
def roll_back(session: OwnSession, body: Rollback, store: TheStore) -> Session:
    """Serve that version, and let the next run follow it. The later ones stay."""
    store.roll_back(session, body.version)
    return store.sessions.get(session)


@router.post("/purge")
def purge(session: OwnSession, store: TheStore, worker: TheWorker) -> Purged:
    """Delete every version that holds deleted text. If the current one is among them, the base is served."""
    store.make_room_to_delete()
    with store.transaction():
        going = {each.run: each.version for each in store.versions.all(session) if each.holds_deleted}
        files = store.versions.delete_runs(session, going)
        worker.restart_if_outdated(session)
        answer = Purged(
            versions=list(going.values()), current_version=store.sessions.get(session).current_version
        )
    store.home.remove(*files)
    return answer


@router.delete("/versions/{version}", status_code=204, responses=refusals(conflict="It is the current one."))
def delete_version(
    session: OwnSession, version: Annotated[int, Path(ge=1, le=MAX_INTEGER)], store: TheStore
) -> None:
    store.home.remove(store.versions.delete(session, version))
