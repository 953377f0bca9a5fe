"""The chat task's defaults, and how they are sized to its examples."""

from collections.abc import Sequence
from dataclasses import replace

from keytune.data.documents import Conversation
from keytune.data.entry import Entry
from keytune.files.architecture import LAYER_MAPS
from keytune.settings import MAX_CONTEXT, Settings
from keytune.training.recipe import Recipe

CHAT = Recipe(
    preset="chat",
    epochs=2,
    batch=1,
    context=256,
    accumulate=1,
    rank=16,
    alpha=16,
    targets=[*LAYER_MAPS],
    head_rank=16,
    optimiser="adamw",
    lr=1e-3,
    warmup=5,
    weight_decay=0.1,
    clip=1,
    scale=1,
    gate=True,
    replay=0,
    anchor=0,
    repeat_to=1500,
    stretch_to=20,
)
PRESETS = {"chat": CHAT}
_CONTEXT_STEP = 64
_DOCUMENT_CONTEXT = 512  # a longer document is learned in parts
_ROWS_FOR_EACH_IN_A_BATCH = 150
_MAX_BATCH = 8


def sized(recipe: Recipe, settings: Settings, entries: Sequence[Entry], limit: int) -> Recipe:
    """A row holds the longest conversation, up to the model's `limit`. More examples make larger batches."""
    longest = max(map(_wanted_context, entries), default=0)
    wanted = max(recipe.context, longest + -longest % _CONTEXT_STEP)
    context = settings.context or min(wanted, limit)
    rows = sum(line.size for entry in entries for line in entry.lines) // context
    batch = settings.batch or min(max(1, rows // _ROWS_FOR_EACH_IN_A_BATCH), _MAX_BATCH)
    return replace(recipe, context=context, batch=batch)


def _wanted_context(entry: Entry) -> int:
    """What no row can hold does not make the rows longer."""
    if isinstance(entry.example, Conversation):
        return max(line.whole_answers(MAX_CONTEXT).size for line in entry.lines)
    return min(entry.lines[0].size, _DOCUMENT_CONTEXT)
