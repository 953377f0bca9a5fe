"""How many steps a run makes, and what it leaves out when its time is short."""

from enum import StrEnum
from typing import Annotated, Self

from pydantic import Field

from keytune.training.clock import OutOfTime
from keytune.training.stored import Count, Seconds, Stored

VALIDATE_AT = 0.4, 0.6, 0.8, 1.0
"""The shares of tuning's first stage after which it is validated."""
SCALES_TRIED = 0.5, 0.75, 1.0
_WORDS_IN_PASSES = 60  # teaching new words costs about this many passes over the general lines
_WORDS_IN_STEPS = 160


class Scope(StrEnum):
    """What the first stage learns. For any but all, it goes on from the last run's adapter."""

    ALL = "all"
    UNLEARNED = "unlearned"
    RECENT = "recent"
    """What has come since the last example that was learned."""


class Costs(Stored):
    """What each part of the job takes here, as measured before it trains. A part that it lacks takes 0."""

    step: Annotated[Seconds, Field(gt=1e-9)]
    validation: Seconds = 0
    """A pass over the validation examples."""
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
        return _WORDS_IN_PASSES * self.general or _WORDS_IN_STEPS * self.step


class Plan(Stored):
    first_steps: Annotated[Count, Field(gt=0)]
    """Before the gate. With a time budget, the most."""
    second_steps: Count = 0
    teaches_words: bool = False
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

    def reserve(self, stage: int, validations_made: int = 0) -> float:
        """The seconds that the job will need besides the steps of a stage."""
        costs = self.costs
        if not costs:
            return 0.0
        seconds = costs.verdict + (costs.words if self.teaches_words else 0)
        if stage == 1:
            seconds += (len(VALIDATE_AT) - validations_made + len(SCALES_TRIED)) * costs.validation
            if self.second_steps:
                seconds += self.second_steps * costs.step + costs.verdict
        return seconds

    def affordable(self, seconds: float) -> int:
        """The first stage's steps, if the job has that long."""
        if not self.costs:
            return self.first_steps
        return min(self.first_steps, int((seconds - self.reserve(1)) / self.costs.step))

    def within(self, seconds: float, epoch_steps: float, *, keep_words: bool = False) -> Self:
        """Second epochs are cut first, then all that follows the gate, then text."""
        if self.affordable(seconds) >= min(self.first_steps, epoch_steps):
            return self
        cuts = {"first_steps": self.first_steps + self.second_steps, "second_steps": 0}
        short = self.model_copy(update=cuts | {"teaches_words": keep_words, "curtailed": True})
        steps = short.affordable(seconds)
        if steps < 1:
            raise OutOfTime
        return short.model_copy(update={"portion": min(1, steps / epoch_steps)})
