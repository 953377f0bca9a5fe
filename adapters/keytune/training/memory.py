"""How much memory a run needs, known before it starts, and what it does to need less."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from keytune.engine.network import LARGE_TABLE
from keytune.engine.targets import head_places
from keytune.engine.tiled import can_tile
from keytune.errors import InputError, MemoryShortage
from keytune.files.architecture import EMBEDDING, Architecture, kind_of
from keytune.ggml.kernels import chosen_kernels
from keytune.machine import available_memory, usable_memory
from keytune.model import Model
from keytune.training.recipe import Recipe
from keytune.training.setup import gpu_for

FLOAT = 4
A_TOKEN = 700  # bytes in the tokenizer
_COPIES_IN_TRANSIT = 12  # values and two moments, as arrays and as a message, at both ends
_PROCESS = 121 << 20  # of which 23 MiB are chardet's tables, while a file is read


@dataclass(frozen=True)
class MemoryEstimate:
    model: Model
    besides_steps: Callable[[Recipe], int]
    """The bytes that a task adds to those of training, as for validating and judging."""
    advice: str = "Lower context or rank."

    def needed(self, recipe: Recipe) -> int:
        """In bytes, at the peak and without the text. It errs on the high side, and omits a GPU's driver."""
        model = self.model
        needed = _for_steps(model, recipe, fused=chosen_kernels() is not None) + self.besides_steps(recipe)
        gpu = gpu_for(recipe)
        if gpu:  # a second process, and the state on its way from one to the other
            needed += _PROCESS + FLOAT * _COPIES_IN_TRANSIT * recipe.adapter.size(model.shape)
            if gpu.integrated or gpu.software:
                needed += _for_steps(model, replace(recipe, gate=False), fused=False, on_gpu=True)
        return needed

    def can_fit(self, recipe: Recipe) -> bool:
        return self.needed(replace(recipe, recompute=True)) <= _limit(recipe)

    def fit(self, recipe: Recipe) -> Recipe:
        """Within the limits that last, so a run may be checked long before its turn."""
        limit = _limit(recipe)
        recipe = self.recomputing_over(limit, recipe)
        needed = self.needed(recipe)
        if needed <= limit:
            return recipe
        cause = (
            "set by max_memory" if limit == recipe.max_memory else "all that this machine or container has"
        )
        raise InputError(
            f"This run would need about {needed >> 20:,} MiB of memory; the limit is {limit >> 20:,} MiB, "
            f"{cause}. {self.advice}"
        )

    def recomputing_over(self, limit: int, recipe: Recipe) -> Recipe:
        """Recomputing gives the same weights, and costs a second forward pass of the layers."""
        return recipe if self.needed(recipe) <= limit else replace(recipe, recompute=True)


class AvailableMemory:
    """What a run can have now. Make it as the run starts, with the model open and no weights loaded.

    What the run takes afterwards is part of its estimate, so a later check must not measure again.
    """

    def __init__(self, estimate: MemoryEstimate) -> None:
        self._estimate = estimate
        self._held = _PROCESS + A_TOKEN * estimate.model.shape.vocabulary
        self._available = available_memory()

    def fit(self, recipe: Recipe) -> Recipe:
        """Within both this and the limits that last."""
        estimate = self._estimate
        recipe = estimate.recomputing_over(self._held + self._available, estimate.fit(recipe))
        more = estimate.needed(recipe) - self._held
        if more <= self._available:
            return recipe
        raise MemoryShortage(
            f"This run needs about {more >> 20:,} MiB more memory, and only {self._available >> 20:,} MiB "
            f"of the {usable_memory() >> 20:,} MiB in this machine or container is free. "
            "Close other programs, and try again."
        )


def attention_floats(shape: Architecture) -> int:
    """That attention holds for one place."""
    return (shape.heads + shape.kv_heads) * 2 * shape.head_size


def layer_floats(shape: Architecture, rank: int) -> int:
    """That a whole layer holds for one place."""
    norms = 2 * shape.width * (1 + shape.family.post_norms)
    return norms + attention_floats(shape) + 2 * shape.feed_forward + 7 * rank


def _limit(recipe: Recipe) -> int:
    return min(usable_memory(), recipe.max_memory if recipe.max_memory is not None else 1 << 62)


def _for_steps(model: Model, recipe: Recipe, *, fused: bool, on_gpu: bool = False) -> int:
    shape = model.shape
    places = recipe.pass_rows * recipe.context
    layer = layer_floats(shape, recipe.rank)
    scores = 0 if fused else 4 * shape.heads * recipe.context
    kept = shape.layers * (shape.width if recipe.recompute else layer)
    logits = shape.vocabulary * (1 + recipe.step_config.anchored) * (1 if fused else 2)
    floats = places * (kept + 3 * layer + scores + 3 * recipe.context)
    floats += head_places(shape, places, on_gpu=on_gpu) * logits

    # Values, gradients and moments, and copies of the best step and of the one being judged.
    moments = 1 if recipe.half_state else 2
    trained = recipe.adapter.size(shape)
    floats += (2 + moments + 2 * recipe.gate + 2 * (not fused)) * trained
    if recipe.adapter.full:
        floats += trained  # the result is held whole
    return _PROCESS + A_TOKEN * shape.vocabulary + _weight_bytes(model, recipe, fused=fused) + FLOAT * floats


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
        tiled = fused and can_tile(info, recipe.rounding)
        size += 11 * count // 10 if tiled else info.nbytes + max(info.nbytes, 3 * count // 2)
    return size
