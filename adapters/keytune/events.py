"""What a run tells its caller: the same values for the callback, `--json` and the websocket."""

from collections.abc import Callable
from enum import StrEnum
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from keytune.errors import Cancelled, KeytuneError


class RunStatus(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Phase(StrEnum):
    WAITING = "waiting"
    READING = "reading"
    PREPARING = "preparing"
    TRAINING = "training"
    MERGING = "merging"


class _Value(BaseModel):
    model_config = ConfigDict(frozen=True)


class Report(_Value):
    """What a finished run did. It holds none of the text."""

    examples: int = Field(description="Examples trained on.")
    skipped: int = Field(description="Examples left out: blank, or in a language that the model lacks.")
    tokens: int = Field(description="Tokens in the examples trained on.")
    steps: int = Field(description="Updates made.")
    first_loss: float = Field(description="Training loss at the first step, before any update.")
    last_loss: float = Field(description="Mean training loss over the last tenth of the steps.")
    tokens_per_s: float = Field(description="Target tokens a second, over all steps.")
    seconds: float = Field(description="The whole run, merging and writing included.")
    finetuning_count: int = Field(description="How often the written model has been tuned.")
    history_line: str = Field(description="The line added to the model's history.")
    keyboard_problems: list[str] = Field(description="Why FUTO Keyboard would fail on the written model.")
    settings: dict[str, int | float | str | list[str]] = Field(
        description="The options as they were resolved."
    )


class StatusEvent(_Value):
    """The run entered a phase."""

    type: Literal["status"] = "status"
    status: RunStatus = Field(description="Where the run stands.")
    phase: Phase = Field(description="What it is doing.")


class StepEvent(_Value):
    """An update was made."""

    type: Literal["step"] = "step"
    step: int = Field(description="Counted from 1.")
    steps: int = Field(description="How many the run will make.")
    progress: float = Field(description="From 0 to 1, never falling.")
    loss: float = Field(description="Nats a target token, before the update.")
    grad_norm: float = Field(description="The gradient's global norm, before clipping.")
    lr: float = Field(description="The learning rate used.")
    tokens: int = Field(description="Target tokens in this step; padding does not count.")
    step_ms: float = Field(description="The step's wall time.")
    tokens_per_s: float = Field(description="Target tokens a second in this step.")
    eta_s: float = Field(description="Seconds of training left, at the mean pace so far.")


class DoneEvent(_Value):
    """The last event of every run."""

    type: Literal["done"] = "done"
    status: RunStatus = Field(description="How the run ended.")
    report: Report | None = Field(None, description="Present when it succeeded.")
    error: str | None = Field(None, description="Otherwise, why it did not.")

    @classmethod
    def of_error(cls, error: BaseException) -> Self:
        if isinstance(error, Cancelled | KeyboardInterrupt):
            return cls(status=RunStatus.CANCELLED, error=str(Cancelled()))
        # Only our own messages are known to be free of a person's text.
        message = str(error) if isinstance(error, KeytuneError) else f"Unexpected {type(error).__name__}."
        return cls(status=RunStatus.FAILED, error=message)


Event = StatusEvent | StepEvent | DoneEvent
OnEvent = Callable[[Event], None]
