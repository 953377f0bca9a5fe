"""The training loop."""

import statistics
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from keytune.data.batch import Batch, Window
from keytune.engine.network import Network
from keytune.engine.offloaded import Fallback, OffloadedLearner
from keytune.events import NoticeEvent, OnEvent, StepEvent
from keytune.files.sealed import Vectors
from keytune.training.checkpoint import Progress, Saved
from keytune.training.clock import Clock
from keytune.training.equipment import learner_for
from keytune.training.recipe import Recipe
from keytune.training.stops import running_mean
from keytune.training.stream import Stream

_TRIAL_SHARE, _MOST_TRIALS = 0.02, 8  # of the time left; steps


def summary_of(losses: Sequence[float], tokens: int, seconds: float) -> dict[str, Any]:
    """The fields of a report that tell of the steps."""
    if not losses:
        return {}
    last = statistics.fmean(losses[-max(1, len(losses) // 10) :])
    return {
        "steps": len(losses),
        "first_loss": losses[0],
        "last_loss": last,
        "tokens_per_s": tokens / seconds,
    }


class Loop:
    """Steps on one adapter. Between two steps, `Progress` and `learner` hold all of its state."""

    def __init__(self, network: Network, bos: int, recipe: Recipe, emit: OnEvent, clock: Clock) -> None:
        self._bos, self._recipe, self._emit, self._clock = bos, recipe, emit, clock
        notices = self.notices = list[str]()

        def notify(fallback: Fallback) -> None:
            notices.append(str(fallback))
            emit(NoticeEvent(message=str(fallback)))

        self.learner = learner_for(network, recipe, notify, clock.tick)
        clock.waiting_is_work = isinstance(self.learner, OffloadedLearner)
        self.losses: list[float] = []

    def stage(self, at: Progress, rows: Stream, peak: float) -> Iterator[None]:
        """Make the stage's remaining steps, and pause after each.

        The rate runs through its whole schedule, with `peak` times the run's at the top. Under a time
        budget the stage's length is set anew after each step, so the schedule follows the clock.
        """
        stage, clock, before = at.stage, self._clock, 0.0
        while stage.made < stage.steps:
            start, rate = clock.seconds, peak * self._recipe.at(at.lr).rate(stage.made + 1, stage.steps)
            outcome = self.learner.step(self._batches(rows), self._recipe.hyperparams(rate))
            seconds, tokens = clock.seconds - start, outcome.tokens
            self.losses.append(outcome.loss)
            stage.made, stage.cursor = stage.made + 1, rows.cursor
            at.step, at.tokens, at.step_seconds = at.step + 1, at.tokens + tokens, at.step_seconds + seconds
            # After a GPU has failed, the mean is too hopeful. One slow step may only be the CPU catching up.
            pace = max(at.step_seconds / at.step, min(seconds, before) if self.notices else 0)
            before = seconds
            if at.plan.costs:
                spare = clock.left - at.plan.reserve(stage.number, stage.checks)
                stage.steps = min(stage.most, stage.made + max(0, int(spare / pace)))
            if stage.number == 1 and (stop := at.watch.after(self.losses, self._recipe)):
                at.stopped, stage.most, stage.steps = stop, stage.made, stage.made
            planned = at.step + stage.steps - stage.made + at.plan.second_steps * (stage.number == 1)
            at.share = max(at.share, at.step / planned)
            self._emit(
                StepEvent(
                    step=at.step,
                    steps=planned,
                    progress=at.share,
                    **outcome._asdict(),
                    mean_loss=running_mean(self.losses),
                    lr=rate,
                    step_ms=seconds * 1000,
                    tokens_per_s=tokens / seconds,
                    eta_s=pace * (planned - at.step),
                )
            )
            yield

    @property
    def vectors(self) -> Vectors:
        """For a checkpoint."""
        return {"learner": self.learner.state, "losses": [np.array(self.losses)]}

    def restore(self, saved: Saved) -> None:
        learner, step = self.learner, saved.progress.step
        learner.restore(saved.pieces("learner", [tensor.shape for tensor in learner.state]), step)
        self.losses = saved.vector("losses", step, np.float64).tolist()

    def summary(self, at: Progress) -> dict[str, Any]:
        steps = summary_of(self.losses, at.tokens, at.step_seconds)
        return steps | {"stopped": at.stopped, "device": self.learner.made_by, "notes": self.notices}

    def pace(self) -> float:
        """The seconds that a step takes, from trial steps that change nothing."""
        recipe, clock, times = self._recipe, self._clock, dict[str, float]()
        state = [tensor.read() for tensor in self.learner.state]
        line = Window(np.full(recipe.context, self._bos, np.int32))
        batch = Batch.of([[line]] * recipe.pass_rows, recipe.context, self._bos)
        self.learner.step([batch], recipe.hyperparams(0))  # the first also pays for its memory
        until = clock.seconds + _TRIAL_SHARE * clock.left
        while not times or (clock.seconds < until and len(times) < _MOST_TRIALS):
            with clock.timing(times, str(len(times))):
                self.learner.step([batch], recipe.hyperparams(0))
        self.learner.restore(state, 0)
        return float(np.median(list(times.values()))) * recipe.passes

    def _batches(self, rows: Stream) -> Iterator[Batch]:
        recipe, each = self._recipe, self._recipe.pass_rows
        for left in range(recipe.batch * recipe.accumulate, 0, -each):
            self._clock.tick()
            yield Batch.of(rows.take(min(left, each)), recipe.context, self._bos, each)
