"""How much memory a run needs, known before it starts."""

from keytune.engine.adapter import factor_shapes
from keytune.model import Model
from keytune.training.recipe import Recipe

_FLOAT = 4
_PROCESS = 150 << 20
_EXAMINED_PLACES = 512


def memory_needed(model: Model, recipe: Recipe) -> int:
    """In bytes, at the peak and without the text. It errs on the high side."""
    shape, places = model.shape, recipe.batch * recipe.context
    width = max(shape.width, shape.heads * shape.head_size)
    layer = 8 * width + 3 * shape.feed_forward + shape.heads * recipe.context + 7 * recipe.rank
    # A step keeps each layer's activations for the backward pass, and works in about three layers' more.
    step = places * ((shape.layers + 3) * layer + 4 * shape.vocabulary + 2 * recipe.context)
    examining = 3 * _EXAMINED_PLACES * (3 * shape.vocabulary + layer + shape.heads * _EXAMINED_PLACES)
    shapes = factor_shapes(shape, recipe.targets, recipe.rank, recipe.head_rank).values()
    # Values, gradients, moments, the optimiser's workings, and copies for the best step and the checkpoint.
    adapter = 12 * sum(rank * (outputs + inputs + rank) for rank, outputs, inputs in shapes)
    transposed = sum(outputs * inputs for outputs, inputs in shape.linear_maps().values())
    weights = 2 * model.file.size + max(model.file.size, 2 * transposed)  # the gate loads the file again
    return _PROCESS + weights + _FLOAT * (step + examining + adapter)
