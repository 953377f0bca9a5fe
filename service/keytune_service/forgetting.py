"""Forgetting phrases: the text that holds them, and everything that was made from that text."""

from collections.abc import Iterator, Sequence

from keytune import Correction, Example
from keytune.data.example import final_text
from keytune.data.near_spellings import near_spellings
from keytune.data.privacy import Screen
from keytune_service.store.store import Store
from keytune_service.store.words import without
from keytune_service.wire import Forgotten, Words
from keytune_service.worker import Worker

SAMPLE = 10
MAX_NEAR = 20
_CHARACTERS_SHOWN = 300


class Forgetting:
    """With `spare`, the versions stay if none of them can have learned a phrase."""

    def __init__(
        self, store: Store, worker: Worker, session: str, phrases: Sequence[str], spare: bool
    ) -> None:
        self._store = store
        self._worker = worker
        self._session = session
        self._phrases = phrases
        self._spare = spare
        self._screen = Screen(phrases, keep_secrets=True)

    def preview(self) -> Forgotten:
        holding: list[str] = []
        staying = [word for _, words in self._words_that_stay() for word in words]
        for _, example in self._examples():
            texts = holding if self._screen.reason(example) else staying
            texts.append(final_text(example))
        near = near_spellings(self._phrases[0], staying)[:MAX_NEAR]
        with self._store.transaction():
            versions = self._store.versions.all(self._session) if self._takes_versions(len(holding)) else []
            return Forgotten(
                deleted=len(holding),
                total=self._store.sessions.example_count(self._session) - len(holding),
                versions_deleted=len(versions),
                run=None,
                base_may_know=self._base_may_know(),
                words_deleted=self._words_that_go(),
                sample=[text[:_CHARACTERS_SHOWN] for text in holding[-SAMPLE:]],
                near=near,
            )

    def carry_out(self) -> Forgotten:
        """Scrub afterwards."""
        store = self._store
        session = self._session
        versions: list[str] = []
        stopped: list[str] = []
        rebuild = None
        with store.examples.screening(session):
            holding = [arrival for arrival, example in self._examples() if self._screen.reason(example)]
            with store.transaction():
                takes_versions = self._takes_versions(len(holding))
                for phrase in self._phrases:
                    store.phrases.add(session, phrase)
                store.examples.forget(session, holding, self._screen)
                store.words.put(session, self._words_that_stay())
                if takes_versions:
                    versions = store.versions.delete_all(session)
                    store.runs.delete_reports(session)
                    store.events.delete_all(session)
                    stopped = self._worker.end(session)
                    rebuild = self._worker.start_over(session, like=versions[-1] if versions else None)
                answer = Forgotten(
                    deleted=len(holding),
                    total=store.sessions.example_count(session),
                    versions_deleted=len(versions),
                    run=rebuild,
                    base_may_know=self._base_may_know() or None,
                )
        self._worker.clear_away(*stopped, *versions)
        return answer

    def _examples(self) -> Iterator[tuple[int, Example | Correction]]:
        examples = self._store.examples
        return examples.up_to(self._session, examples.last_arrival(self._session))

    def _words_that_stay(self) -> Words:
        return without(self._store.words.get(self._session), self._screen)

    def _words_that_go(self) -> int:
        return _count(self._store.words.get(self._session)) - _count(self._words_that_stay())

    def _takes_versions(self, matches: int) -> bool:
        """With no match, a version can have learned the phrase only from text that was deleted since."""
        may_be_known = matches or self._words_that_go() or self._store.sessions.knows_deleted(self._session)
        return bool(may_be_known) or not self._spare

    def _base_may_know(self) -> bool:
        return self._store.models.get(self._store.sessions.get(self._session).model).finetuning_count > 0


def _count(words: Words) -> int:
    return sum(len(some) for _, some in words)
