"""Where a run stands between two steps. Only `fit.py` changes it."""

import statistics
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field, SerializeAsAny

from keytune.data.batch import Tokens
from keytune.events import Change, Metric, Stop
from keytune.ggml.formats import Floats
from keytune.training.plan import Plan
from keytune.training.stored import Count, Seconds, Stored
from keytune.training.stream import Cursor

WINDOW = 10
"""The steps in the running mean of the training loss."""
_Scale = Annotated[float, Field(ge=0, le=4)]


class Approval(Stored):
    """What the gate found of the first stage, and at which scale."""

    scale: _Scale
    figures: dict[Metric, Change]


class StageState(Stored):
    number: Literal[1, 2]
    max_steps: Count
    steps: Count
    """As many of them as time allows."""
    done: Count = 0
    validations: Annotated[int, Field(ge=0, le=10)] = 0
    cursor: Cursor
    scale: Annotated[float, Field(gt=0, le=4)] = 1
    """By which the parameters are multiplied while it lasts."""


class Plateau(Stored):
    """The lowest running mean so far, and the steps since."""

    lowest: float | None = None
    waited: Count = 0


class TrainState(Stored):
    plan: SerializeAsAny[Plan]
    pace: Seconds | None
    """As timed for the budget: of a step in tuning, and of a token in pretraining."""
    lr: Annotated[float, Field(ge=0, le=2)]
    scale: _Scale
    stage: StageState
    started: Annotated[AwareDatetime, Field(gt=datetime.fromtimestamp(0, UTC))]
    seconds: Seconds = 0
    step: Count = 0
    progress: Annotated[float, Field(ge=0, le=1)] = 0
    tokens: Annotated[int, Field(ge=0, lt=2**53)] = 0
    step_seconds: Seconds = 0
    cut_short: bool = False
    lowest_loss: float | None = None
    """In any validation."""
    worse_validations: Count = 0
    approval: Approval | None = None
    plateau: Plateau = Field(default_factory=Plateau)
    stopped: Stop | None = None

    # A checkpoint stores the rest as tensors.
    losses: list[float] = Field([], exclude=True)
    best: list[Floats] = Field([], exclude=True)
    """The parameters at the best validation, and in the second stage those that the gate approved."""
    samples: list[Tokens] = Field([], exclude=True)
    """The lines that the base wrote."""

    @property
    def mean_loss(self) -> float:
        return statistics.fmean(self.losses[-WINDOW:])

    @property
    def planned_steps(self) -> int:
        later = self.plan.second_steps if self.stage.number == 1 else 0
        return self.step + self.stage.steps - self.stage.done + later
