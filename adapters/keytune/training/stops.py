"""Ending a run before its last step, on the training loss."""

import statistics
from collections.abc import Sequence

from pydantic import BaseModel

from keytune.events import Stop
from keytune.training.recipe import Recipe
from keytune.training.stream import Count

WINDOW = 10
_LEAST_GAIN = 1e-4  # relative


def running_mean(losses: Sequence[float]) -> float:
    return statistics.fmean(losses[-WINDOW:])


class Watch(BaseModel):
    """The lowest running mean so far, and the steps since."""

    lowest: float | None = None
    waited: Count = 0

    def after(self, losses: Sequence[float], recipe: Recipe) -> Stop | None:
        """Call it once a step. A mean of fewer losses than the window could be one easy batch."""
        if len(losses) < WINDOW:
            return None
        mean, self.waited = running_mean(losses), self.waited + 1
        if self.lowest is None or mean < self.lowest * (1 - _LEAST_GAIN):
            self.lowest, self.waited = mean, 0
        if recipe.target_loss is not None and mean <= recipe.target_loss:
            return "target_loss"
        return "plateau" if recipe.patience is not None and self.waited > recipe.patience else None
