"""The memory that a keyboard's model takes besides its steps: to sample, to type and to be judged."""

from functools import partial

from keytune.engine.sampling import sampled_rows
from keytune.engine.targets import head_places
from keytune.export.merged_model import merged_size
from keytune.model import Model
from keytune.training.memory import A_TOKEN, FLOAT, MemoryEstimate, attention_floats, layer_floats
from keytune.training.recipe import Recipe

_EVALUATED_PLACES = 384
_TYPED_PLACES = 768  # as much as a round of typing takes


def keyboard_memory(model: Model, *, teaches: bool = False) -> MemoryEstimate:
    return MemoryEstimate(model, partial(_besides_steps, model, teaches=teaches))


def _besides_steps(model: Model, recipe: Recipe, *, teaches: bool) -> int:
    shape = model.shape
    layer = layer_floats(shape, recipe.rank)
    forward = 2 * shape.vocabulary + 2 * layer  # a place's probabilities, on the device and read from it
    sampling = sampled_rows(shape) * (
        forward + shape.vocabulary + shape.layers * attention_floats(shape) * 12
    )
    judging = 2 * (head_places(shape, _EVALUATED_PLACES) * shape.vocabulary + _EVALUATED_PLACES * layer)
    teaching = _TYPED_PLACES * (forward + 40 * shape.width)
    floats = judging * recipe.gate + _EVALUATED_PLACES * forward * teaches
    floats += max(sampling * (recipe.gate or recipe.replay > 0), teaching * teaches)

    written = merged_size(model, recipe.adapter.changes_head, recipe.output_type)
    judged = written * 3 // 2 + A_TOKEN * shape.vocabulary  # the gate loads the written file too
    return judged * recipe.gate + FLOAT * floats
