"""What a recipe trains, what trains it, and the state that it starts from."""

import statistics
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np

from keytune.data.batch import Batch, Tokens, Window
from keytune.engine.learner import Fallback, Learner
from keytune.engine.network import Network
from keytune.engine.offloaded import OffloadedLearner
from keytune.errors import DeviceError
from keytune.events import NoticeEvent, OnEvent
from keytune.export.merged_model import merge_seconds
from keytune.ggml.device import Device
from keytune.ggml.gpus import Gpu, chosen_gpu
from keytune.model import Model
from keytune.training.checkpoint import Checkpoint, Saved
from keytune.training.clock import Clock
from keytune.training.plan import Plan
from keytune.training.recipe import Recipe
from keytune.training.state import StageState, TrainState
from keytune.training.stream import Stream

_TRIAL_SHARE = 0.02  # of the time left, for timing steps
_MAX_TRIALS = 8


@dataclass(frozen=True)
class Setup:
    """What stays the same from a run's first step to its last."""

    model: Model
    recipe: Recipe
    network: Network
    learner: Learner
    clock: Clock
    checkpoint: Checkpoint
    emit: OnEvent

    def time_a_step(self) -> float:
        """In seconds, from trial steps that change nothing."""
        recipe = self.recipe
        bos = self.model.tokenizer.bos
        untouched = [tensor.read() for tensor in self.learner.state]
        line = Window(np.full(recipe.context, bos, np.int32), anchor=recipe.anchor)
        batches = [Batch.of([[line]] * recipe.pass_rows, recipe.context, bos)]
        self.learner.step(batches, recipe.hyperparams(0))  # the first also pays for its memory
        until = self.clock.seconds + _TRIAL_SHARE * self.clock.left
        times: list[float] = []
        while not times or (self.clock.seconds < until and len(times) < _MAX_TRIALS):
            _, seconds = self.clock.timed(self.learner.step, batches, recipe.hyperparams(0))
            times.append(seconds)
        self.learner.restore(untouched, 0)
        return statistics.median(times) * recipe.passes

    def time_a_merge(self) -> float:
        """In seconds, with the rests for the CPU share."""
        recipe = self.recipe
        seconds = merge_seconds(self.model, self.network.adapter(), recipe.output_type, recipe.threads)
        return seconds / (recipe.cpu_share or 1)

    def new_state(self, plan: Plan, rows: Stream, pace: float | None, samples: list[Tokens]) -> TrainState:
        steps = max(1, plan.affordable(self.clock.left))
        return TrainState(
            plan=plan,
            pace=pace,
            lr=self.recipe.peak_lr(steps),
            scale=self.recipe.scale,
            stage=StageState(number=1, max_steps=plan.first_steps, steps=steps, cursor=rows.start_of(0)),
            started=datetime.now(UTC) - timedelta(seconds=self.clock.seconds),
            samples=samples,
        )

    def restore(self, saved: Saved, plan: Plan, samples: list[Tokens]) -> TrainState:
        """Put the learner and the clock back too: getting back here is not charged to the budget."""
        step = saved.state.step
        self.learner.restore(saved.arrays("learner", [tensor.shape for tensor in self.learner.state]), step)
        losses = saved.vector("losses", step, np.float64).tolist()
        shapes = [parameter.value.shape for parameter in self.network.parameters]
        best = list(saved.arrays("best", shapes)) if "best" in saved.vectors else []
        self.clock.set(saved.state.seconds)
        return saved.state.model_copy(
            update={"plan": plan, "losses": losses, "best": best, "samples": samples}
        )


def create_network(device: Device, model: Model, recipe: Recipe, rng: np.random.Generator) -> Network:
    """With an adapter that changes nothing yet."""
    adapter = recipe.adapter.fresh(model.file, model.shape, rng)
    return Network(device, model.file, model.shape, adapter, recipe.rounding)


def create_learner(network: Network, recipe: Recipe, clock: Clock, emit: OnEvent) -> Learner:
    """On the recipe's device. If the CPU has to stand in, now or later, a notice says so."""

    def notify(fallback: Fallback) -> None:
        emit(NoticeEvent(message=str(fallback)))

    try:
        gpu = chosen_gpu(recipe.device)
    except DeviceError as error:
        fallback = Fallback(recipe.device, str(error))
        notify(fallback)
        return Learner(network, recipe.step_config, fallback)
    if not gpu:
        return Learner(network, recipe.step_config)
    clock.waiting_is_work = True
    return OffloadedLearner(
        network, recipe.step_config, gpu, notify, clock.tick, competes=recipe.device.lower() == "auto"
    )


def gpu_for(recipe: Recipe) -> Gpu | None:
    """A name that means nothing is refused. Of a GPU that is only missing, the learner will tell."""
    with suppress(DeviceError):
        return chosen_gpu(recipe.device)
    return None
