"""What a run tells its caller: the same values for the callback, `--json` and the websocket."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from keytune.errors import Cancelled, KeytuneError


class RunStatus(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    PAUSED = "paused"
    SUCCEEDED = "succeeded"
    REJECTED = "rejected"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Phase(StrEnum):
    WAITING = "waiting"
    READING = "reading"
    PREPARING = "preparing"
    RESUMING = "resuming"
    TRAINING = "training"
    MERGING = "merging"
    JUDGING = "judging"


class Metric(StrEnum):
    """In the order in which they are shown: first what a person feels."""

    EXACT = "exact_match"
    CHRF = "chrf"
    VALID_JSON = "valid_json"
    PREFERRED = "preferred"
    BAR_KEYSTROKES_SAVED = "bar_keystrokes_saved"
    KEYSTROKES_SAVED = "keystrokes_saved"
    NO_MODEL_KEYSTROKES_SAVED = "no_model_keystrokes_saved"
    AUTOCORRECT = "autocorrect"
    REPLACED = "replaced"
    TOP3 = "top3"
    TOP1 = "top1"
    LOSS = "loss"
    DICTIONARY_KEYSTROKES_SAVED = "dictionary_keystrokes_saved"
    DICTIONARY_AUTOCORRECT = "dictionary_autocorrect"
    GENERAL_AUTOCORRECT = "general_autocorrect"
    GENERAL_REPLACED = "general_replaced"
    GENERAL_KEPT = "general_kept"
    GENERAL_LOSS = "general_loss"


Stop = Literal["target_loss", "plateau"]


class _Value(BaseModel):
    model_config = ConfigDict(frozen=True)


class Change(_Value):
    """One figure of two models on the same text."""

    before: float = Field(description="Of the model to be replaced; for a general figure, of the base.")
    after: float = Field(description="Of the new model's file, as it was when it was judged.")
    low: float = Field(description="Where the 95 % interval of after - before starts.")
    high: float = Field(description="Where it ends.")

    @property
    def relative(self) -> float:
        return (self.after - self.before) / self.before if self.before else 0.0


class Report(_Value):
    """What a finished run did. It holds none of the text."""

    accepted: bool = Field(description="Whether the model was written.")
    reason: str = Field(description="Why, or why not.")
    held_out: int = Field(description="Examples that it was judged on, and had not seen by then.")
    figures: dict[Metric, Change] = Field(description="Each figure that could be measured.")
    trial_figures: bool = Field(
        False,
        description="Whether the figures on the held-out examples are a trial model's. The written one then "
        "learned those examples too, so only the general figures are its own.",
    )
    against: Literal["base", "previous"] | None = Field(
        None, description="The model to be replaced, which is a figure's `before`. Null in older reports."
    )
    words_only: bool = Field(
        False,
        description="Whether it only applied new lists of words to the last adapter. The general figures "
        "are then against the model to be replaced too.",
    )
    examples: int = Field(description="Examples used.")
    examples_learned: int | None = Field(
        None, description="How many of them the written model has been through."
    )
    skipped: int = Field(description="Examples that are blank, or in a language that the model lacks.")
    left_out: dict[str, int] = Field(
        description="Examples with a secret, or with a forgotten or blocked phrase, by kind."
    )
    languages: dict[str, int] = Field(
        {}, description="Examples by the code of their language, those skipped without a `locale` included."
    )
    new_words: int = Field(description="Words of the person's own that were taught on purpose.")
    tokens: int = Field(description="Tokens in the examples used.")
    steps: int = Field(description="Updates made.")
    first_loss: float | None = Field(description="Training loss at the first step, before any update.")
    last_loss: float | None = Field(description="Mean training loss over the last tenth of the steps.")
    tokens_per_s: float | None = Field(description="Target tokens a second, over all steps.")
    seconds: float = Field(description="The whole job, reading and judging included, pauses not.")
    finetuning_count: int = Field(description="How often the model now in use has been tuned.")
    history_line: str | None = Field(description="The line added to the written model's history.")
    kernels: str = Field(
        "portable",
        description="The build of keytune's operations that ran. portable is several times slower.",
    )
    device: str = Field("CPU", description="What made the steps. After a GPU's failure, both devices.")
    keyboard_problems: list[str] = Field(description="Why FUTO Keyboard would fail on the written model.")
    settings: dict[str, bool | int | float | str | list[str]] = Field(
        description="The options as they were resolved."
    )
    continued: bool = Field(False, description="Whether it went on from the last run's adapter.")
    cut_short: bool = Field(False, description="Whether its time budget left some training undone.")
    stopped: Stop | None = Field(
        None, description="What ended the training early: `target_loss` or `plateau`."
    )
    notes: list[str] = Field([], description="What else its owner should know of the run or the model.")
    learned: tuple[int, int] | None = Field(
        None,
        description="The examples that the written model has been through: from, and up to. They are "
        "counted from 0, in the order they came.",
    )
    unlearned: list[tuple[int, int]] = Field(
        [], description="Any stretches inside `learned` that it has not been through, counted alike."
    )


class AnswerSample(_Value):
    """One held-out prompt, with two models' answers. It is the person's text, so no report has it."""

    place: int = Field(description="How many examples were given before it.")
    prompt: str = Field(description="The last message before the answer.")
    wanted: str
    before: str | None = Field(description="Null if there was no model to compare with.")
    after: str
    matches: bool = Field(description="Whether `after` is the wanted answer, ignoring case and spacing.")


class StatusEvent(_Value):
    """The run entered a phase, or got further in a long one."""

    type: Literal["status"] = "status"
    status: RunStatus = Field(description="Where the run stands.")
    phase: Phase = Field(description="What it is doing.")
    share: float | None = Field(None, description="Roughly how much of the phase is done. Null at its start.")

    @classmethod
    def of(cls, phase: Phase, share: float | None = None) -> Self:
        return cls(status=RunStatus.RUNNING, phase=phase, share=share)


class StepEvent(_Value):
    """An update was made."""

    type: Literal["step"] = "step"
    step: int = Field(description="Counted from 1.")
    steps: int = Field(description="The most that the run will make; with a time budget, a forecast.")
    progress: float = Field(description="From 0 to 1, never falling.")
    loss: float = Field(description="Nats a target token, or in DPO a pair, before the update.")
    mean_loss: float | None = Field(None, description="Its mean over the last ten steps.")
    l1_loss: float = Field(0, description="The L1 penalty, which is no part of `loss`.")
    l2_loss: float = Field(0, description="The L2 penalty, likewise.")
    grad_norm: float = Field(description="The global norm of the gradient of all three, before clipping.")
    lr: float = Field(description="The learning rate used.")
    tokens: int = Field(description="Target tokens in this step; padding does not count.")
    step_ms: float = Field(description="The step's wall time, with any rest for `cpu_share`.")
    tokens_per_s: float = Field(description="Target tokens a second in this step.")
    eta_s: float = Field(description="Seconds of training left, at the mean pace so far.")


class EvalEvent(_Value):
    """Held-out text was measured: by a validation during training, or once by the gate."""

    type: Literal["eval"] = "eval"
    step: int = Field(description="The updates made so far.")
    loss: float | None = Field(description="Nats a token on held-out examples, if there are any.")
    loss_before: float | None = Field(description="The base's on them; at the gate, the current model's.")
    figures: dict[Metric, Change] = Field(
        {}, description="At the gate, all its figures. In pretraining, each time, from the run's start."
    )

    @classmethod
    def of_figures(cls, step: int, figures: dict[Metric, Change]) -> Self:
        loss = figures.get(Metric.LOSS)
        if not loss:
            return cls(step=step, loss=None, loss_before=None, figures=figures)
        return cls(step=step, loss=loss.after, loss_before=loss.before, figures=figures)


class NoticeEvent(_Value):
    """The CPU stands in for a GPU, the run starts again, memory is short, or stored examples are withheld."""

    type: Literal["notice"] = "notice"
    message: str = Field(description="What happened. The report's `notes` repeat the first two.")


class DoneEvent(_Value):
    """The last event of every run."""

    type: Literal["done"] = "done"
    status: RunStatus = Field(description="How the run ended.")
    report: Report | None = Field(None, description="Present when it succeeded or was rejected.")
    error: str | None = Field(None, description="Why it failed or was cancelled.")

    @classmethod
    def of_report(cls, report: Report) -> Self:
        return cls(status=RunStatus.SUCCEEDED if report.accepted else RunStatus.REJECTED, report=report)

    @classmethod
    def of_error(cls, error: BaseException) -> Self:
        if isinstance(error, Cancelled | KeyboardInterrupt):
            return cls(status=RunStatus.CANCELLED, error=str(Cancelled()))
        # Only our own messages are known to be free of a person's text.
        message = str(error) if isinstance(error, KeytuneError) else f"Unexpected {type(error).__name__}."
        return cls(status=RunStatus.FAILED, error=message)


Event = StatusEvent | StepEvent | EvalEvent | NoticeEvent | DoneEvent
OnEvent = Callable[[Event], None]
OnShare = Callable[[float], None]
"""Hears how much of some work is done."""


def ignore(event: object) -> None:
    """For a job that nobody listens to."""


def part_of(on_share: OnShare, start: float, end: float) -> OnShare:
    """For a piece of the work, which takes it from one share to the other."""
    return lambda share: on_share(start + (end - start) * share)


@contextmanager
def failure_reported(on_event: OnEvent | None) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        if on_event:
            on_event(DoneEvent.of_error(error))
        raise
