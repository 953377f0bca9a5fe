"""The devices that could train here, and a proof that each one does."""

import time
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from keytune.data.batch import Batch, Window
from keytune.errors import TrainingError
from keytune.events import ignore
from keytune.ggml.device import Device
from keytune.ggml.gpus import CPU, chosen_gpu, find_gpus
from keytune.ggml.kernels import kernels_name
from keytune.keyboard.presets import AUTO
from keytune.machine import usable_threads
from keytune.model import open_model
from keytune.settings import Settings
from keytune.starter import FIRST_STARTER
from keytune.training.clock import Clock
from keytune.training.recipe import make_recipe
from keytune.training.setup import create_learner, create_network

_STEPS = 12
_TOKENS = 32
_LEARNED = 0.25  # of the first loss
_COMPARED_STEPS = 3  # later on, rounding alone drives two runs apart
_TOLERANCE = 0.05


class DeviceCheck(BaseModel):
    """The first starter, learning one batch of random tokens by heart."""

    passed: bool
    problem: str | None = None
    first_loss: float | None = None
    last_loss: float | None = None
    difference: float | None = Field(
        None,
        description="From the CPU's, relatively: the largest in the first steps' losses and gradient norms.",
    )
    seconds: float


class DeviceInfo(BaseModel):
    name: str
    kind: Literal["cpu", "gpu", "integrated", "software"]
    description: str
    auto: bool = Field(description="Whether `auto` picks it.")
    check: DeviceCheck | None = None


def devices(*, check: bool = False) -> list[DeviceInfo]:
    """The CPU, and then each GPU that ggml finds."""
    auto = chosen_gpu("auto")
    found = [DeviceInfo(name=CPU, kind="cpu", description=f"{kernels_name()} kernels", auto=not auto)]
    for gpu in find_gpus():
        kind: Literal["gpu", "integrated"] = "integrated" if gpu.integrated else "gpu"
        found.append(
            DeviceInfo(
                name=gpu.name,
                kind="software" if gpu.software else kind,
                description=gpu.description,
                auto=gpu == auto,
            )
        )
    if check:
        reference = _overfit(CPU, stock=True)
        for device in found:
            device.check = _checked(device.name, reference)
    return found


def _checked(name: str, reference: np.ndarray) -> DeviceCheck:
    start = time.monotonic()
    try:
        steps = _overfit(name)
    except TrainingError as error:
        return DeviceCheck(passed=False, problem=str(error), seconds=time.monotonic() - start)
    difference = np.abs(steps / reference - 1)[:_COMPARED_STEPS].max()
    first, last = steps[[0, -1], 0]
    problem = None
    if not difference <= _TOLERANCE:
        problem = f"Its first steps differ from the CPU's by {difference:.0%}."
    elif not last <= _LEARNED * first:
        problem = "It does not learn."
    return DeviceCheck(
        passed=not problem,
        problem=problem,
        first_loss=first,
        last_loss=last,
        difference=difference,
        seconds=time.monotonic() - start,
    )


def _overfit(name: str, *, stock: bool = False) -> np.ndarray:
    """[steps, 2]: each loss and gradient norm. The reference is `stock`, so our own kernels are tried too."""
    with open_model(FIRST_STARTER) as model, Device(usable_threads(), stock=stock) as device:
        recipe = make_recipe(AUTO, Settings(device=name, batch=1, context=_TOKENS, lr=0.01), model)
        rng = np.random.default_rng(0)
        learner = create_learner(create_network(device, model, recipe, rng), recipe, Clock(), ignore)
        line = Window(rng.integers(model.shape.vocabulary, size=_TOKENS, dtype=np.int32), anchor=0.01)
        batch = Batch.of([[line]], _TOKENS, model.tokenizer.bos)
        steps = [learner.step([batch], recipe.hyperparams(recipe.lr))[:2] for _ in range(_STEPS)]
        if learner.fallback:
            raise TrainingError(f"It cannot train: {learner.fallback.cause}.")
        return np.array(steps)
