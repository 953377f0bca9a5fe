"""Which examples each stage of a run trains on, and for how long."""

import math
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from keytune.data.entry import Entry
from keytune.data.split import Split
from keytune.keyboard.plan import KeyboardCosts, KeyboardPlan
from keytune.keyboard.rows.dataset import TuningDataset
from keytune.task.previous import PreviousRun
from keytune.training.plan import Scope
from keytune.training.recipe import Recipe

_OLDER = 4  # in the second stage, for each held-out example. With fewer, more common words get replaced
_MIN_RECENT = 50  # examples


class WordFitting(Enum):
    """Whether a run fits single words."""

    NEVER = auto()
    IF_THERE_IS_TIME = auto()
    ALWAYS = auto()


class Selection(NamedTuple):
    entries: list[Entry]
    known: list[Entry]
    """All that the adapter will have been trained on by the end."""


class StagePlanner:
    def __init__(
        self,
        split: Split,
        dataset: TuningDataset,
        recipe: Recipe,
        rng: np.random.Generator,
        *,
        words: WordFitting,
    ) -> None:
        self._recipe = recipe
        self._words = words
        self._older = split.train
        self._dataset = dataset
        self._shuffled = [split.train[i] for i in rng.permutation(len(split.train))]
        newest = split.held_out * 2 + self._shuffled[: _OLDER * len(split.held_out)]
        self.second = Selection(newest, split.train + split.held_out)
        """The held-out examples twice, among older ones."""

    def first(self, scope: Scope, portion: float = 1.0) -> Selection:
        """The new examples, among as many that the last adapter has learned, so that it keeps them.

        A portion is the last to have arrived, which tells the most about what will be typed next.
        """
        learned = [entry for entry in self._shuffled if entry.learned and scope != Scope.ALL]
        new = self._new(scope)
        if not new:
            return Selection(self._older, self._older)
        if portion < 1:
            wanted = portion * (len(new) + min(len(learned), len(new)))
            new.sort(key=lambda entry: -entry.place)
            del new[math.ceil(max(wanted / 2, wanted - len(learned))) :]
        return Selection(new + learned[: len(new)], new + learned)

    def plan(self, costs: KeyboardCosts | None, seconds: float, previous: PreviousRun) -> KeyboardPlan:
        """A fresh adapter measures better, if there is time for it and no run waits to be finished."""
        plan, epoch = self._unhurried(Scope.ALL, costs)
        fits = plan.affordable(seconds) == plan.first_steps
        # With hardly any left to learn, going on could not beat the last model.
        can_gain = not self._recipe.gate or len(self._new(Scope.UNLEARNED)) >= _MIN_RECENT
        is_unfinished = previous.resume_point.cut_short and can_gain
        if previous.parameters and (previous.imported or is_unfinished or not fits):
            plan, epoch = self._unhurried(Scope.UNLEARNED, costs)
            # A part of the old text alone would pull the adapter away from how the person writes now.
            if plan.within(seconds, epoch).portion < 1 and len(self._new(Scope.RECENT)) >= _MIN_RECENT:
                plan, epoch = self._unhurried(Scope.RECENT, costs)
        return plan.within(seconds, epoch, keep_words=self._words == WordFitting.ALWAYS)

    def _unhurried(self, scope: Scope, costs: KeyboardCosts | None) -> tuple[KeyboardPlan, float]:
        """The plan with time to spare, and the steps in an epoch of it."""
        rows = self._dataset.rows_in_epoch(self.first(scope).entries)
        later_rows = self._dataset.rows_in_epoch(self.second.entries) if self.second.entries else 0
        first, second = self._recipe.stage_steps(rows, later_rows)
        words = self._words != WordFitting.NEVER
        plan = KeyboardPlan(
            first_steps=first, second_steps=second, teaches_words=words, scope=scope, costs=costs
        )
        return plan, max(1, rows / self._recipe.step_rows)

    def _new(self, scope: Scope) -> list[Entry]:
        if scope == Scope.RECENT:
            last = max((entry.place for entry in self._older if entry.learned), default=-1)
            return [entry for entry in self._older if entry.place > last]
        return [entry for entry in self._older if scope == Scope.ALL or not entry.learned]
