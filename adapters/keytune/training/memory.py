"""How much memory a run needs, known before it starts, and what it does to need less."""

import math
from dataclasses import replace

from gguf import GGML_QUANT_SIZES

from keytune.engine.network import LARGE_TABLE
from keytune.engine.sampling import sampled_rows
from keytune.engine.targets import head_places
from keytune.engine.tiled import can_tile
from keytune.errors import InputError, MemoryShortage
from keytune.files.architecture import EMBEDDING, kind_of
from keytune.files.container import TensorType
from keytune.ggml.kernels import chosen_kernels
from keytune.keyboard.app.features import suits_the_app
from keytune.machine import available_memory, usable_memory
from keytune.model import Model
from keytune.training.recipe import Recipe
from keytune.training.setup import gpu_for

_FLOAT = 4
_COPIES_IN_TRANSIT = 12  # values and two moments, as arrays and as a message, at both ends
_PROCESS = 95 << 20
_A_TOKEN = 700  # in the tokenizer
_EVALUATED_PLACES = 384
_NEW_WORD_PLACES = 768  # as much as the states of its lessons and a round of typing take


def within_memory(model: Model, recipe: Recipe) -> Recipe:
    """Within the limits that last, so a run may be checked long before its turn."""
    limit = _limit(recipe)
    recipe = _recomputing_over(limit, model, recipe)
    needed = memory_needed(model, recipe)
    if needed <= limit:
        return recipe
    cause = "set by max_memory" if limit == recipe.max_memory else "all that this machine or container has"
    raise InputError(
        f"This run would need about {needed >> 20:,} MiB of memory; the limit is {limit >> 20:,} MiB, "
        f"{cause}. Lower context or rank{'' if recipe.preset == 'chat' else ', or use the classic preset'}."
    )


class AvailableMemory:
    """What a run can have now. Make it as the run starts, with the model open and no weights loaded.

    What the run takes afterwards is part of its estimate, so a later check must not measure again.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        self._held = _PROCESS + _A_TOKEN * model.shape.vocabulary
        self._available = available_memory()

    def fit(self, recipe: Recipe) -> Recipe:
        """Within both this and the limits that last."""
        recipe = within_memory(self._model, recipe)
        recipe = _recomputing_over(self._held + self._available, self._model, recipe)
        more = memory_needed(self._model, recipe) - self._held
        if more <= self._available:
            return recipe
        raise MemoryShortage(
            f"This run needs about {more >> 20:,} MiB more memory, and only {self._available >> 20:,} MiB "
            f"of the {usable_memory() >> 20:,} MiB in this machine or container is free. "
            "Close other programs, and try again."
        )


def _recomputing_over(limit: int, model: Model, recipe: Recipe) -> Recipe:
    """Recomputing gives the same weights, and costs a second forward pass of the layers."""
    return recipe if memory_needed(model, recipe) <= limit else replace(recipe, recompute=True)


def fits_in_memory(model: Model, recipe: Recipe) -> bool:
    return memory_needed(model, replace(recipe, recompute=True)) <= _limit(recipe)


def _limit(recipe: Recipe) -> int:
    return min(usable_memory(), recipe.max_memory if recipe.max_memory is not None else 1 << 62)


def memory_needed(model: Model, recipe: Recipe) -> int:
    """In bytes, at the peak and without the text. It errs on the high side, but knows no driver's needs."""
    needed = _on_one_device(model, recipe, fused=chosen_kernels() is not None)
    gpu = gpu_for(recipe)
    if gpu:  # a second process, and the state on its way from one to the other
        needed += _PROCESS + _FLOAT * _COPIES_IN_TRANSIT * recipe.adapter.size(model.shape)
        if gpu.integrated or gpu.software:
            needed += _on_one_device(model, replace(recipe, gate=False, teaches_words=False), fused=False)
    return needed


def _on_one_device(model: Model, recipe: Recipe, *, fused: bool) -> int:
    shape = model.shape
    places = recipe.pass_rows * recipe.context
    attention = (shape.heads + shape.kv_heads) * 2 * shape.head_size
    layer = 2 * shape.width + attention + 2 * shape.feed_forward + 7 * recipe.rank
    layer += 2 * shape.width * shape.family.post_norms
    scores = 0 if fused else 4 * shape.heads * recipe.context
    kept = shape.layers * (shape.width if recipe.recompute else layer)
    logits = shape.vocabulary * (1 + recipe.step_config.anchored) * (1 if fused else 2)
    floats = places * (kept + 3 * layer + scores + 3 * recipe.context) + head_places(shape, places) * logits

    # Values, gradients and moments, and copies of the best step and of the one being judged.
    moments = 1 if recipe.half_state else 2
    trained = recipe.adapter.size(shape)
    floats += (2 + moments + 2 * recipe.gate + 2 * (not fused)) * trained
    if recipe.adapter.full:
        floats += trained  # the result is held whole

    weights = _weight_bytes(model, recipe, fused=fused)
    tokenizer = _A_TOKEN * shape.vocabulary
    if recipe.preset == "chat":  # it validates a row at a time, and frees all this before its gate
        validation = recipe.context * 3 * layer + 2 * head_places(shape, recipe.context) * shape.vocabulary
        return _PROCESS + tokenizer + weights + _FLOAT * (floats + validation * recipe.gate)

    forward = 2 * shape.vocabulary + 2 * layer  # a place's probabilities, on the device and read from it
    sampling = sampled_rows(shape) * (forward + shape.vocabulary + shape.layers * attention * 12)
    judging = 2 * (head_places(shape, _EVALUATED_PLACES) * shape.vocabulary + _EVALUATED_PLACES * layer)
    teaches = recipe.teaches_words and suits_the_app(model)
    floats += judging * recipe.gate + _EVALUATED_PLACES * forward * teaches
    teaching = _NEW_WORD_PLACES * (forward + 40 * shape.width)
    floats += max(sampling * (recipe.gate or recipe.replay > 0), teaching * teaches)

    written = model.file.size
    if recipe.output_type:
        block, size = GGML_QUANT_SIZES[TensorType[recipe.output_type.upper()]]
        written = sum(map(math.prod, shape.tensors().values())) * size // block
    judged = written * 3 // 2 * recipe.gate  # the gate loads the written file too
    return _PROCESS + tokenizer * (1 + recipe.gate) + weights + judged + _FLOAT * floats


def _weight_bytes(model: Model, recipe: Recipe, *, fused: bool) -> int:
    """The base's own copy of a weight that is trained whole is loaded only if something runs the base."""
    shape = model.shape
    size = model.file.tensors[EMBEDDING].nbytes if shape.vocabulary <= LARGE_TABLE else 0
    trained = (
        recipe.targets if recipe.adapter.full and not (recipe.gate or recipe.step_config.anchored) else ()
    )
    frozen = (name for name in shape.linear_maps() if kind_of(name) not in trained)
    for info in (model.file.tensors[shape.stored_name(name)] for name in frozen):
        count = info.rows * info.shape[-1]
        tiled = fused and can_tile(info, round_floats=not recipe.exact)
        size += 11 * count // 10 if tiled else info.nbytes + max(info.nbytes, 3 * count // 2)
    return size
