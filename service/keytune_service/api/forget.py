"""Forgetting a phrase: the text that holds it, and everything that was made from that text."""

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field

from keytune_service.api.dependencies import OwnSession, TheStore, TheWorker
from keytune_service.store.runs import Run

router = APIRouter(prefix="/v1/sessions/{session_id}", tags=["examples"])


class ForgetRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    phrase: str = Field(min_length=1, max_length=1000)


class Forgotten(BaseModel):
    deleted: int = Field(description="Examples that held the phrase.")
    total: int = Field(description="Examples that remain.")
    versions_deleted: int
    run: Run | None = Field(description="The rebuild, if any example remains.")


@router.post("/forget")
def forget(session: OwnSession, body: ForgetRequest, store: TheStore, worker: TheWorker) -> Forgotten:
    """Delete the examples that hold the phrase and every version, block the phrase, and queue a rebuild."""
    with store.examples.forgetting(session, body.phrase) as deleted:
        # Even with no match, a version may have learned the phrase from examples that were deleted since.
        versions = store.versions.delete_all(session)
        store.runs.delete_reports(session)
        store.events.delete_all(session)
        rebuild = worker.start_over(session, like=versions[-1] if versions else None)
        total = store.sessions.example_count(session)
    store.home.remove(*versions)
    store.scrub()
    return Forgotten(deleted=deleted, total=total, versions_deleted=len(versions), run=rebuild)
