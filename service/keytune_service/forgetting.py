"""Forgetting phrases: the text that holds them, and everything that was made from that text."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from keytune import Correction, Example
from keytune.data.example import final_text
from keytune.data.privacy import Screen
from keytune.privacy.near_spellings import near_spellings
from keytune_service.store.store import Store
from keytune_service.store.words import without
from keytune_service.wire import Forgotten, Run, Words
from keytune_service.worker import Worker

SAMPLE = 10
MAX_NEAR = 20
_CHARACTERS_SHOWN = 300

_Holding = dict[str, list[int]]
"""For each session that is searched, the arrivals of the examples that hold a phrase."""


class _Runs(NamedTuple):
    going: set[str]
    in_doubt: set[str]
    """They stay, though they have read text in which a phrase can no longer be sought."""


class Forgetting:
    """It deletes the examples as any deletion does, and then each version that can have learned a phrase.

    A job reads the examples of its files. So forgetting in a job's session searches those too, and what goes
    from a file takes the versions of all its jobs with it.
    """

    def __init__(
        self, store: Store, worker: Worker, session: str, phrases: Sequence[str], *, purge: bool
    ) -> None:
        self._store = store
        self._worker = worker
        self._session = session
        self._phrases = phrases
        self._purge = purge
        self._screen = Screen(phrases, keep_secrets=True)
        self._searched = sorted(store.jobs.sources(session).all)  # so that all take their locks in one order

    def preview(self) -> Forgotten:
        holding: _Holding = {session: [] for session in self._searched}
        going = []
        words = self._words_that_stay()
        staying = [*words.teach, *words.dictionary]
        for session in self._searched:
            for arrival, example in self._examples(session):
                if self._screen.reason(example):
                    holding[session].append(arrival)
                    going.append(final_text(example))
                else:
                    staying.append(final_text(example))
        near = near_spellings(self._phrases[0], staying)[:MAX_NEAR]
        with self._store.transaction():
            runs = self._runs(holding)
            return Forgotten(
                deleted=len(going),
                total=self._total() - len(going),
                versions_deleted=len(self._versions_of(runs.going)),
                versions_may_know=self._versions_of(runs.in_doubt) or None,
                run=None,
                base_may_know=self._base_may_know(),
                words_deleted=len(self._words_that_go()),
                stay_blocked=self._stay_blocked() or None,
                sample=[text[:_CHARACTERS_SHOWN] for text in going[-SAMPLE:]],
                near=near,
            )

    def carry_out(self) -> Forgotten:
        """Scrub afterwards."""
        store = self._store
        session = self._session
        with ExitStack() as locks:
            holding: _Holding = {}
            for each in self._searched:
                locks.enter_context(store.examples.screening(each))
                holding[each] = [at for at, example in self._examples(each) if self._screen.reason(example)]
            with store.transaction():
                runs = self._runs(holding)
                outdated = self._outdated(runs.going, holding)
                deleted = {each: store.versions.delete_runs(each, runs.going) for each in outdated}
                for each, arrivals in holding.items():
                    for phrase in self._phrases:
                        store.phrases.add(each, phrase)
                    store.delete.forgotten(each, arrivals, self._screen)
                store.words.put(session, self._words_that_stay())
                rebuilt = {each: self._rebuild(each, deleted[each]) for each in outdated}
                stopped = [run for runs_ended, _ in rebuilt.values() for run in runs_ended]
                versions = [run for each in outdated for run in deleted[each]]
                answer = Forgotten(
                    deleted=sum(map(len, holding.values())),
                    total=self._total(),
                    versions_deleted=len(versions),
                    versions_may_know=self._versions_of(runs.in_doubt) or None,
                    run=rebuilt[session][1] if session in rebuilt else None,
                    base_may_know=self._base_may_know() or None,
                    stay_blocked=self._stay_blocked() or None,
                )
        self._worker.clear_away(*stopped, *versions)
        return answer

    def _outdated(self, going: set[str], holding: _Holding) -> list[str]:
        """The sessions to rebuild. A file has no model, and a job that has none is not asked for one."""
        store = self._store
        session = self._session
        outdated = self._sessions_of(going)
        is_ordinary = not (store.files.find(session) or store.jobs.find(session))
        if is_ordinary and (holding[session] or self._words_that_go()):
            outdated.add(session)
        return sorted(outdated)

    def _rebuild(self, session: str, deleted: list[str]) -> tuple[list[str], Run | None]:
        """End the pending run. Another is queued in its place, or if no tuned model is served any more."""
        store = self._store
        store.runs.delete_reports(session)
        store.events.delete_all(session)
        stopped = self._worker.end(session)
        if store.versions.current(session) and not stopped:
            return [], None
        job = store.jobs.find(session)
        like = job.run.id if job else deleted[-1] if deleted else None
        return stopped, self._worker.start_over(session, like=like)

    def _runs(self, holding: _Holding) -> _Runs:
        """Those in doubt go only once the phrase is known to be no typo, or if that is asked for."""
        store = self._store
        session = self._session
        words = self._words_that_go()
        knowing = store.taught.runs_with(session, [*words, *self._stay_blocked(), *self._phrases])
        in_doubt = store.taught.unrecorded(session)
        for each, arrivals in holding.items():
            learners = store.runs.learners(each)
            knowing |= {run for run, last in learners.items() if self._has_read(run, last, each, arrivals)}
            in_doubt |= set(filter(store.lost.holds, learners))
        if any(holding.values()) or words or knowing or self._purge:
            return _Runs(knowing | in_doubt, set())
        return _Runs(set(), in_doubt)

    def _has_read(self, run: str, last_arrival: int, session: str, holding: list[int]) -> bool:
        """One of those examples, perhaps before it was stored anew, or a deleted one that was a phrase."""
        lost = self._store.lost
        return (
            (bool(holding) and holding[0] <= last_arrival)
            or not lost.restored(run).keys().isdisjoint(holding)
            or any(lost.had(session, run, phrase) for phrase in self._phrases)
        )

    def _versions_of(self, runs: set[str]) -> list[int]:
        versions = (each for session in self._sessions_of(runs) for each in self._store.versions.all(session))
        return [each.version for each in versions if each.run in runs]

    def _sessions_of(self, runs: set[str]) -> set[str]:
        return {self._store.runs.get(run).session for run in runs}

    def _total(self) -> int:
        return sum(map(self._store.sessions.example_count, self._searched))

    def _examples(self, session: str) -> Iterator[tuple[int, Example | Correction]]:
        examples = self._store.examples
        return examples.up_to(session, examples.last_arrival(session))

    def _words_that_stay(self) -> Words:
        return without(self._store.words.get(self._session), self._screen)

    def _words_that_go(self) -> list[str]:
        words = self._store.words.get(self._session)
        return self._holding([*words.teach, *words.dictionary])

    def _stay_blocked(self) -> list[str]:
        return self._holding(self._store.words.get(self._session).block)

    def _holding(self, words: list[str]) -> list[str]:
        return [word for word in words if self._screen.reason(Example(word))]

    def _base_may_know(self) -> bool:
        return self._store.models.get(self._store.sessions.get(self._session).model).finetuning_count > 0
