"""How many steps a run makes, and how much time it must keep for the rest of its work."""

from enum import StrEnum
from typing import Annotated

from pydantic import Field

from keytune.training.stored import Count, Seconds, Stored

VALIDATE_AT = 0.4, 0.6, 0.8, 1.0
"""The shares of tuning's first stage after which it is validated."""


class Scope(StrEnum):
    """What the first stage learns. For any but all, it goes on from the last run's adapter."""

    ALL = "all"
    UNLEARNED = "unlearned"
    RECENT = "recent"
    """What has come since the last example that was learned."""


class Costs(Stored, extra="allow"):
    """What each part of the job takes here, as measured before it trains. A part that it lacks takes 0."""

    step: Annotated[Seconds, Field(gt=1e-9)]
    validation: Seconds = 0
    """A pass over the validation examples."""
    merge: Seconds = 0
    gate: Seconds = 0
    """Judging one file."""

    @property
    def verdict(self) -> float:
        """From a stage's last step to its judged file."""
        return self.merge + self.gate


class Plan(Stored, extra="allow"):
    """A task may add to it. A checkpoint keeps those fields too, and `Saved.plan` gives them back."""

    first_steps: Annotated[Count, Field(gt=0)]
    """Before the gate. With a time budget, the most."""
    second_steps: Count = 0
    scope: Scope = Scope.ALL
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
        seconds = costs.verdict
        if stage == 1:
            seconds += (len(VALIDATE_AT) - validations_made) * costs.validation
            if self.second_steps:
                seconds += self.second_steps * costs.step + costs.verdict
        return seconds

    def steps_to_fill(self, seconds: float) -> float:
        """Those of a first stage that makes the job take so long. 0 if there is no budget."""
        return (seconds - self.reserve(1)) / self.costs.step if self.costs else 0

    def affordable(self, seconds: float) -> int:
        """The first stage's steps, if the job has that long."""
        if not self.costs:
            return self.first_steps
        return min(self.first_steps, int(self.steps_to_fill(seconds)))
