"""How many steps a run makes, and what it leaves out when its time is short."""

from enum import StrEnum
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field

from keytune.training.clock import OutOfTime
from keytune.training.stream import Count

Seconds = Annotated[float, Field(ge=0, le=1e12)]

CHECKS = 0.4, 0.6, 0.8, 1.0
"""The shares of the first stage after which its held-out loss is measured."""
_WORDS = 11  # teaching new words costs about as much as this many passes over the general lines
_WORDS_IN_STEPS = 30


class Scope(StrEnum):
    """What the first stage learns. For any but all, it goes on from the last run's adapter."""

    ALL = "all"
    UNLEARNED = "unlearned"
    RECENT = "recent"
    """What has come since the last example that was learned."""


class Costs(BaseModel):
    """What each part of the job takes here, as measured before it trains. A part that it lacks takes 0."""

    model_config = ConfigDict(frozen=True)

    step: Annotated[Seconds, Field(gt=1e-9)]
    steer: Seconds = 0
    """A pass over the steering examples."""
    general: Seconds = 0
    """A pass over the general lines."""
    merge: Seconds = 0
    gate: Seconds = 0
    """Judging one file."""

    @property
    def verdict(self) -> float:
        """From a stage's last step to its judged file."""
        return 2 * self.general + self.merge + self.gate

    @property
    def words(self) -> float:
        return _WORDS * self.general or _WORDS_IN_STEPS * self.step


class Plan(BaseModel):
    model_config = ConfigDict(frozen=True)

    first_steps: Annotated[Count, Field(gt=0)]
    """Before the gate. With a time budget, the most."""
    second_steps: Count
    teaches_words: bool
    scope: Scope = Scope.ALL
    portion: Annotated[float, Field(gt=0, le=1)] = 1.0
    """Of the scope."""
    curtailed: bool = False
    """Time is too short for the held-out examples and the new words."""
    costs: Costs | None = None
    """Measured only where there is a time budget."""

    @property
    def continues(self) -> bool:
        return self.scope != Scope.ALL

    def reserve(self, stage: int, checks_made: int = 0) -> float:
        """The seconds that the job will need besides the steps of a stage."""
        if not (costs := self.costs):
            return 0.0
        seconds = costs.verdict + costs.words * self.teaches_words
        if stage == 1:
            seconds += (len(CHECKS) - checks_made + 3) * costs.steer  # three more choose the scale
            if self.second_steps:
                seconds += self.second_steps * costs.step + costs.verdict
        return seconds

    def affordable(self, seconds: float) -> int:
        """The first stage's steps, if the job has that long."""
        if not self.costs:
            return self.first_steps
        return min(self.first_steps, int((seconds - self.reserve(1)) / self.costs.step))

    def within(self, seconds: float, epoch: float) -> Self:
        """Second epochs go first, then all that follows the gate, then text. `epoch` is in steps."""
        if self.affordable(seconds) >= min(self.first_steps, epoch):
            return self
        cuts = {"first_steps": self.first_steps + self.second_steps, "second_steps": 0}
        short = self.model_copy(update=cuts | {"teaches_words": False, "curtailed": True})
        if (steps := short.affordable(seconds)) < 1:
            raise OutOfTime
        return short.model_copy(update={"portion": min(1, steps / epoch)})
