"""What a task gives the run: its defaults, its memory, its rows, its figures and its verdict."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

from keytune.corpus.corpus import Corpus
from keytune.data.batch import Tokens
from keytune.data.entry import Entry
from keytune.events import AnswerSample, Report
from keytune.ggml.device import Device
from keytune.task.candidate import Candidate, Drafts, Verdict
from keytune.task.job import Job
from keytune.training.checkpoint import Saved
from keytune.training.fit import Stage
from keytune.training.memory import MemoryEstimate
from keytune.training.plan import Plan
from keytune.training.recipe import Recipe
from keytune.training.setup import Setup
from keytune.training.state import TrainState

_Candidate = TypeVar("_Candidate", bound=Candidate)

Release = Literal["0.1.0", "0.1.1"]


@dataclass(frozen=True)
class Outcome:
    """All that a task has to say of a run, for it to be published."""

    verdict: Verdict[Candidate]
    learned: Sequence[Entry] = ()
    """The examples that the kept model has been through."""
    learned_more: bool = False
    """Whether it has also learned text that is in no example."""
    word_lists: str = ""
    """For the model's record: the fingerprint of the lists that were applied."""
    listed: tuple[str, ...] = ()
    """For the resume point: a digest of each of their words."""
    cut_short: bool = False
    notes: Sequence[str] = ()
    settings: Mapping[str, float] = field(default_factory=dict)
    """The options that the task has resolved."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """Other fields of the report."""
    answers: Sequence[AnswerSample] = ()

    @classmethod
    def rejected(cls, reason: str) -> "Outcome":
        return cls(Verdict(reason))


class Course(ABC, Generic[_Candidate]):
    """A prepared run: what to train on, and how to judge it."""

    setup: Setup
    plan: Plan
    first: Stage
    samples: Sequence[Tokens] = ()
    """Lines that the base wrote, which a checkpoint keeps."""
    pace: float | None = None
    """The seconds of a step, if a resumed run needs them to prepare alike."""

    @abstractmethod
    def judge(self, state: TrainState, first: Verdict[_Candidate] | None = None) -> Verdict[_Candidate]:
        """Write the model as a stage has left it, and judge that file. `first` is the earlier verdict."""

    def second(self, verdict: Verdict[_Candidate]) -> Stage | None:
        """A stage that follows the verdict on the first, such as one to learn the held-out examples."""
        return None

    @abstractmethod
    def outcome(self, verdict: Verdict[_Candidate]) -> Outcome:
        """Of the last verdict."""


Prepare = Callable[[Job, Device, Drafts, Saved | None], Course[Any] | Outcome]


class Task(ABC):
    """Making one checks the options against the model."""

    recipe: Recipe
    """Its defaults under the options that were given, before the examples are known."""
    memory: MemoryEstimate

    @property
    def facts(self) -> dict[str, object]:
        """What the weights depend on, besides the base, the recipe, the examples and the run before."""
        return {}

    def recipe_in(self, release: Release) -> dict[str, object]:
        """Where that release's defaults made another recipe of the same options."""
        return {}

    @abstractmethod
    def take_examples(self, corpus: Corpus, valid: Corpus) -> Recipe:
        """Cut both into the task's windows, and size the recipe to them."""

    def cause_to_start_again(self, job: Job) -> str | None:
        """Why the last model can be neither built on nor judged against, if it cannot."""
        return None

    def require_work(self, job: Job) -> None:
        """Refuse a job that asks for nothing."""
        job.corpus.require_examples("train on")

    @abstractmethod
    def prepare(self, job: Job, device: Device, drafts: Drafts, saved: Saved | None) -> Course[Any] | Outcome:
        """The outcome at once, if there is nothing to train. From a checkpoint, it must prepare alike."""

    def fallback(self, job: Job, rejected: Report) -> Prepare | None:
        """What to do in place of `prepare`, once a run has been rejected."""
        return None
