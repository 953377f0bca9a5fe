"""Which examples each stage of a run trains on, and for how long."""

import math
from typing import NamedTuple

import numpy as np

from keytune.data.entry import Entry
from keytune.data.split import Split
from keytune.keyboard.job import KeyboardJob
from keytune.keyboard.plan import KeyboardCosts, KeyboardPlan
from keytune.keyboard.rows.dataset import TuningDataset
from keytune.keyboard.words.drills import Drills
from keytune.task.previous import PreviousRun
from keytune.training.plan import Scope

_OLDER = 2  # in the second stage, for each held-out example. With fewer, more common words get replaced
_OLDER_AMONG_DRILLS = 100  # examples, so that the adapter keeps what it has learned
DRILL_STEPS = 180
"""Lists are drilled in at least so many small steps. A few large ones would cost a point of repairs."""
_MIN_RECENT = 50  # examples
_FILLED = 0.88  # of the time left, since real steps take a little longer than trial ones


class Selection(NamedTuple):
    entries: list[Entry]
    known: list[Entry]
    """All that the adapter will have been trained on by the end."""


class StagePlanner:
    def __init__(
        self,
        split: Split,
        dataset: TuningDataset,
        job: KeyboardJob,
        rng: np.random.Generator,
        drills: Drills | None,
    ) -> None:
        self._recipe = job.recipe
        self._drills = drills or None
        self._has_lists = bool(job.words and drills)
        self._adapter_has_lists = bool(job.previous.parameters) and not job.has_other_words
        self._older = split.train
        self._held_out = split.held_out
        self._dataset = dataset
        self._shuffled = [split.train[i] for i in rng.permutation(len(split.train))]

    def first(self, scope: Scope, portion: float = 1.0, filler: int = 0) -> Selection:
        """The new examples, among as many that the last adapter has learned, so that it keeps them.

        A portion is the last to have arrived, which tells the most about what will be typed next.
        """
        learned = [entry for entry in self._shuffled if entry.learned and scope != Scope.ALL]
        new = self._new(scope)
        if not new:
            return Selection(self._older, self._older)
        if filler:
            return self._with_filler(new, learned, filler)
        if portion < 1:
            wanted = portion * (len(new) + min(len(learned), len(new)))
            new.sort(key=lambda entry: -entry.place)
            del new[math.ceil(max(wanted / 2, wanted - len(learned))) :]
        return Selection(new + learned[: len(new)], new + learned)

    def second(self, known: list[Entry], drills: Drills | None) -> Selection:
        """The held-out examples twice, among older ones that the adapter knows by then."""
        places = {entry.place for entry in known}
        older = [entry for entry in self._shuffled if entry.place in places]
        least = 0
        if drills and self._recipe.gate:
            least = drills.lines if self._has_lists else _OLDER_AMONG_DRILLS
        count = max(least, _OLDER * len(self._held_out))
        return Selection(self._held_out * 2 + older[:count], known + self._held_out)

    def plan(self, costs: KeyboardCosts | None, seconds: float, previous: PreviousRun) -> KeyboardPlan:
        """A fresh adapter measures better, if there is time for it and no run waits to be finished."""
        plan, epoch = self._unhurried(Scope.ALL, costs)
        examples_a_step = len(self._older) / epoch
        fits = plan.affordable(seconds) == plan.first_steps
        # With hardly any left to learn, going on could not beat the last model.
        can_gain = not self._recipe.gate or len(self._new(Scope.UNLEARNED)) >= _MIN_RECENT
        is_unfinished = previous.resume_point.cut_short and can_gain
        if previous.parameters and (previous.imported or is_unfinished or not fits):
            plan, epoch = self._unhurried(Scope.UNLEARNED, costs)
            # A part of the old text alone would pull the adapter away from how the person writes now.
            if plan.within(seconds, epoch).portion < 1 and len(self._new(Scope.RECENT)) >= _MIN_RECENT:
                plan, epoch = self._unhurried(Scope.RECENT, costs)
            steps = plan.steps_to_fill(_FILLED * seconds)
            if steps > plan.first_steps and not self._recipe.steps:
                return self._filled(plan, int(steps * examples_a_step))
        return plan.within(seconds, epoch, keep_words=self._has_lists)

    def second_rate(self, plan: KeyboardPlan) -> float:
        """The share of its learning rate for a second stage that makes more than one pass."""
        one_pass = math.ceil(self._second_rows(plan.scope) / self._recipe.step_rows)
        return min(1, one_pass / max(1, plan.second_steps))

    def dosed(self, drills: Drills, scope: Scope) -> Drills:
        return drills.briefly() if self._only_revises(scope) else drills

    def _filled(self, plan: KeyboardPlan, examples: int) -> KeyboardPlan:
        """Among few others, the new examples would crowd out what the adapter has learned."""
        filler = max(0, examples - self._repeats * len(self._new(plan.scope)))
        filled, _ = self._unhurried(plan.scope, plan.costs, filler)
        return filled if filled.first_steps > plan.first_steps else plan

    def _with_filler(self, new: list[Entry], learned: list[Entry], count: int) -> Selection:
        """A whole stage. The newest that are still unlearned make up half of the filler."""
        taken = {entry.place for entry in new}
        waiting = [entry for entry in reversed(self._older) if not (entry.learned or entry.place in taken)]
        del waiting[max(count // 2, count - len(learned)) :]
        filler = waiting + learned[: count - len(waiting)]
        return Selection(new * self._repeats + filler, new + waiting + learned)

    @property
    def _repeats(self) -> int:
        return math.ceil(self._recipe.epochs)

    def _only_revises(self, scope: Scope) -> bool:
        """Whether it goes on from an adapter that has been drilled in these lists."""
        return self._has_lists and self._adapter_has_lists and scope != Scope.ALL

    def _second_rows(self, scope: Scope) -> int:
        drills = self._drills and self.dosed(self._drills, scope)
        return (
            self._dataset.rows_in_epoch(self.second(self._older, drills).entries, drills)
            if self._recipe.gate
            else 0
        )

    def _unhurried(
        self, scope: Scope, costs: KeyboardCosts | None, filler: int = 0
    ) -> tuple[KeyboardPlan, float]:
        """The plan with time to spare, and the steps in an epoch of it."""
        recipe = self._recipe
        drills = self._drills and self.dosed(self._drills, scope)
        entries = self.first(scope, filler=filler).entries
        rows = self._dataset.rows_in_epoch(entries, None if recipe.gate else drills)
        first, second = recipe.stage_steps(rows, self._second_rows(scope))
        if filler:
            first = min(first, math.ceil(rows / recipe.step_rows))
        if drills and self._has_lists and not self._only_revises(scope):
            least = drills.lines // recipe.step_rows if recipe.steps else DRILL_STEPS
            first, second = (first, max(second, least)) if recipe.gate else (max(first, least), second)
        plan = KeyboardPlan(first_steps=first, second_steps=second, scope=scope, filler=filler, costs=costs)
        return plan, max(1, rows / self._recipe.step_rows)

    def _new(self, scope: Scope) -> list[Entry]:
        if scope == Scope.RECENT:
            last = max((entry.place for entry in self._older if entry.learned), default=-1)
            return [entry for entry in self._older if entry.place > last]
        return [entry for entry in self._older if scope == Scope.ALL or not entry.learned]
