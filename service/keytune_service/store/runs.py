"""Runs, whose status changes only by the events recorded for them."""

import json
import sqlite3
import time
from collections.abc import Mapping

from keytune import (
    DoneEvent,
    EvalEvent,
    Event,
    NoticeEvent,
    Phase,
    RunStatus,
    Settings,
    StatusEvent,
    StepEvent,
)
from keytune_service.errors import NotFound
from keytune_service.store.database import Database, new_id, now
from keytune_service.store.events import Events
from keytune_service.wire import Run

# Where a run may go from each status that is not final.
MOVES = {
    RunStatus.QUEUED: {RunStatus.RUNNING, RunStatus.PAUSED, RunStatus.CANCELLED},
    RunStatus.RUNNING: set(RunStatus),
    RunStatus.PAUSED: {RunStatus.QUEUED, RunStatus.CANCELLED},
}
QUEUED = StatusEvent(status=RunStatus.QUEUED, phase=Phase.WAITING)
_STEP_TWO = 6  # see _measured

_PRUNE = """
DELETE FROM runs WHERE id IN (
    SELECT id FROM runs WHERE session = ?1 AND NOT pending
    AND id NOT IN (SELECT run FROM versions WHERE session = ?1) ORDER BY rowid DESC LIMIT -1 OFFSET ?2
)
"""


class Runs:
    def __init__(self, db: Database, events: Events, keep: int) -> None:
        self._db = db
        self._events = events
        self._keep = keep

    def create(self, session: str, settings: Settings) -> Run:
        run_id = new_id()
        with self._db.transaction():
            self._db.rows(_PRUNE, session, self._keep)
            self._db.rows(
                "INSERT INTO runs (id, session, created, settings, status, after_seq, against) "
                "VALUES (?1, ?2, ?3, ?4, ?5, ?6, (SELECT current_version FROM sessions WHERE id = ?2))",
                *(run_id, session, now(), settings.model_dump_json(exclude_unset=True), RunStatus.PAUSED),
                self._events.last_seq(session),
            )
            self.record(run_id, QUEUED)
            return self.get(run_id)

    def get(self, run_id: str) -> Run:
        return _run(self._row(run_id))

    def newest(self, session: str, limit: int) -> list[Run]:
        query = "SELECT * FROM runs WHERE session = ? ORDER BY rowid DESC LIMIT ?"
        return [_run(row) for row in self._db.rows(query, session, limit)]

    def pending(self, *statuses: RunStatus) -> list[Run]:
        """In the order of their turns."""
        rows = self._db.rows("SELECT * FROM runs WHERE pending ORDER BY turn, rowid")
        return [_run(row) for row in rows if row["status"] in statuses]

    def last_arrival(self, run_id: str, newest: int, *, afresh: bool) -> int:
        """The newest example at the run's first start, which is now if it has had none or starts `afresh`."""
        query = "UPDATE runs SET last_arrival = ? WHERE id = ? AND (? OR last_arrival IS NULL)"
        self._db.rows(query, newest, run_id, afresh)
        return int(self._row(run_id)["last_arrival"])

    def learners(self, session: str) -> dict[str, int]:
        """The pending run and those behind a version, each with the last example that it has read.

        Of a file, they are those of the jobs that read it.
        """
        rows = self._db.rows("SELECT run, last_arrival FROM readers WHERE session = ?", session)
        return {run: last or 0 for run, last in rows}

    def wanted(self, run_id: str) -> RunStatus | None:
        rows = self._db.rows("SELECT wanted FROM runs WHERE id = ? AND wanted NOT NULL", run_id)
        return RunStatus(rows[0][0]) if rows else None

    def want(self, run_id: str, status: RunStatus) -> None:
        """Note why a running run is being stopped, in case the server dies before it has."""
        self._set(run_id, {"wanted": status})

    def count_death(self, run_id: str, checkpoint: int) -> int:
        """How often in a row it has now died with that checkpoint."""
        row = self._row(run_id)
        deaths: int = 1 + row["deaths"] * (row["died_at"] == checkpoint)
        self._set(run_id, {"deaths": deaths, "died_at": checkpoint})
        return deaths

    def delete_reports(self, session: str) -> None:
        """Of the runs that have no version."""
        query = "UPDATE runs SET report = NULL WHERE session = ? AND id NOT IN (SELECT run FROM versions)"
        self._db.rows(query, session)

    def record(self, run_id: str, event: Event) -> bool:
        """Apply an event and publish it, unless the run is gone or cannot make that move.

        A run that goes on from a checkpoint makes some steps again. Nobody hears of them twice.
        """
        with self._db.transaction():
            rows = self._db.rows("SELECT * FROM runs WHERE id = ?", run_id)
            if not rows:
                return False
            row = rows[0]
            if isinstance(event, NoticeEvent):
                if row["status"] != RunStatus.RUNNING:
                    return False
            elif isinstance(event, StepEvent | EvalEvent):
                changes = _measured(event, row["progress"])
                if row["status"] != RunStatus.RUNNING or changes["told"] <= row["told"]:
                    return False
                if isinstance(event, StepEvent):
                    changes["tokens"] = row["tokens"] + event.tokens
                    event = event.model_copy(update={"progress": changes["progress"]})
                self._set(run_id, changes)
            elif event.status in MOVES.get(row["status"], ()):
                self._set(run_id, self._moved(event))
                afresh = isinstance(event, StatusEvent) and event.phase == Phase.PREPARING
                if afresh and row["told"] >= _STEP_TWO:  # it cannot use its checkpoint, so its steps are new
                    self._set(run_id, {"told": 0, "progress": 0, "tokens": 0})
            else:
                return False
            self._events.append(row["session"], run_id, event)
        return True

    def _moved(self, event: StatusEvent | DoneEvent) -> dict[str, object]:
        changes: dict[str, object] = {"status": event.status, "pending": event.status in MOVES}
        if event.status != RunStatus.RUNNING:
            changes |= {"wanted": None, "eta_s": None}
        if event.status == RunStatus.QUEUED:
            changes["turn"] = self._db.rows("SELECT max(turn) + 1 FROM runs WHERE pending")[0][0]
        if isinstance(event, StatusEvent):
            return changes | {"phase": event.phase}
        if event.report and event.report.against == "base":
            changes["against"] = 0
        return changes | {
            "phase": None,
            "ended": int(time.time()),
            "error": event.error,
            "report": event.report and event.report.model_dump_json(),
        }

    def _set(self, run_id: str, changes: Mapping[str, object]) -> None:
        assignments = ", ".join(f"{column} = ?" for column in changes)
        self._db.rows(f"UPDATE runs SET {assignments} WHERE id = ?", *changes.values(), run_id)

    def _row(self, run_id: str) -> sqlite3.Row:
        for row in self._db.rows("SELECT * FROM runs WHERE id = ?", run_id):
            return row
        raise NotFound("There is no such run.")


def _measured(event: StepEvent | EvalEvent, progress: float) -> dict[str, float]:
    """A step is followed by at most a validation and then the gate, so `told` rises with each."""
    if isinstance(event, EvalEvent):
        return {"told": 3 * event.step + 1 + bool(event.figures)}
    return {"told": 3 * event.step, "progress": max(progress, event.progress), "eta_s": event.eta_s}


def _run(row: sqlite3.Row) -> Run:
    parsed = {
        column: row[column] and json.loads(row[column]) for column in ("settings", "report", "displaced")
    }
    return Run.model_validate(dict(row) | parsed)
