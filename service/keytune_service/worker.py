"""The thread that trains: one run at a time, in the order they were asked for."""

import threading
from typing import Self

import keytune
from keytune import DoneEvent, Event, KeytuneError, Phase, RunStatus, Settings, StatusEvent
from keytune.events import OnEvent
from keytune_service.errors import Conflict
from keytune_service.log import log_unexpected
from keytune_service.store.database import new_id
from keytune_service.store.models import file_sha256
from keytune_service.store.runs import Run
from keytune_service.store.store import Store
from keytune_service.store.versions import Version

_INTERRUPTED = DoneEvent(status=RunStatus.FAILED, error="The server stopped during the run. Start it again.")
_CANCELLED = DoneEvent.of_error(keytune.Cancelled())
_RETRY_SECONDS = 1.0


class Worker:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._thread = threading.Thread(target=self._work, name="keytune-worker")
        self._wake, self._stopping = threading.Event(), threading.Event()
        self._current: tuple[str, threading.Event] | None = None  # a run's id, and the flag that cancels it

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._store.transaction():
            self._stopping.set()
            if current := self._current:
                current[1].set()
        self._wake.set()
        self._thread.join()

    def submit(self, session_id: str, settings: Settings) -> Run:
        """Queue a run, or give the one that is pending. What could only fail is refused here."""
        store = self._store
        with store.transaction():
            if pending := self._pending_run(session_id):
                return pending
            if not store.sessions.example_count(session_id):
                raise Conflict("There are no examples to train on. Post some first.")
        # Making a trainer checks the settings against the model. It reads files, so the store is not held.
        with self._trainer(session_id, new_id(), settings), store.transaction():
            return self._pending_run(session_id) or self._queue(session_id, settings)

    def start_over(self, session_id: str, like: str | None) -> Run | None:
        """End the pending run now, so that it cannot publish, and queue a judged one `like` an earlier."""
        store = self._store
        with store.transaction():
            if pending := self._pending_run(session_id):
                self.cancel(pending.id)
                store.runs.record(pending.id, _CANCELLED)
            if not store.sessions.example_count(session_id):
                return None
            settings = store.runs.get(like).settings if like else Settings()
            return self._queue(session_id, settings.model_copy(update={"gate": True}))

    def cancel(self, run_id: str) -> None:
        """A queued run ends now, a running one before its next batch. An ended one stays as it is."""
        with self._store.transaction():
            if (current := self._current) and current[0] == run_id:
                current[1].set()
            else:
                self._store.runs.record(run_id, _CANCELLED)

    def _queue(self, session_id: str, settings: Settings) -> Run:
        run = self._store.runs.create(session_id, settings)
        self._wake.set()
        return run

    def _pending_run(self, session_id: str) -> Run | None:
        run_id = self._store.sessions.get(session_id).active_run
        return self._store.runs.get(run_id) if run_id else None

    def _work(self) -> None:
        while not self._stopping.is_set():
            self._wake.clear()
            try:
                if claimed := self._claim():
                    self._execute(*claimed)
                elif not self._stopping.is_set():
                    self._wake.wait()
            except Exception as error:  # the store itself failed; the worker must outlive that
                log_unexpected("recording a run", error)
                self._stopping.wait(_RETRY_SECONDS)

    def _claim(self) -> tuple[Run, threading.Event] | None:
        runs = self._store.runs
        with self._store.transaction():
            self._current = None
            for orphan in runs.pending(RunStatus.RUNNING):  # nothing else runs them
                runs.record(orphan.id, _INTERRUPTED)
            if self._stopping.is_set() or not (queued := runs.pending(RunStatus.QUEUED)):
                return None
            run, flag = queued[0], threading.Event()
            runs.record(run.id, StatusEvent(status=RunStatus.RUNNING, phase=Phase.READING))
            self._current = run.id, flag
            return run, flag

    def _execute(self, run: Run, cancel: threading.Event) -> None:
        store, kept = self._store, False

        def on_event(event: Event) -> None:
            if not isinstance(event, DoneEvent):  # that one waits until the model can be downloaded
                store.runs.record(run.id, event)

        try:
            current, last_arrival = (
                store.versions.current(run.session),
                store.examples.last_arrival(run.session),
            )
            learned_up_to = current.last_arrival if current else 0
            with self._trainer(run.session, run.id, run.settings, current, on_event, cancel) as trainer:
                for arrival, example in store.examples.up_to(run.session, last_arrival):
                    trainer.add_example(example, learned=arrival <= learned_up_to)
                report = trainer.train()
            if report.accepted:
                kept = self._publish(run, report, last_arrival)
            else:
                store.runs.record(run.id, DoneEvent.of_report(report))
        except Exception as error:
            if not isinstance(error, KeytuneError):
                log_unexpected("training", error)
            store.runs.record(run.id, _INTERRUPTED if self._stopping.is_set() else DoneEvent.of_error(error))
        finally:
            if not kept:
                store.home.remove(run.id)

    def _publish(self, run: Run, report: keytune.Report, last_arrival: int) -> bool:
        """False if the run was ended or its session deleted meanwhile."""
        store = self._store
        model, adapter = store.home.model(run.id), store.home.adapter(run.id)
        size = model.stat().st_size + adapter.stat().st_size
        base = store.sessions.get(run.session).model  # it cannot change during a run
        version = Version(run.id, base, file_sha256(model), file_sha256(adapter), size, last_arrival)
        with store.transaction():
            if alive := store.runs.record(run.id, DoneEvent.of_report(report)):
                store.versions.add(run.session, version)
        return alive

    def _trainer(
        self,
        session_id: str,
        run_id: str,
        settings: Settings,
        current: Version | None = None,
        on_event: OnEvent | None = None,
        cancel: threading.Event | None = None,
    ) -> keytune.Trainer:
        """From the base, so that rounding never piles up, but judged against the current version."""
        home = self._store.home
        return keytune.Trainer(
            model=home.model(self._store.sessions.get(session_id).model),
            follows=home.model(current.run) if current else None,
            output=home.model(run_id),
            adapter=home.adapter(run_id),
            settings=settings,
            on_event=on_event,
            cancel=cancel,
            keep_secrets=True,  # the store has screened them, as each request asked
        )
