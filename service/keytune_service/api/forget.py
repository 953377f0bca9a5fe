"""Forgetting a phrase: the text that holds it, and everything that was made from that text."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from keytune_service.api.dependencies import Body, OwnSession, TheService
from keytune_service.wire import Run

router = APIRouter(prefix="/v1/sessions/{session_id}", tags=["examples"])


class ForgetRequest(Body):
    phrase: str = Field(min_length=1, max_length=1000)


class Forgotten(BaseModel):
    deleted: int = Field(description="Examples that held the phrase.")
    total: int = Field(description="Examples that remain.")
    versions_deleted: int
    run: Run | None = Field(description="The rebuild, if any example remains.")


@router.post("/forget")
def forget(session: OwnSession, body: ForgetRequest, service: TheService) -> Forgotten:
    """Delete the examples that hold the phrase and every version, block the phrase, and queue a rebuild."""
    store = service.store
    worker = service.worker
    store.make_room_to_delete()
    with store.examples.forgetting(session, body.phrase) as deleted:
        # Even with no match, a version may have learned the phrase from examples that were deleted since.
        versions = store.versions.delete_all(session)
        store.runs.delete_reports(session)
        store.events.delete_all(session)
        stopped = worker.end(session)
        rebuild = worker.start_over(session, like=versions[-1] if versions else None)
        total = store.sessions.example_count(session)
    worker.clear_away(*stopped, *versions)
    service.janitor.scrub()
    return Forgotten(deleted=deleted, total=total, versions_deleted=len(versions), run=rebuild)
