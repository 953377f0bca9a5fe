"""A job's events, which are those of the websocket, each with a sentence."""

import re
from typing import Annotated

from fastapi import APIRouter
from pydantic import Field, TypeAdapter

from keytune import EvalEvent, Event, NoticeEvent, RunStatus, StatusEvent, StepEvent
from keytune_service.api.dependencies import MAX_INTEGER, TheStore
from keytune_service.api.openai.jobs import job_with
from keytune_service.api.openai.options import Json
from keytune_service.api.openai.paging import Limit, page, unknown_cursor
from keytune_service.store.events import Logged

_EVENT = TypeAdapter[Event](Annotated[Event, Field(discriminator="type")])

router = APIRouter(prefix="/fine_tuning/jobs")


@router.get("/{job_id}/events")
def list_job_events(job_id: str, store: TheStore, after: str | None = None, limit: Limit = 20) -> Json:
    """The newest first."""
    session = job_with(store, job_id).session
    prefix = f"ftevent-{session}-"
    cursor = re.fullmatch(rf"{prefix}([0-9]{{1,15}})", after or "")
    if after and not cursor:
        raise unknown_cursor()
    logged = store.events.before(session, int(cursor[1]) if cursor else MAX_INTEGER, limit + 1)
    return page([{"id": f"{prefix}{each.seq}"} | _shown(each) for each in logged], limit)


def _shown(logged: Logged) -> Json:
    shown = {"object": "fine_tuning.job.event", "created_at": logged.created}
    return shown | {"type": "message", "level": "info", "data": {}} | _told(_EVENT.validate_json(logged.body))


def _told(event: Event) -> Json:
    if isinstance(event, StepEvent):
        message = f"Step {event.step}/{event.steps}: training loss={event.loss:.2f}"
        data = {"step": event.step, "total_steps": event.steps, "train_loss": event.loss}
        return {"type": "metrics", "message": message, "data": data}
    if isinstance(event, EvalEvent):
        if event.loss is None:
            return {"message": f"Step {event.step}: the model was judged."}
        name, label = (
            ("full_valid_loss", "full validation") if event.figures else ("valid_loss", "validation")
        )
        message = f"Step {event.step}: {label} loss={event.loss:.2f}"
        return {"type": "metrics", "message": message, "data": {"step": event.step, name: event.loss}}
    if isinstance(event, NoticeEvent):
        return {"level": "warn", "message": event.message}
    if isinstance(event, StatusEvent):
        state = event.phase if event.status == RunStatus.RUNNING else event.status
        share = "" if event.share is None else f" ({event.share:.0%})"
        return {"message": f"The job is {state}{share}."}
    reason = event.report.reason if event.report else event.error
    if event.status == RunStatus.SUCCEEDED:
        return {"message": f"The job has succeeded. {reason}"}
    if event.status == RunStatus.CANCELLED:
        return {"message": "The job was cancelled."}
    return {"level": "error", "message": f"The job has failed. {reason}"}
