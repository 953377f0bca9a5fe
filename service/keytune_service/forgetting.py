"""Forgetting phrases: the text that holds them, and everything that was made from that text."""

from collections.abc import Iterator, Sequence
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


class _Runs(NamedTuple):
    going: set[str]
    in_doubt: set[str]
    """They stay, though they have read text in which a phrase can no longer be sought."""


class Forgetting:
    """It deletes the examples as any deletion does, and then each version that can have learned a phrase."""

    def __init__(
        self, store: Store, worker: Worker, session: str, phrases: Sequence[str], *, purge: bool
    ) -> None:
        self._store = store
        self._worker = worker
        self._session = session
        self._phrases = phrases
        self._purge = purge
        self._screen = Screen(phrases, keep_secrets=True)

    def preview(self) -> Forgotten:
        holding: dict[int, str] = {}
        words = self._words_that_stay()
        staying = [*words.teach, *words.dictionary]
        for arrival, example in self._examples():
            if self._screen.reason(example):
                holding[arrival] = final_text(example)
            else:
                staying.append(final_text(example))
        near = near_spellings(self._phrases[0], staying)[:MAX_NEAR]
        with self._store.transaction():
            runs = self._runs(list(holding))
            return Forgotten(
                deleted=len(holding),
                total=self._store.sessions.example_count(self._session) - len(holding),
                versions_deleted=len(self._versions_of(runs.going)),
                versions_may_know=self._versions_of(runs.in_doubt) or None,
                run=None,
                base_may_know=self._base_may_know(),
                words_deleted=len(self._words_that_go()),
                stay_blocked=self._stay_blocked() or None,
                sample=[text[:_CHARACTERS_SHOWN] for text in list(holding.values())[-SAMPLE:]],
                near=near,
            )

    def carry_out(self) -> Forgotten:
        """Scrub afterwards."""
        store = self._store
        session = self._session
        with store.examples.screening(session):
            holding = [arrival for arrival, example in self._examples() if self._screen.reason(example)]
            with store.transaction():
                runs = self._runs(holding)
                has_changed = bool(runs.going or holding or self._words_that_go())
                for phrase in self._phrases:
                    store.phrases.add(session, phrase)
                versions = store.versions.delete_runs(session, runs.going)
                store.delete.forgotten(session, holding, self._screen)
                store.words.put(session, self._words_that_stay())
                stopped, rebuild = self._rebuild(versions) if has_changed else ([], None)
                answer = Forgotten(
                    deleted=len(holding),
                    total=store.sessions.example_count(session),
                    versions_deleted=len(versions),
                    versions_may_know=self._versions_of(runs.in_doubt) or None,
                    run=rebuild,
                    base_may_know=self._base_may_know() or None,
                    stay_blocked=self._stay_blocked() or None,
                )
        self._worker.clear_away(*stopped, *versions)
        return answer

    def _rebuild(self, deleted: list[str]) -> tuple[list[str], Run | None]:
        """End the pending run. Another is queued in its place, or if no tuned model is served any more."""
        store = self._store
        session = self._session
        store.runs.delete_reports(session)
        store.events.delete_all(session)
        stopped = self._worker.end(session)
        if store.versions.current(session) and not stopped:
            return [], None
        return stopped, self._worker.start_over(session, like=deleted[-1] if deleted else None)

    def _runs(self, holding: list[int]) -> _Runs:
        """Those in doubt go only once the phrase is known to be no typo, or if that is asked for."""
        store = self._store
        session = self._session
        learners = store.runs.learners(session)
        words = self._words_that_go()
        knowing = store.taught.runs_with(session, [*words, *self._stay_blocked(), *self._phrases])
        knowing |= {run for run, last in learners.items() if self._has_read(run, last, holding)}
        in_doubt = store.taught.unrecorded(session) | set(filter(store.lost.holds, learners))
        if holding or words or knowing or self._purge:
            return _Runs(knowing | in_doubt, set())
        return _Runs(set(), in_doubt)

    def _has_read(self, run: str, last_arrival: int, holding: list[int]) -> bool:
        """One of those examples, perhaps before it was stored anew, or a deleted one that was a phrase."""
        lost = self._store.lost
        return (
            (bool(holding) and holding[0] <= last_arrival)
            or not lost.restored(run).keys().isdisjoint(holding)
            or any(lost.had(self._session, run, phrase) for phrase in self._phrases)
        )

    def _versions_of(self, runs: set[str]) -> list[int]:
        return [each.version for each in self._store.versions.all(self._session) if each.run in runs]

    def _examples(self) -> Iterator[tuple[int, Example | Correction]]:
        examples = self._store.examples
        return examples.up_to(self._session, examples.last_arrival(self._session))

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
