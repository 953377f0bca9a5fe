"""Forgetting phrases: the text that holds them, and everything that was made from that text."""

from collections.abc import Sequence
from dataclasses import dataclass

from keytune.data.example import final_text
from keytune.data.near_spellings import near_spellings
from keytune.data.privacy import Screen
from keytune_service.store.store import Store
from keytune_service.store.words import without
from keytune_service.wire import Forgotten, Run
from keytune_service.worker import Worker

SAMPLE = 10
MAX_NEAR = 20
_CHARACTERS_SHOWN = 300


@dataclass(frozen=True)
class _Found:
    holding: dict[int, str]
    """The examples that hold a phrase, by arrival."""
    others: list[str]


class Forgetting:
    def __init__(self, store: Store, worker: Worker, session: str, phrases: Sequence[str]) -> None:
        self._store = store
        self._worker = worker
        self._session = session
        self._phrases = phrases
        self._screen = Screen(phrases, keep_secrets=True)

    def preview(self) -> Forgotten:
        found = self._find()
        with self._store.transaction():
            versions = self._store.versions.all(self._session) if self._may_be_known(found) else []
            total = self._store.sessions.example_count(self._session) - len(found.holding)
            words = self._listed_words()
        return self._answer(found, total, words, len(versions), None)

    def carry_out(self) -> Forgotten:
        """Scrub afterwards."""
        store = self._store
        session = self._session
        versions: list[str] = []
        stopped: list[str] = []
        rebuild = None
        with store.examples.screening(session):
            found = self._find()
            if self._may_be_known(found):
                store.events.delete_all(session)  # apart, since a full disk has no room for it all at once
            with store.transaction():
                words = self._listed_words()
                may_be_known = self._may_be_known(found)
                for phrase in self._phrases:
                    store.phrases.add(session, phrase)
                store.examples.forget(session, found.holding, self._screen)
                store.words.put(session, store.words.get(session))
                if may_be_known:
                    versions = store.versions.delete_all(session)
                    store.runs.delete_reports(session)
                    store.events.delete_all(session)
                    stopped = self._worker.end(session)
                    rebuild = self._worker.start_over(session, like=versions[-1] if versions else None)
                total = store.sessions.example_count(session)
        self._worker.clear_away(*stopped, *versions)
        return self._answer(found, total, words, len(versions), rebuild)

    def _find(self) -> _Found:
        examples = self._store.examples
        found = _Found({}, [])
        for arrival, example in examples.up_to(self._session, examples.last_arrival(self._session)):
            if self._screen.reason(example):
                found.holding[arrival] = final_text(example)
            else:
                found.others.append(final_text(example))
        for _, words in without(self._store.words.get(self._session), self._screen):
            found.others.extend(words)
        return found

    def _listed_words(self) -> int:
        """Of the three lists, that hold a phrase."""
        words = self._store.words.get(self._session)
        return sum(len(some) for _, some in words) - sum(
            len(some) for _, some in without(words, self._screen)
        )

    def _may_be_known(self, found: _Found) -> bool:
        """With no match, a version can have learned the phrase only from text that was deleted since."""
        return bool(
            found.holding or self._listed_words() or self._store.sessions.knows_deleted(self._session)
        )

    def _answer(self, found: _Found, total: int, words: int, versions: int, run: Run | None) -> Forgotten:
        base = self._store.models.get(self._store.sessions.get(self._session).model)
        return Forgotten(
            deleted=len(found.holding),
            total=total,
            versions_deleted=versions,
            run=run,
            words_deleted=words,
            sample=[text[:_CHARACTERS_SHOWN] for text in list(found.holding.values())[-SAMPLE:]],
            near=near_spellings(self._phrases[0], found.others)[:MAX_NEAR],
            base_may_know=base.finetuning_count > 0,
        )
