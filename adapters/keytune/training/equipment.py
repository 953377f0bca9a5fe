"""What a recipe trains, and what trains it."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from keytune.engine.adapter import Adapter, whole_shapes
from keytune.engine.learner import Learner, Method
from keytune.engine.network import Network
from keytune.engine.offloaded import Fallback, OffloadedLearner
from keytune.errors import DeviceError
from keytune.ggml.gpus import Gpu, chosen_gpu
from keytune.model import Model
from keytune.training.recipe import Recipe


def fresh_adapter(model: Model, recipe: Recipe, rng: np.random.Generator) -> Adapter:
    """One that changes nothing yet."""
    if recipe.method == "full":
        return Adapter.full(model.file, model.shape, whole_shapes(model.shape, recipe.targets))
    return Adapter.fresh(model.shape, recipe.targets, recipe.rank, recipe.alpha, rng, recipe.head_rank)


def learner_for(
    network: Network, recipe: Recipe, notify: Callable[[Fallback], None], tick: Callable[[], None]
) -> Learner:
    """On the recipe's device. `notify` is told if the CPU has to stand in."""
    method = Method(
        recipe.pass_rows,
        recipe.context,
        optimiser=recipe.optimiser,
        half_state=recipe.half_state,
        anchored=recipe.replay > 0 or recipe.anchor > 0,
        recompute=recipe.recompute,
    )
    try:
        if gpu := chosen_gpu(recipe.device):
            return OffloadedLearner(network, method, gpu, notify, tick)
    except DeviceError as error:
        notify(Fallback(recipe.device, str(error)))
    return Learner(network, method)


def gpu_for(recipe: Recipe) -> Gpu | None:
    """A name that means nothing is refused. Of a GPU that is only missing, the learner will tell."""
    with suppress(DeviceError):
        return chosen_gpu(recipe.device)
    return None
