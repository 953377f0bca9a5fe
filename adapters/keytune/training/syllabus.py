"""Which examples each stage of a run trains on, and for how long."""

from bisect import bisect_left
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from keytune.data.corpus import Entry
from keytune.data.split import Split
from keytune.training.lessons import Lessons
from keytune.training.plan import Costs, Plan
from keytune.training.recipe import Recipe

_REVISION = 0.5  # examples that an earlier adapter has learned, for each that it has not


class Material(NamedTuple):
    entries: list[Entry]
    known: list[Entry]
    """All that the adapter will have been trained on by the end."""


class Syllabus:
    def __init__(self, recipe: Recipe, split: Split, lessons: Lessons, rng: np.random.Generator) -> None:
        self._recipe, self._older, self._lessons = recipe, split.train, lessons
        self._shuffled = [split.train[i] for i in rng.permutation(len(split.train))]
        newest = split.held_out * 2 + self._shuffled[: len(split.held_out)]
        self.second = Material(newest, split.train + split.held_out)
        """The held-out examples, among as many older ones."""

    def first(self, *, continues: bool, portion: float = 1.0) -> Material:
        """A portion is taken in the order of arrival, so that one number says where the next run goes on."""
        learned = [entry for entry in self._shuffled if continues and entry.learned]
        new = [entry for entry in self._older if not (continues and entry.learned)]
        if not new:
            return Material(self._older, self._older)
        if portion < 1:
            new.sort(key=lambda entry: entry.place)
            ends = list(accumulate(entry.tokens for entry in new))
            new = new[: bisect_left(ends, portion * ends[-1]) + 1]
        return Material(new + learned[: int(_REVISION * len(new))], new + learned)

    def plan(self, costs: Costs | None, seconds: float, *, continues: bool, words: bool) -> tuple[Plan, bool]:
        """The plan for that much time, and whether it is the whole recipe."""
        recipe, rows_in_epoch = self._recipe, self._lessons.rows_in_epoch
        rows, newest = rows_in_epoch(self.first(continues=continues).entries), self.second.entries
        first, second = recipe.stage_steps(rows, rows_in_epoch(newest) if newest else 0)
        plan = Plan(
            first_steps=first, second_steps=second, teaches_words=words, continues=continues, costs=costs
        )
        epoch = max(1, rows / (recipe.batch * recipe.accumulate))
        return plan.within(seconds, epoch), plan.affordable(seconds) == first
