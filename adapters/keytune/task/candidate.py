"""What a stage ends with: a model that may be published, its file, and the verdict on it."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import datetime
from typing import Generic, TypeVar

from keytune.engine.adapter import Adapter
from keytune.events import Phase, StatusEvent
from keytune.export.model_draft import ModelDraft, merge
from keytune.task.job import Job
from keytune.training.scores import Figures


@dataclass(frozen=True)
class Candidate:
    """The model base + scale * adapter."""

    adapter: Adapter
    scale: float


AnyCandidate = TypeVar("AnyCandidate", bound=Candidate, covariant=True)


@dataclass(frozen=True)
class Verdict(Generic[AnyCandidate]):
    reason: str
    figures: Figures = field(default_factory=dict)
    kept: AnyCandidate | None = None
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
