"""One adapter's training: on the older examples, and then on the held-out ones and the new words."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np

from keytune.data.batch import Tokens
from keytune.data.corpus import Entry
from keytune.data.split import MOST_HELD_OUT_TOKENS, Split, hold_out
from keytune.data.typist import Typist
from keytune.engine.adapter import Adapter, Earlier
from keytune.engine.network import Network
from keytune.engine.sampling import SAMPLE_TOKENS, sample_lines
from keytune.errors import Cancelled, TrainingError
from keytune.evaluation.evaluator import Evaluator
from keytune.evaluation.gate import GENERAL_LINES, Figures
from keytune.events import EvalEvent, OnEvent
from keytune.ggml.device import Device
from keytune.model import Model
from keytune.training.checkpoint import Approval, Checkpoint, Progress, Saved, Stage
from keytune.training.clock import Clock
from keytune.training.drills import KEPT_LINES, drills_for
from keytune.training.equipment import fresh_adapter
from keytune.training.lessons import Lessons
from keytune.training.loop import Loop
from keytune.training.plan import CHECKS, Costs
from keytune.training.recipe import Recipe
from keytune.training.steering import Steering
from keytune.training.syllabus import Syllabus

_LEAST_REPLAY_LINES, _MOST_REPLAY_LINES = 128, 1024
_LATER_PEAK = 0.35  # of the rate, for an adapter that has been trained already
_HELD_OUT_SHARE, _REPLAYED_SHARE = 0.05, 0.25  # of the tokens that a time budget could train on


class Trained(NamedTuple):
    adapter: Adapter
    scale: float
    new_words: Sequence[str] = ()


@dataclass(frozen=True)
class Given:
    """What a course is given."""

    model: Model
    recipe: Recipe
    entries: Sequence[Entry]
    """Oldest first."""
    typist: Typist | None
    earlier: Earlier | None
    clock: Clock
    checkpoint: Checkpoint
    emit: OnEvent


class Course:
    """Make it, `begin` it, and run its stages. From a checkpoint it does the same, but skips what is done."""

    def __init__(self, device: Device, given: Given, saved: Saved | None) -> None:
        model, recipe, clock = given.model, given.recipe, given.clock
        self._given, self._recipe, self._saved = given, recipe, saved
        weights_rng, self._rng, sampling_rng = np.random.default_rng(recipe.seed).spawn(3)
        self._network = Network(device, model.file, model.shape, fresh_adapter(model, recipe, weights_rng))
        self._loop = Loop(self._network, model.tokenizer.bos, recipe, given.emit, clock)
        self._pace = saved.progress.pace if saved else self._loop.pace() if recipe.time_budget else None

        affordable = np.inf
        if self._pace and recipe.time_budget:
            affordable = recipe.time_budget / self._pace * recipe.batch * recipe.context * recipe.accumulate
        held_out_tokens = min(MOST_HELD_OUT_TOKENS, _HELD_OUT_SHARE * affordable)
        self.split = hold_out(given.entries, held_out_tokens) if recipe.gate else Split(list(given.entries))
        tokens = min(sum(entry.tokens for entry in self.split.train), _REPLAYED_SHARE * affordable)
        replayed = int(
            np.clip(recipe.replay * tokens / SAMPLE_TOKENS, _LEAST_REPLAY_LINES, _MOST_REPLAY_LINES)
        )
        replayed *= recipe.replay > 0
        self._lines = self._sample(replayed + GENERAL_LINES * recipe.gate, sampling_rng)
        self._replay, self.general = self._lines[:replayed], [*map(Entry.sampled, self._lines[replayed:])]
        """Text of the base's own that is never trained on."""
        self._evaluator = Evaluator(self._network, model.tokenizer, clock.tick)
        self._steering = (
            Steering(self._network, self._evaluator, self.split, self.general, clock) if recipe.gate else None
        )
        self._best: Adapter | None = None

    def begin(self, other_costs: Callable[[], dict[str, float]]) -> None:
        """Plan the run. Under a time budget, `other_costs` times the parts that are not the course's."""
        given, recipe, saved, rng = self._given, self._recipe, self._saved, self._rng
        costs = None
        if self._pace:
            costs = Costs(
                step=self._pace, **other_costs(), **(self._steering.times if self._steering else {})
            )
        entries = self.split.train + self.split.held_out
        own = [entries[i].lines[0].tokens for i in rng.permutation(len(entries))[:KEPT_LINES]]
        self._kept = own + self._replay[:KEPT_LINES]
        lessons = Lessons(recipe, given.model.tokenizer, given.typist, self._replay, rng)
        syllabus = Syllabus(recipe, self.split, lessons, rng)
        words = bool(given.typist and recipe.teaches_words and "output" in recipe.targets)
        plan = (
            saved.progress.plan
            if saved
            else syllabus.plan(costs, given.clock.left, given.earlier, words=words)
        )

        self._drills = None
        if plan.teaches_words and given.typist:
            self._drills = drills_for(entries, given.model.tokenizer, given.typist, self._evaluator, rng)
        first = syllabus.first(plan.scope, plan.portion)
        self.span = syllabus.span(first.known)
        """The examples, by the order they were added in, that the first stage leaves learned."""
        if plan.continues and given.earlier:
            self._network.write(self._network.adapter(given.earlier.arrays))
            rng.random(given.earlier.runs)  # or the same text would come in the same order again
        self._rows = lessons.rows(*first), lessons.rows(*syllabus.second)
        if saved:
            self._restore(saved)
            return
        steps, clock = max(1, plan.affordable(given.clock.left)), given.clock
        self.progress = Progress(
            plan=plan,
            pace=self._pace,
            lr=recipe.sized(steps).lr,
            scale=recipe.scale,
            stage=Stage(number=1, most=plan.first_steps, steps=steps, cursor=self._rows[0].seek(None).cursor),
            started=datetime.now(UTC) - timedelta(seconds=clock.seconds),
            cut_short=plan.curtailed or self.span.start > 0,
        )

    def summary(self) -> dict[str, Any]:
        return self._loop.summary(self.progress)

    @property
    def approved(self) -> tuple[Trained, Figures] | None:
        """The first stage's result, if the run is past it."""
        if not (self._best and (approval := self.progress.approval)):
            return None
        return Trained(self._best, approval.scale), approval.figures

    def adapter(self) -> Adapter:
        """A copy of it as it is now."""
        return self._network.adapter()

    def first_stage(self) -> Trained:
        """All but the held-out examples. With `steps` given, it neither stops early nor goes back."""
        at, steering = self.progress, self._steering if self.split.steer else None
        with self._stage():
            self._check(steering)
            for _ in self._loop.stage(at, self._rows[0], _LATER_PEAK if at.plan.continues else 1):
                self._check(steering)
                self._save(when_due=True)
        if self._best and not self._recipe.steps:
            self._network.write(self._best)
        if steering and not self._recipe.fixed_scale:
            at.scale = steering.best_scale()
        return self._trained(last=not at.plan.second_steps)

    def second_stage(self, first: Trained, figures: Figures) -> Trained:
        at, rows = self.progress, self._rows[1]
        if at.stage.number == 1:
            steps, self._best = at.plan.second_steps, first.adapter
            at.stage = Stage(number=2, most=steps, steps=steps, cursor=rows.seek(None).cursor)
            at.approval = Approval(scale=first.scale, figures=figures)
            self._save()
        with self._stage():
            for _ in self._loop.stage(at, rows, _LATER_PEAK):
                self._save(when_due=True)
        return self._trained(last=True)

    def _sample(self, count: int, rng: np.random.Generator) -> list[Tokens]:
        model = self._given.model
        if not count:
            return []
        if not self._saved:
            base = self._network.without_adapter()
            return sample_lines(base, model.tokenizer, count, rng, self._given.clock.tick)
        tokens = self._saved.vector("lines", count * min(SAMPLE_TOKENS, model.shape.context), np.int32)
        if not 0 <= tokens.min() <= tokens.max() < len(model.tokenizer.pieces):
            raise TrainingError("The checkpoint's lines do not fit this model. Start the run again.")
        return list(tokens.reshape(count, -1))

    def _check(self, steering: Steering | None) -> None:
        """Measure the held-out loss, if that is due. The step is the best unless one was clearly better."""
        at, stage = self.progress, self.progress.stage
        due = sum(stage.made >= max(1, round(share * stage.steps)) for share in CHECKS)
        if not steering or due <= stage.checks:
            return
        loss, stage.checks = steering.loss(at.scale), due
        if steering.is_no_worse(loss, at.lowest_loss):
            at.lowest_loss, at.worse_checks = min(at.lowest_loss or loss, loss), 0
            self._best = self.adapter()
        else:
            at.worse_checks += 1
        # On a portion it sees nothing twice, so a worse check is the high rate's noise.
        if steering.overfitting(at.worse_checks) and not self._recipe.steps and at.plan.portion == 1:
            stage.most, stage.steps, stage.checks = stage.made, stage.made, len(CHECKS)
        self._given.emit(EvalEvent(step=at.step, loss=loss, loss_before=steering.base_loss))

    def _trained(self, *, last: bool) -> Trained:
        """The new words come last. They are fitted to the model as it will be merged."""
        if last:
            self._loop.learner.finish()
        scale, adapter = self.progress.scale, self.adapter()
        if self._steering and not self._recipe.fixed_scale:
            scale = self._steering.affordable(scale)
        if not (last and self._drills and scale):
            return Trained(adapter, scale)
        self._network.write(adapter, scale)
        update = self._drills.head_update(self._network, self._kept, self._given.clock.tick)
        return Trained(adapter.with_head_update(update, scale), scale, [w.text for w in self._drills.words])

    @contextmanager
    def _stage(self) -> Iterator[None]:
        """Only here is the network between two steps, so only here can a cancelled run be saved."""
        try:
            yield
        except Cancelled:
            self._save()
            raise
        self.progress.cut_short |= self.progress.stage.made < self.progress.stage.most
        self._save()

    def _save(self, *, when_due: bool = False) -> None:
        checkpoint, at = self._given.checkpoint, self.progress
        if checkpoint.is_behind(at) and (checkpoint.due or not when_due):
            at.seconds = self._given.clock.seconds
            best = self._best.arrays() if self._best else []
            checkpoint.save(at, {**self._loop.vectors, "best": best, "lines": self._lines})

    def _restore(self, saved: Saved) -> None:
        at = self.progress = saved.progress
        self._loop.restore(saved)
        if "best" in saved.vectors:
            best = saved.pieces("best", [parameter.value.shape for parameter in self._network.parameters])
            self._best = self._network.adapter(best)
        if at.stage.number != (2 if self.approved and self.split.held_out else 1):
            raise TrainingError("The checkpoint's stage does not fit this run. Start it again.")
        self._rows[at.stage.number - 1].seek(at.stage.cursor)
        saved.vectors.clear()
        self._given.clock.set(at.seconds)  # getting back here is not charged to the budget
