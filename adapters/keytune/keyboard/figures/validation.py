"""The validation loss, and the merge scale that follows from it."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from keytune.data.entry import Entry
from keytune.data.split import MIN_TO_JUDGE, Split
from keytune.events import EvalEvent, Metric
from keytune.keyboard.figures.evaluator import Evaluator
from keytune.keyboard.figures.gate import GENERAL_LIMIT
from keytune.keyboard.plan import SCALES_TRIED
from keytune.training.scores import mean
from keytune.training.setup import Setup

_BUDGET = 0.77
"""The share of the limit on general loss that a scale may cost. The second stage adds a little."""
_LAST_BUDGET = 0.95  # and after that. Rounding adds a little too
_GAIN_GIVEN_UP = 0.06  # of the best gain in loss, for a larger scale
_NEAR_LIMIT = 0.05
_FAR_LIMIT = 0.08
_NEAR = 1.3  # the base's loss on a person's text, as a multiple of that on its own lines
_FAR = 1.6
_LANGUAGE_TOP3 = 0.04  # what the base reaches on any text in its language, however much slang it has
_SAMPLE = 200  # examples
_MIN_SCALE = 0.25


class Validator:
    """It leaves the network's adapter as it found it."""

    def __init__(self, setup: Setup, base: Evaluator, split: Split, general: Sequence[Entry]) -> None:
        self._setup = setup
        self._own = split.validation
        self._general = general
        self._base_loss, seconds = setup.clock.timed(base.loss, split.validation or split.train)
        self.seconds = seconds if split.validation else 0
        self._base_general, self.general_seconds = setup.clock.timed(base.loss, general)
        self.general_limit, self._allowed = self._limits(base, split)

    def validate(self, step: int) -> EvalEvent:
        loss = self._loss(self._own, self._setup.recipe.scale)
        return EvalEvent(step=step, loss=loss, loss_before=self._base_loss)

    def best_scale(self) -> float:
        """The largest that is nearly the best, by a parabola. Ranks improve for longer than the loss."""
        losses = [self._loss(self._own, scale) for scale in SCALES_TRIED]
        scales = np.linspace(_MIN_SCALE, 1, 76)
        fitted = np.polyval(np.polyfit(SCALES_TRIED, losses, 2), scales)
        lowest = max(fitted.min(), 0)  # through losses near zero, the parabola dips below it
        return float(scales[fitted <= lowest + _GAIN_GIVEN_UP * max(0, self._base_loss - lowest)].max())

    def harmless_scale(self, scale: float, *, is_last: bool) -> float:
        """That scale, or a lower one that keeps the general loss within its budget."""
        budget = self._allowed * (_LAST_BUDGET if is_last else _BUDGET)
        for _ in range(4):
            rise = self._loss(self._general, scale) / self._base_general - 1
            if rise <= budget:
                break
            scale *= 0.99 * math.sqrt(budget / rise)  # the rise grows about as the square
        return round(scale, 3)

    def _limits(self, base: Evaluator, split: Split) -> tuple[float, float]:
        """By how much the general loss may rise at the gate, and by how much for the scale's sake.

        Someone who writes far from the base's text has more to gain, and seldom types what is given up.
        But noise or another language harms real text more than the base's own lines show.
        """
        limit = self._setup.recipe.max_general_loss
        if limit:
            return limit, limit
        scores = base.scores(split.train[-_SAMPLE:])
        distance = mean(scores[Metric.LOSS]) / self._base_general
        is_proved = split.test or sum(entry.learned for entry in split.train) >= MIN_TO_JUDGE
        if is_proved and Metric.TOP3 in scores and mean(scores[Metric.TOP3]) >= _LANGUAGE_TOP3:
            limit = round(float(np.interp(distance, (_NEAR, _FAR), (_NEAR_LIMIT, _FAR_LIMIT))), 3)
            return limit, limit
        return GENERAL_LIMIT, GENERAL_LIMIT * min(1, _NEAR / distance)

    @cached_property
    def _evaluator(self) -> Evaluator:
        return Evaluator(self._setup.network, self._setup.model.tokenizer, self._setup.clock.tick)

    def _loss(self, entries: Sequence[Entry], scale: float) -> float:
        network = self._setup.network
        adapter = network.adapter()
        network.write(adapter, scale)
        try:
            return self._evaluator.loss(entries)
        finally:
            network.write(adapter)
