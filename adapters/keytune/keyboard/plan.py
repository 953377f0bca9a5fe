"""What the keyboard's run costs besides its steps, and what it leaves out when its time is short."""

from typing import Annotated, Self

from pydantic import Field

from keytune.training.clock import OutOfTime
from keytune.training.plan import Costs, Plan
from keytune.training.stored import Count, Seconds

SCALES_TRIED = 0.5, 0.75, 1.0


class KeyboardCosts(Costs):
    general: Seconds = 0
    """A pass over the general lines."""

    @property
    def verdict(self) -> float:
        return 2 * self.general + super().verdict


class KeyboardPlan(Plan):
    costs: KeyboardCosts | None = None
    portion: Annotated[float, Field(gt=0, le=1)] = 1.0
    """Of the scope."""
    filler: Count = 0
    """Examples from outside the scope that fill the time which it leaves."""
    curtailed: bool = False
    """Time is too short for the held-out examples and the new words."""

    @property
    def is_one_pass(self) -> bool:
        return self.portion < 1 or self.filler > 0

    def reserve(self, stage: int, validations_made: int = 0) -> float:
        seconds = super().reserve(stage, validations_made)
        if self.costs and stage == 1:
            seconds += len(SCALES_TRIED) * self.costs.validation
        return seconds

    def within(self, seconds: float, epoch_steps: float, *, keep_words: bool = False) -> Self:
        """Second epochs are cut first, then all that follows the gate, then text."""
        if self.affordable(seconds) >= min(self.first_steps, epoch_steps):
            return self
        cuts = {"first_steps": self.first_steps + self.second_steps, "second_steps": 0}
        short = self if keep_words else self.model_copy(update=cuts | {"curtailed": True})
        steps = short.affordable(seconds)
        if steps < 1:
            raise OutOfTime
        return short.model_copy(update={"portion": min(1, steps / epoch_steps)})
