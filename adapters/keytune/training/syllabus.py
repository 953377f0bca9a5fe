"""Which examples each stage of a run trains on, and for how long."""

import math
from typing import NamedTuple

import numpy as np

from keytune.data.corpus import Entry
from keytune.data.split import Split
from keytune.engine.adapter import Earlier
from keytune.training.lessons import Lessons
from keytune.training.plan import Costs, Plan, Scope
from keytune.training.recipe import Recipe

_LEAST_RECENT = 50  # examples
_REVISION = 1  # examples that an earlier adapter has learned, for each that it has not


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

    def first(self, scope: Scope, portion: float = 1.0) -> Material:
        """A portion is the last to have arrived, which tells the most about what will be typed next."""
        if scope == Scope.ALL:
            learned, new = [], list(self._older)
        else:
            learned = [entry for entry in self._shuffled if entry.learned]
            new = self._recent() if scope == Scope.RECENT else [e for e in self._older if not e.learned]
        if not new:
            return Material(self._older, self._older)
        if portion < 1:
            wanted = portion * (len(new) + min(len(learned), _REVISION * len(new)))
            new.sort(key=lambda entry: -entry.place)
            del new[math.ceil(max(wanted / (1 + _REVISION), wanted - len(learned))) :]
        return Material(new + learned[: int(_REVISION * len(new))], new + learned)

    def span(self, known: list[Entry]) -> range:
        """The newest places among which nothing is left to learn, but for held-out examples."""
        places = {entry.place for entry in known}
        stop = 1 + max(places)
        left = (entry.place for entry in self._older if entry.place not in places)
        return range(1 + max((place for place in left if place < stop), default=-1), stop)

    def plan(self, costs: Costs | None, seconds: float, earlier: Earlier | None, *, words: bool) -> Plan:
        """Afresh measures better, if there is time for it and no earlier run waits to be finished."""
        whole, epoch = self._whole(Scope.ALL, costs, words)
        if earlier and (earlier.cut_short or whole.affordable(seconds) < whole.first_steps):
            whole, epoch = self._whole(Scope.UNLEARNED, costs, words)
            # A part of the old text alone would pull the adapter away from how the person writes now.
            if whole.within(seconds, epoch).portion < 1 and len(self._recent()) >= _LEAST_RECENT:
                whole, epoch = self._whole(Scope.RECENT, costs, words)
        return whole.within(seconds, epoch)

    def _whole(self, scope: Scope, costs: Costs | None, words: bool) -> tuple[Plan, float]:
        """The plan with time to spare, and the steps in an epoch of it."""
        recipe, rows_in_epoch = self._recipe, self._lessons.rows_in_epoch
        rows, newest = rows_in_epoch(self.first(scope).entries), self.second.entries
        first, second = recipe.stage_steps(rows, rows_in_epoch(newest) if newest else 0)
        plan = Plan(first_steps=first, second_steps=second, teaches_words=words, scope=scope, costs=costs)
        return plan, max(1, rows / (recipe.batch * recipe.accumulate))

    def _recent(self) -> list[Entry]:
        last = max((entry.place for entry in self._older if entry.learned), default=-1)
        return [entry for entry in self._older if entry.place > last]
