"""Starting, listing, polling, pausing and cancelling runs."""

from typing import Annotated

from fastapi import APIRouter, Query

from keytune import AnswerSample, RunStatus, Settings
from keytune_service.api.dependencies import Body, OwnRun, OwnSession, TheStore, TheWorker
from keytune_service.api.description import refusals
from keytune_service.wire import Run

router = APIRouter(prefix="/v1", tags=["runs"])


class RunRequest(Settings, Body):
    __doc__ = Settings.__doc__


@router.post(
    "/sessions/{session_id}/train",
    status_code=202,
    responses=refusals(
        conflict="There is nothing to learn, a quota is full, or a stored model is damaged.",
        busy="The queue is full.",
    ),
)
def train(session: OwnSession, worker: TheWorker, settings: RunRequest | None = None) -> Run:
    """Queue a run on all the session's examples. With a run pending, paused too, the answer is that run."""
    return worker.submit(session, settings or Settings())


@router.get("/sessions/{session_id}/runs")
def list_runs(
    session: OwnSession, store: TheStore, limit: Annotated[int, Query(ge=1, le=1000)] = 20
) -> list[Run]:
    """The newest first, ended or not."""
    return store.runs.newest(session, limit)


@router.get("/runs/{run_id}")
def get_run(run: OwnRun) -> Run:
    return run


@router.get("/runs/{run_id}/answers")
def list_answers(run: OwnRun, store: TheStore) -> list[AnswerSample]:
    """After a run on chats, accepted or rejected: up to four held-out prompts, answered before and after.

    Deleting any example that the run can have read empties the list.
    """
    return store.answers.get(run.id)


@router.post("/runs/{run_id}/cancel")
def cancel_run(run: OwnRun, worker: TheWorker) -> Run:
    """A running run stops within a step. One that has ended stays as it is."""
    return worker.move(run.id, RunStatus.CANCELLED)


@router.post("/runs/{run_id}/pause", responses=refusals(conflict="It has ended."))
def pause_run(run: OwnRun, worker: TheWorker) -> Run:
    """It stops within a step, frees the worker, and stays paused across restarts."""
    return worker.move(run.id, RunStatus.PAUSED)


@router.post("/runs/{run_id}/resume", responses=refusals(conflict="It has ended.", busy="The queue is full."))
def resume_run(run: OwnRun, worker: TheWorker) -> Run:
    """It joins the end of the queue, and goes on from where it stopped."""
    return worker.move(run.id, RunStatus.QUEUED)
