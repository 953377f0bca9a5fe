"""Runs, which change only by the events recorded for them."""

import json
import sqlite3
from datetime import datetime

from pydantic import BaseModel, Field

from keytune import DoneEvent, EvalEvent, Event, Phase, Report, RunStatus, Settings, StatusEvent, StepEvent
from keytune_service.errors import NotFound
from keytune_service.store.database import Database, new_id, now
from keytune_service.store.events import Events

# Where a run may go from each status that is not final.
MOVES = {
    RunStatus.QUEUED: {RunStatus.QUEUED, RunStatus.RUNNING, RunStatus.FAILED, RunStatus.CANCELLED},
    RunStatus.RUNNING: {
        RunStatus.RUNNING,
        RunStatus.SUCCEEDED,
        RunStatus.REJECTED,
        RunStatus.FAILED,
        RunStatus.CANCELLED,
    },
}


class Run(BaseModel):
    id: str
    session: str
    created: datetime
    settings: Settings = Field(description="As they were asked for.")
    status: RunStatus
    progress: float
    eta_s: float | None = Field(description="Seconds of training left.")
    report: Report | None
    error: str | None


class Runs:
    def __init__(self, db: Database, events: Events) -> None:
        self._db, self._events = db, events

    def create(self, session: str, settings: Settings) -> Run:
        run_id = new_id()
        with self._db.transaction():
            self._db.rows(
                "INSERT INTO runs (id, session, created, settings, status) VALUES (?, ?, ?, ?, ?)",
                *(run_id, session, now(), settings.model_dump_json(exclude_unset=True), RunStatus.QUEUED),
            )
            self.record(run_id, StatusEvent(status=RunStatus.QUEUED, phase=Phase.WAITING))
            return self.get(run_id)

    def get(self, run_id: str) -> Run:
        for row in self._db.rows("SELECT * FROM runs WHERE id = ?", run_id):
            return _run(row)
        raise NotFound("There is no such run.")

    def pending(self, status: RunStatus) -> list[Run]:
        """Oldest first."""
        return list(
            map(_run, self._db.rows("SELECT * FROM runs WHERE pending AND status = ? ORDER BY rowid", status))
        )

    def without_version(self) -> list[str]:
        return [row[0] for row in self._db.rows("SELECT id FROM runs EXCEPT SELECT run FROM versions")]

    def delete_reports(self, session: str) -> None:
        self._db.rows("UPDATE runs SET report = NULL WHERE session = ?", session)

    def record(self, run_id: str, event: Event) -> bool:
        """Apply an event and publish it, unless the run is gone or cannot make that move."""
        status = RunStatus.RUNNING if isinstance(event, StepEvent | EvalEvent) else event.status
        changes: dict[str, object] = {"status": status, "pending": status in MOVES}
        if isinstance(event, StepEvent):
            changes |= {"progress": event.progress, "eta_s": event.eta_s}
        elif isinstance(event, DoneEvent):
            changes |= {
                "eta_s": None,
                "error": event.error,
                "report": event.report and event.report.model_dump_json(),
            }
        with self._db.transaction():
            rows = self._db.rows("SELECT session, status FROM runs WHERE id = ?", run_id)
            if not rows or status not in MOVES.get(rows[0]["status"], ()):
                return False
            assignments = ", ".join(f"{column} = ?" for column in changes)
            self._db.rows(f"UPDATE runs SET {assignments} WHERE id = ?", *changes.values(), run_id)
            self._events.append(rows[0]["session"], run_id, event)
        return True


def _run(row: sqlite3.Row) -> Run:
    parsed = {column: row[column] and json.loads(row[column]) for column in ("settings", "report")}
    return Run.model_validate(dict(row) | parsed)
