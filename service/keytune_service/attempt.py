"""One go at a run: its examples from the store to the library, and its events and its version back."""

import heapq
import json
import threading
from array import array
from collections import Counter
from collections.abc import Callable, Iterator
from operator import itemgetter
from pathlib import Path

import keytune
from keytune import (
    AnswerSample,
    Correction,
    DoneEvent,
    Event,
    Example,
    NoticeEvent,
    Report,
    Settings,
    StepEvent,
)
from keytune.corpus.attrition import require_most
from keytune.export.report import report_on
from keytune_service.errors import Conflict
from keytune_service.store.database import new_id
from keytune_service.store.digests import file_sha256, is_intact
from keytune_service.store.store import Store
from keytune_service.store.versions import Tuned
from keytune_service.store.words import digests_of
from keytune_service.wire import Run, Words

_ALL_DELETED = "Every example and word has been deleted, so there is nothing to learn."
_HOW_TO_KEEP = "If they are no secrets, send them again with ?keep_secrets=true"


def has_something_to_learn(store: Store, session_id: str) -> bool:
    session = store.sessions.get(session_id)
    has_examples = any(map(store.sessions.example_count, store.jobs.sources(session_id).train))
    return bool(has_examples or session.words_pending or session.holds_deleted)


def disk_needed(store: Store, session_id: str, settings: Settings) -> int:
    """For a run's version. Settings that could only fail are refused here."""
    if not has_something_to_learn(store, session_id):
        raise Conflict("There are no examples to train on. Post some first.")
    base = store.served(session_id, 0).checked().path
    if not store.sessions.get(session_id).holds_deleted:
        store.served(session_id, None).checked()
    return version_size(store, base, settings)


def version_size(store: Store, base: Path, settings: Settings) -> int:
    home = store.home
    name = new_id()
    with keytune.Trainer(
        model=base, output=home.model(name), adapter=home.adapter(name), settings=_limited(store, settings)
    ) as trial:
        return trial.disk_needed


def _limited(store: Store, settings: Settings) -> Settings:
    most = store.limits.max_run_memory
    return settings.model_copy(
        update={"max_memory": most if settings.max_memory is None else min(most, settings.max_memory)}
    )


class Attempt:
    """It goes on from the run's checkpoint, if there is one. Setting `stop` makes it raise `Cancelled`."""

    def __init__(self, store: Store, run: Run, stop: threading.Event, after_step: Callable[[], None]) -> None:
        self._store = store
        self._run = run
        self._stop = stop
        self._after_step = after_step
        self._arrivals = array("q")
        with store.transaction():
            # Neither of these two can change while a run is pending.
            self._base = store.sessions.get(run.session).model
            current = store.versions.current(run.session)
            self._followed = None if current and store.lost.holds(current.run) else current
            """A version that holds deleted text is no rival, and nothing to build on."""
            self._restored = store.lost.restored(self._followed.run) if self._followed else {}
            self._words = store.words.get(run.session)
            self._sources = store.jobs.sources(run.session)
            self._withheld: dict[int, str] = {}
            for source in self._sources.all:
                self._withheld |= store.withheld.kinds(source)
            follows = self._followed.run if self._followed else None
            store.taught.record(run.session, run.id, self._words.teach, follows=follows)
            afresh = store.lost.clear(run.id)
            newest = max(map(store.examples.last_arrival, self._sources.all))
            self._last_arrival = store.runs.last_arrival(run.id, newest, afresh=afresh)

    def make(self) -> None:
        home = self._store.home
        run = self._run
        current = self._followed
        if not (self._last_arrival or current or self._words.teach or self._words.block):
            report = report_on(None, reason=_ALL_DELETED, against="base", seconds=0)
            self._on_event(DoneEvent.of_report(report))
            return
        self._tell_of_withheld()
        base = self._store.served(run.session, 0).checked().path
        if current:
            self._store.served(run.session, None).checked()
        learned = current.learned if current else ()
        with keytune.Trainer(
            model=base,
            follows=home.model(current.run) if current else None,
            follows_adapter=self._adapter_to_follow(),
            output=home.model(run.id),
            adapter=home.adapter(run.id),
            checkpoint=home.checkpoint(run.id),
            force=True,  # the files are this run's alone
            settings=_limited(self._store, run.settings),
            on_event=self._on_event,
            cancel=self._stop,
            keep_secrets=True,  # the store has screened them, as each request asked
            teach=self._words.teach,
            block=self._words.block,
            dictionary=self._words.dictionary,
            valid=(example for _, example in self._examples(self._sources.valid)),
        ) as self._trainer:
            for arrival, example in self._examples(self._sources.train):
                self._arrivals.append(arrival)
                self._trainer.add_example(example, learned=self._restored.get(arrival, arrival) in learned)
            self._trainer.train()

    def _examples(self, sessions: list[str]) -> Iterator[tuple[int, Example | Correction]]:
        """Each with its arrival, and in that order."""
        stored = (self._store.examples.up_to(session, self._last_arrival) for session in sessions)
        return (each for each in heapq.merge(*stored, key=itemgetter(0)) if each[0] not in self._withheld)

    def _count_stored(self) -> int:
        return sum(self._store.examples.count_up_to(each, self._last_arrival) for each in self._sources.all)

    def _tell_of_withheld(self) -> None:
        if not self._withheld:
            return
        count = len(self._withheld)
        require_most(Counter(self._withheld.values()), self._count_stored() - count, _HOW_TO_KEEP)
        note = f"Left out {count:,} of the stored examples, which seem to hold a secret. {_HOW_TO_KEEP}."
        self._on_event(NoticeEvent(message=note))

    def _adapter_to_follow(self) -> Path | None:
        """One that is damaged is not built on."""
        current = self._followed
        if not current:
            return None
        adapter = self._store.home.adapter(current.run)
        return adapter if is_intact(adapter, current.adapter_sha256) else None

    def _on_event(self, event: Event) -> None:
        if not isinstance(event, DoneEvent):
            self._store.runs.record(self._run.id, event)
            if isinstance(event, StepEvent):
                self._after_step()
        elif event.report:  # what an error means is for the worker to say
            self._conclude(event, event.report)

    def _conclude(self, done: DoneEvent, report: Report) -> None:
        """The checkpoint outlives this, so a death on the way loses nothing."""
        store = self._store
        run = self._run
        tuned = self._tuned(*report.learned, report.unlearned) if report.learned else None
        with store.transaction():
            answers = self._answers(report)  # first, since a rejected run keeps no record of what it has lost
            # The run may have been ended, or its session deleted.
            is_recorded = store.runs.record(run.id, done)
            if is_recorded:
                store.answers.add(run.id, self._sources.all, answers)
            surplus = [run.id]
            if is_recorded and tuned:
                surplus = store.versions.add(run.session, tuned, *self._new_words())
            elif is_recorded and not self._followed and store.sessions.get(run.session).holds_deleted:
                store.versions.serve_base(run.session)
        store.home.remove(*surplus)

    def _new_words(self) -> tuple[list[str], dict[str, str]]:
        """Those taught and those passed over. None are kept if any text was deleted during the run."""
        remaining = self._count_stored() - len(self._withheld)
        has_lost_words = not set(self._words.teach) <= set(self._store.words.get(self._run.session).teach)
        if remaining < len(self._arrivals) or has_lost_words:
            return [], {}
        return self._trainer.new_words, self._trainer.passed_over

    def _answers(self, report: Report) -> list[AnswerSample]:
        """Only a run that was judged has any. None are kept if text was deleted during it."""
        return self._trainer.answers if report.held_out and not self._store.lost.holds(self._run.id) else []

    def _tuned(self, start: int, stop: int, gaps: list[tuple[int, int]]) -> Tuned:
        model = self._store.home.model(self._run.id)
        adapter = self._store.home.adapter(self._run.id)
        record = keytune.inspect(model).run
        word_lists = record.word_lists if record else ""
        words = self._words if word_lists else Words()
        return Tuned(
            run=self._run.id,
            base=self._base,
            model_sha256=file_sha256(model),
            adapter_sha256=file_sha256(adapter),
            bytes=model.stat().st_size + adapter.stat().st_size,
            first_arrival=self._arrivals[start] if stop else 0,
            last_arrival=self._arrivals[stop - 1] if stop else 0,
            unlearned=json.dumps([(self._arrivals[first], self._arrivals[end]) for first, end in gaps]),
            word_lists=word_lists,
            listed=digests_of(self._run.session, words, self._trainer.still_offered),
        )
