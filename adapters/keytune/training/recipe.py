"""From a preset, the model and the options that were given to every number that training needs."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from keytune.engine.adapter import AdapterConfig
from keytune.engine.learner import StepConfig
from keytune.engine.optimiser import Hyperparams
from keytune.engine.tiled import Rounding
from keytune.errors import InputError
from keytune.export.spec import OutputSpec
from keytune.files.architecture import LAYER_MAPS
from keytune.machine import usable_threads
from keytune.model import Model
from keytune.settings import LORA_ONLY, Settings

PASS_TOKENS = 256

_FULL: dict[str, Any] = {"optimiser": "adamw", "lr": 3e-4, "weight_decay": 0.0, "warmup": 10}
"""What full training changes in any preset."""


@dataclass(frozen=True)
class Recipe:
    """A complete `Settings`, and what a preset fixes beyond it."""

    preset: str
    epochs: float
    batch: int
    context: int
    accumulate: int
    rank: int
    head_rank: int
    alpha: float
    targets: list[str]
    optimiser: str
    lr: float
    warmup: int
    weight_decay: float
    clip: float
    scale: float
    gate: bool
    replay: float
    anchor: float
    method: str = "lora"
    schedule: str = "linear"
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8
    half_state: bool = False
    l1: float = 0.0
    l2: float = 0.0
    target_loss: float | None = None
    patience: int | None = None
    output_type: str | None = None
    layout: str = "auto"
    seed: int = 0
    threads: int = 1
    device: str = "auto"
    steps: int | None = None
    """None to follow from `epochs`."""
    time_budget: float | None = None
    cpu_share: float | None = None
    max_memory: int | None = None
    max_general_loss: float | None = None
    """None to follow from the text."""
    exact: bool = False
    beta: float | None = None
    """DPO's, if the rows hold preference pairs."""

    recompute: bool = False
    """Whether the backward pass finds each layer's activations again, to save memory."""
    max_steps: int = 1_000_000
    repeat_to: int = 1_000_000
    """A long text's epochs after the first end at this step."""
    stretch_to: int = 0
    """A short text's run is made longer than `epochs` says, up to this many steps."""
    rate_steps: int | None = None
    """The longest run that `lr` suits. See `peak_lr`."""
    decay_steps: int | None = None
    """The step at which the rate reaches its floor; None for the end of the run."""
    floor: float = 0.0
    """The lowest rate, as a share of `lr`."""

    @property
    def adapter(self) -> AdapterConfig:
        return AdapterConfig(self.method == "full", self.targets, self.rank, self.head_rank, self.alpha)

    @property
    def rounding(self) -> Rounding:
        return Rounding.QUANTISED if self.exact else Rounding.ALL

    @property
    def step_rows(self) -> int:
        return self.batch * self.accumulate

    @property
    def passes(self) -> int:
        """A step's rows are computed a few at a time, so that memory does not grow with them."""
        return math.ceil(self.step_rows / max(1, PASS_TOKENS // self.context))

    @property
    def pass_rows(self) -> int:
        return math.ceil(self.step_rows / self.passes)

    @property
    def step_config(self) -> StepConfig:
        anchored = self.replay > 0 or self.anchor > 0
        return StepConfig(
            self.pass_rows, self.context, self.optimiser, self.half_state, anchored, self.recompute, self.beta
        )

    def output(self, base: Model, model_path: Path, adapter_path: Path | None = None) -> OutputSpec:
        return OutputSpec(base, self.adapter, self.output_type, self.threads, model_path, adapter_path)

    def steps_for(self, rows_in_epoch: int) -> int:
        """Where `steps` is not given."""
        epoch = rows_in_epoch / self.step_rows
        wanted = math.ceil(min(self.epochs * epoch, max(epoch, self.repeat_to)))
        # Two epochs of 20 messages are one or two steps and change nothing, but 20 steps memorise them.
        stretched = min(self.stretch_to, math.ceil(4 * math.sqrt(rows_in_epoch)))
        return min(max(1, wanted, stretched), self.max_steps)

    def stage_steps(self, rows_in_epoch: int, rows_held_out: int) -> tuple[int, int]:
        """The steps before the gate and after it. Together they are `steps`, if that is given."""
        first = self.steps_for(rows_in_epoch)
        second = math.ceil(rows_held_out / self.step_rows)
        if self.steps:
            second = min(math.ceil(self.steps * second / (first + second)), self.steps - 1)
            first = self.steps - second
        return first, second

    def peak_lr(self, steps: int) -> float:
        """Muon's steps never shrink, so their noise adds up, and a long run needs a lower rate."""
        return self.lr * min(1, math.cbrt((self.rate_steps or steps) / steps))

    def scheduled_lr(self, peak: float, step: int, steps: int) -> float:
        """A linear warm-up, then a decay. Steps count from 1, and none has a rate of zero."""
        if step <= self.warmup:
            return peak * step / self.warmup
        gone = min(1, (step - self.warmup) / max(1, (self.decay_steps or steps + 1) - self.warmup))
        left = {"constant": 1, "linear": 1 - gone, "cosine": (1 + math.cos(math.pi * gone)) / 2}
        return peak * (self.floor + (1 - self.floor) * left[self.schedule])

    def hyperparams(self, rate: float) -> Hyperparams:
        return Hyperparams(rate, *(getattr(self, name) for name in Hyperparams._fields[1:]))

    def options(self) -> dict[str, Any]:
        """Those that have a value, and a meaning for its method."""
        names = Settings.model_fields.keys() - (LORA_ONLY if self.method == "full" else set())
        return {name: value for name, value in vars(self).items() if name in names and value is not None}

    def overridden(self, settings: Settings) -> Self:
        """An option that is given also undoes what the preset would fit around it."""
        given = settings.model_dump(include=set(vars(self)), exclude_none=True)
        if settings.method == "full":
            settings.refuse(LORA_ONLY, "full training has no adapter")
        implied: dict[str, Any] = {}
        if settings.epochs is not None:
            implied |= {"max_steps": Recipe.max_steps, "stretch_to": 0, "repeat_to": Recipe.repeat_to}
        if settings.lr is not None:
            implied["rate_steps"] = None
        if settings.schedule is not None:
            implied |= {"decay_steps": None, "floor": 0.0}
        if settings.rank is not None:
            implied["head_rank"] = settings.rank
        if settings.targets is not None:
            given["targets"] = list(dict.fromkeys(settings.targets))
        given["threads"] = usable_threads(settings.threads)
        return replace(self, **implied | given)


def make_recipe(preset: Recipe, settings: Settings, model: Model) -> Recipe:
    shape = model.shape
    fitted: dict[str, Any] = {"context": min(preset.context, max(8, shape.context))}
    if shape.tied:  # a head adapter would have to untie it, so that is done only on request
        fitted["targets"] = [*LAYER_MAPS]
    recipe = replace(preset, **fitted | (_FULL if settings.method == "full" else {})).overridden(settings)
    if recipe.context > shape.context:
        raise InputError(f"context: {recipe.context} is more than this model's limit of {shape.context}.")
    if not recipe.gate:
        settings.refuse({"max_general_loss"}, "it is the gate's limit, and the gate is off")
    return recipe
