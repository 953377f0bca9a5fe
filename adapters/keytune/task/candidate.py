"""What a stage ends with: a model that may be published, its file, and the verdict on it."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import datetime

from keytune.engine.adapter import Adapter
from keytune.events import Phase, StatusEvent
from keytune.export.model_draft import ModelDraft, merge
from keytune.keyboard.words.choice import WordChoice
from keytune.task.job import Job
from keytune.training.scores import Figures


@dataclass(frozen=True)
class Candidate:
    stage: int
    adapter: Adapter
    scale: float
    best_scale: float
    """For the person's text, before general text had its say."""
    new_words: WordChoice | None = None
    """None if teaching them was no part of it."""
    still_offered: Sequence[str] = ()
    """Blocked words that the last search found."""


@dataclass(frozen=True)
class Verdict:
    reason: str
    figures: Figures = field(default_factory=dict)
    kept: Candidate | None = None
    """None if the run is rejected."""
    out_of_time: bool = False


class Drafts:
    """The candidates' merged files. Only one at a time is on disk."""

    def __init__(self, job: Job, started: datetime) -> None:
        self._job = job
        self._started = started
        self._files = ExitStack()
        self._last: ModelDraft | None = None

    def of(self, candidate: Candidate) -> ModelDraft:
        job = self._job
        last = self._last
        if not (last and last.adapter is candidate.adapter and last.scale == candidate.scale):
            self.close()
            job.emit(StatusEvent.of(Phase.MERGING))
            size = len(job.corpus.entries), job.corpus.tokens
            lineage = job.previous.lineage.after(self._started, *size, job.clock.seconds)
            merging = merge(job.output, candidate.adapter, candidate.scale, lineage, job.clock.tick)
            last = self._last = self._files.enter_context(merging)
        return last

    def close(self) -> None:
        self._last = None
        self._files.close()
