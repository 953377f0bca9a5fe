"""The memory that a keyboard's model takes besides its steps: to sample, to type and to be judged."""

from functools import partial

from keytune.engine.inputs import cache_floats
from keytune.engine.sampling import SAMPLE_TOKENS, sampled_rows
from keytune.engine.targets import head_places
from keytune.export.merged_model import merged_size
from keytune.keyboard.app.app import group_size, group_tokens
from keytune.model import Model
from keytune.training.memory import A_TOKEN, FLOAT, MemoryEstimate, layer_floats
from keytune.training.recipe import Recipe

_EVALUATED_PLACES = 384
_FED_PLACES = 256  # in a search's graphs, and in its cache beside a group's


def keyboard_memory(model: Model, *, teaches: bool = False) -> MemoryEstimate:
    return MemoryEstimate(model, partial(_besides_steps, model, teaches=teaches))


def _besides_steps(model: Model, recipe: Recipe, *, teaches: bool) -> int:
    """Sampling has freed its memory before anything is judged."""
    shape = model.shape
    layer = layer_floats(shape, recipe.rank)
    cache = cache_floats(shape)
    sampling = sampled_rows(shape) * (3 * shape.vocabulary + 2 * layer + SAMPLE_TOKENS * cache)
    scoring = head_places(shape, _EVALUATED_PLACES) * shape.vocabulary + _EVALUATED_PLACES * layer
    typing = _FED_PLACES * (shape.vocabulary + layer + cache) + group_tokens(group_size(shape)) * cache

    written = merged_size(model, recipe.adapter.changes_head, recipe.output_type)
    judging = written * 3 // 2 + A_TOKEN * shape.vocabulary + FLOAT * max(scoring, typing)
    return max(FLOAT * sampling * (recipe.gate or recipe.replay > 0), judging * (recipe.gate or teaches))
