"""Starting, polling and cancelling runs."""

from fastapi import APIRouter

from keytune import Settings
from keytune_service.api.dependencies import OwnRun, OwnSession, TheStore, TheWorker
from keytune_service.store.runs import Run

router = APIRouter(prefix="/v1", tags=["runs"])


@router.post("/sessions/{session_id}/train", status_code=202)
def train(session: OwnSession, worker: TheWorker, settings: Settings | None = None) -> Run:
    """Queue a run on all the session's examples. With a run pending, the answer is that run."""
    return worker.submit(session, settings or Settings())


@router.get("/runs/{run_id}")
def get_run(run: OwnRun) -> Run:
    return run


@router.post("/runs/{run_id}/cancel")
def cancel_run(run: OwnRun, store: TheStore, worker: TheWorker) -> Run:
    """A running run stops within a step. One that has ended stays as it is."""
    worker.cancel(run.id)
    return store.runs.get(run.id)
