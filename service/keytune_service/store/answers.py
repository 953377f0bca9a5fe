"""The sample answers of each run on chats.

They are text, so no report has them. A trigger deletes them with any example that their run can have read.
"""

from collections.abc import Sequence

from pydantic import TypeAdapter

from keytune import AnswerSample, Example
from keytune.data.privacy import Screen
from keytune_service.store.database import Database
from keytune_service.store.phrases import Phrases

_SAMPLES = TypeAdapter(list[AnswerSample])


class Answers:
    def __init__(self, db: Database, phrases: Phrases) -> None:
        self._db = db
        self._phrases = phrases

    def add(self, run: str, sources: Sequence[str], samples: list[AnswerSample]) -> None:
        """`sources` are the sessions that it read. A model may say a phrase that they have forgotten."""
        if not samples:
            return
        with self._db.transaction() as db:
            for source in sources:
                samples = _passing(samples, Screen(self._phrases.all(source), keep_secrets=True))
            db.execute("INSERT INTO answers VALUES (?, ?)", (run, _dumped(samples)))
            db.executemany("INSERT INTO answer_sources VALUES (?, ?)", ((run, each) for each in sources))

    def get(self, run: str) -> list[AnswerSample]:
        rows = self._db.rows("SELECT samples FROM answers WHERE run = ?", run)
        return _SAMPLES.validate_json(rows[0]["samples"]) if rows else []

    def forget(self, session: str, screen: Screen) -> None:
        """Those that hold a phrase, though no example does."""
        with self._db.transaction() as db:
            for (run,) in self._db.rows("SELECT run FROM answer_sources WHERE session = ?", session):
                kept = _passing(self.get(run), screen)
                db.execute("UPDATE answers SET samples = ? WHERE run = ?", (_dumped(kept), run))


def _passing(samples: list[AnswerSample], screen: Screen) -> list[AnswerSample]:
    def passes(sample: AnswerSample) -> bool:
        texts = sample.prompt, sample.wanted, sample.before, sample.after
        return not any(screen.reason(Example(text)) for text in texts if text)

    return list(filter(passes, samples))


def _dumped(samples: list[AnswerSample]) -> str:
    return _SAMPLES.dump_json(samples).decode()
