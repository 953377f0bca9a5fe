"""The queue, and the thread that trains one run of it at a time."""

import gc
import os
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

from keytune import (
    Cancelled,
    DoneEvent,
    KeytuneError,
    MemoryShortage,
    NoticeEvent,
    Phase,
    RunStatus,
    Settings,
    StatusEvent,
    WriteError,
)
from keytune.heap import return_freed_memory
from keytune_service.attempt import Attempt, disk_needed, has_something_to_learn, version_size
from keytune_service.errors import Conflict, NotFound
from keytune_service.log import log_unexpected
from keytune_service.store.jobs import Order, StoredJob
from keytune_service.store.runs import MOVES, QUEUED
from keytune_service.store.store import Store
from keytune_service.wire import Run

MAX_DEATHS = 5
_STOPPED: dict[RunStatus, StatusEvent | DoneEvent] = {
    RunStatus.QUEUED: QUEUED,
    RunStatus.PAUSED: StatusEvent(status=RunStatus.PAUSED, phase=Phase.WAITING),
    RunStatus.CANCELLED: DoneEvent.of_error(Cancelled()),
}
_GIVEN_UP = DoneEvent(
    status=RunStatus.FAILED,
    error=f"The server died {MAX_DEATHS} times at the same point of this run, perhaps for lack of memory.",
)
_RETRY_SECONDS = 1.0
_LANDING_SECONDS = 5.0
_NICENESS = 4  # requests go first, yet a busy program leaves a run over a quarter of its core


@dataclass
class _Turn:
    run: Run
    first_step: float | None = None
    """The turn counts from then, or a run that is slow to prepare would make one step a turn."""
    stop: threading.Event = field(default_factory=threading.Event)
    over: threading.Event = field(default_factory=threading.Event)


class Worker:
    """Its state changes only inside a transaction of the store, whose lock thus guards it too."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._thread = threading.Thread(target=self._work, name="keytune-worker")
        self._wake = threading.Event()
        self._stopping = threading.Event()
        self._turn: _Turn | None = None

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._thread.join()

    def stop(self) -> None:
        """The running run goes back to the queue, and would even if the server were killed from now on."""
        with suppress(WriteError), self._store.transaction():
            self._stopping.set()
            self._wake.set()
            self._give_way()

    def submit(self, session_id: str, settings: Settings) -> Run:
        """Queue a run, or give the one that is pending."""
        pending = self._pending_run(session_id)
        if pending:
            return pending
        size = disk_needed(self._store, session_id, settings)  # it reads files, so the store is not held
        with self._store.transaction():
            pending = self._pending_run(session_id)
            if pending:
                return pending
            self._store.quota.admit_run(session_id, size)
            return self._queue(session_id, settings)

    def submit_job(self, base: str, order: Order, settings: Settings) -> StoredJob:
        """Make a job's session and queue its run, or neither."""
        store = self._store
        size = version_size(store, store.served_base(base).checked().path, settings)
        with store.transaction():
            session_id = store.jobs.create(base, order)
            store.quota.admit_run(session_id, size)
            self._queue(session_id, settings)
            return store.jobs.get(session_id)

    def start_over(self, session_id: str, like: str | None) -> Run | None:
        """Queue a judged run `like` an earlier one. The pending run must have been ended."""
        store = self._store
        if not has_something_to_learn(store, session_id):
            return None
        settings = store.runs.get(like).settings if like else Settings()
        return self._queue(session_id, settings.model_copy(update={"gate": True}))

    def end(self, session_id: str) -> list[str]:
        """Cancel the pending run at once, so that it cannot publish. Give its id, for `clear_away`."""
        with self._store.transaction():
            pending = self._pending_run(session_id)
            if not pending:
                return []
            self._store.runs.record(pending.id, _STOPPED[RunStatus.CANCELLED])
            turn = self._turn_of(pending.id)
            if turn:
                turn.stop.set()
            return [pending.id]

    def restart_if_outdated(self, session_id: str) -> None:
        """A pending run that has read text which is now deleted starts again without it."""
        with self._store.transaction():
            turn = self._turn
            readers = self._store.runs.learners(session_id)
            if turn and turn.run.id in readers and self._store.lost.holds(turn.run.id):
                self._give_way()
            self._store.drop_outdated_checkpoint(session_id)

    def clear_away(self, *file_ids: str) -> None:
        """Remove files, once the run that may be writing them has stopped. Not inside a transaction."""
        turn = self._turn
        if turn and turn.run.id in file_ids:
            turn.over.wait(_LANDING_SECONDS)
        self._store.home.remove(*file_ids)

    def move(self, run_id: str, status: RunStatus) -> Run:
        """Cancel, pause or resume a run. A running one gets there before its next batch."""
        runs = self._store.runs
        with self._store.transaction():
            run = runs.get(run_id)
            turn = self._turn_of(run_id)
            wanted = runs.wanted(run_id)
            if run.status not in MOVES or wanted == RunStatus.CANCELLED:
                if status != RunStatus.CANCELLED:
                    raise Conflict("The run has ended.")
            elif not turn or run.status != RunStatus.RUNNING:
                if (run.status, status) == (RunStatus.PAUSED, RunStatus.QUEUED):
                    self._store.quota.admit_to_queue()
                runs.record(run_id, _STOPPED[status])
                self._wake.set()
            elif wanted or status != RunStatus.QUEUED:
                runs.want(run_id, status)
                turn.stop.set()
        if turn and turn.stop.is_set():
            turn.over.wait(_LANDING_SECONDS)
        run = runs.get(run_id)
        if run.status == RunStatus.CANCELLED:
            self._store.home.remove(run_id)
        return run

    def _queue(self, session_id: str, settings: Settings) -> Run:
        run = self._store.runs.create(session_id, settings)
        self._wake.set()
        return run

    def _pending_run(self, session_id: str) -> Run | None:
        with self._store.transaction():
            run_id = self._store.sessions.get(session_id).active_run
            return self._store.runs.get(run_id) if run_id else None

    def _turn_of(self, run_id: str) -> _Turn | None:
        return self._turn if self._turn and self._turn.run.id == run_id else None

    def _give_way(self) -> None:
        turn = self._turn
        if turn:
            turn.stop.set()
            if not self._store.runs.wanted(turn.run.id):
                self._store.runs.want(turn.run.id, RunStatus.QUEUED)

    def _work(self) -> None:
        if sys.platform in ("linux", "android"):  # elsewhere a thread has no priority of its own
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), _NICENESS)
        while not self._stopping.is_set():
            self._wake.clear()
            try:
                turn = self._claim()
                if turn:
                    self._take(turn)
                elif not self._stopping.is_set():
                    self._wake.wait()
            except Exception as error:  # the store itself failed; the worker must outlive that
                if not isinstance(error, WriteError):
                    log_unexpected("recording a run", error)
                self._stopping.wait(_RETRY_SECONDS)

    def _claim(self) -> _Turn | None:
        runs = self._store.runs
        for orphan in runs.pending(RunStatus.RUNNING):  # nothing else runs them
            self._settle(orphan.id, None)
        self._store.home.hold_reserve()
        with self._store.transaction():
            self._turn = None
            if not self._stopping.is_set() and (queued := runs.pending(RunStatus.QUEUED)):
                runs.record(queued[0].id, StatusEvent(status=RunStatus.RUNNING, phase=Phase.READING))
                self._turn = _Turn(queued[0])
            return self._turn

    def _take(self, turn: _Turn) -> None:
        try:
            Attempt(self._store, turn.run, turn.stop, lambda: self._after_step(turn)).make()
        except MemoryShortage as shortage:
            self._settle(turn.run.id, self._after_shortage(turn.run.id, shortage))
        except Exception as error:
            if not isinstance(error, KeytuneError):
                log_unexpected("training", error)
            self._settle(turn.run.id, QUEUED if isinstance(error, Cancelled) else DoneEvent.of_error(error))
        finally:
            self._turn = None
            turn.over.set()
        gc.collect()
        return_freed_memory()

    def _after_shortage(self, run_id: str, shortage: MemoryShortage) -> StatusEvent | DoneEvent:
        """A run that has steps to lose is paused, since failing would delete its checkpoint."""
        if not self._store.home.checkpoint(run_id).exists():
            return DoneEvent.of_error(shortage)
        self._store.runs.record(run_id, NoticeEvent(message=str(shortage)))
        return _STOPPED[RunStatus.PAUSED]

    def _after_step(self, turn: _Turn) -> None:
        turn.first_step = turn.first_step or time.monotonic()
        if time.monotonic() - turn.first_step > self._store.limits.turn_s:
            with self._store.transaction():
                if self._store.runs.pending(RunStatus.QUEUED):
                    self._give_way()

    def _settle(self, run_id: str, outcome: StatusEvent | DoneEvent | None) -> None:
        """Say what has become of a run that stopped without a report. No outcome: the server died."""
        runs = self._store.runs
        home = self._store.home
        if isinstance(outcome, DoneEvent):
            home.checkpoint(run_id).unlink(missing_ok=True)  # which makes room on a full disk
        while True:
            try:
                with self._store.transaction():
                    runs.record(run_id, self._fate(run_id, outcome))
                    run = runs.get(run_id)
                    if run.status not in (*MOVES, RunStatus.SUCCEEDED):
                        home.remove(run_id)
                    self._store.drop_outdated_checkpoint(run.session)
                return None
            except NotFound:
                return home.remove(run_id)
            except WriteError:
                if self._stopping.wait(_RETRY_SECONDS):
                    raise

    def _fate(self, run_id: str, outcome: StatusEvent | DoneEvent | None) -> StatusEvent | DoneEvent:
        runs = self._store.runs
        checkpoint = self._store.home.checkpoint(run_id)
        if isinstance(outcome, DoneEvent):
            return outcome
        wanted = runs.wanted(run_id)
        if wanted:
            return _STOPPED[wanted]
        if outcome:
            return outcome
        saved = checkpoint.stat().st_mtime_ns if checkpoint.exists() else 0
        return _GIVEN_UP if runs.count_death(run_id, saved) >= MAX_DEATHS else QUEUED
