"""Pretraining's preset, and how it is sized to the text and the time."""

import math
from dataclasses import replace

from keytune.errors import InputError
from keytune.files.architecture import LAYER_MAPS, Architecture
from keytune.keyboard.presets import AUTO
from keytune.settings import TUNING_ONLY, Settings
from keytune.training.recipe import PASS_TOKENS, Recipe

PRETRAINING = replace(
    AUTO,
    method="full",
    targets=[*LAYER_MAPS, "output", "token_embd"],
    optimiser="muon",
    lr=4e-3,
    rate_steps=None,
    warmup=20,
    beta2=0.99,
    weight_decay=0.1,
    scale=1,
    replay=0,
    anchor=0,
    output_type="q6_k",
)
_TOKENS_A_PARAMETER = 20
_MAX_EPOCHS = 3  # a fourth learns a short text by heart
_LONG_ROW = 256
"""In tokens, for a long glossary. A given `batch` counts rows, so they then keep the preset's length."""


def pretraining_recipe(settings: Settings, shape: Architecture) -> Recipe:
    settings.refuse(TUNING_ONLY - {"method"}, "pretraining has no base, and trains every weight")
    recipe = PRETRAINING.overridden(settings.model_copy(update={"method": "full"}))
    if settings.context is None and settings.batch is None:
        recipe = replace(recipe, context=min(_LONG_ROW, shape.context))
    if recipe.context > shape.context:
        raise InputError(f"context: {recipe.context} is more than this size's limit of {shape.context}.")
    return recipe


def sized(recipe: Recipe, settings: Settings, parameters: int, epoch: float, affordable: float) -> Recipe:
    """With its batch and its steps. `epoch` and `affordable` are in tokens.

    A step has 2·√(all the tokens): a longer run can use larger batches, which spread Muon's own cost.
    """
    epochs = settings.epochs or min(max(1, _TOKENS_A_PARAMETER * parameters / epoch), _MAX_EPOCHS)
    tokens = (2 * settings.steps) ** 2 if settings.steps else epochs * epoch
    rows = 2 * math.sqrt(min(tokens, affordable)) / (recipe.context * recipe.accumulate)
    a_pass = max(1, PASS_TOKENS // recipe.context)
    batch = settings.batch or min(256, a_pass * max(1, round(rows / a_pass)))
    a_step = batch * recipe.context * recipe.accumulate
    steps = settings.steps or min(math.ceil(tokens / a_step), recipe.max_steps)
    warmup = min(recipe.warmup, steps // 5) if settings.warmup is None else settings.warmup
    return replace(recipe, batch=batch, steps=steps, epochs=steps * a_step / epoch, warmup=warmup)
