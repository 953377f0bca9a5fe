"""The chat task's defaults, and how they are sized to its examples."""

from collections.abc import Sequence
from dataclasses import replace

from keytune.chat.gate import GENERAL_LIMIT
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
    lr=1.5e-3,
    warmup=5,
    weight_decay=0.1,
    clip=1,
    scale=1,
    gate=True,
    replay=0.6,
    anchor=0,
    repeat_to=1500,
    stretch_to=20,
)
DPO = replace(CHAT, beta=0.1, lr=2e-4, batch=2, replay=0)
PRESETS = {"chat": CHAT}
_CONTEXT_STEP = 64
_DOCUMENT_CONTEXT = 512  # a longer document is learned in parts
_ROWS_FOR_EACH_IN_A_BATCH = 150
_MAX_BATCH = 8
_REPLAYED_TOKENS = 5000  # in an epoch, which is about every general prompt once
_MIN_REPLAY = 0.08


def sized(recipe: Recipe, settings: Settings, entries: Sequence[Entry], limit: int) -> Recipe:
    """A row holds the longest conversation, up to the model's `limit`.

    More examples make larger batches, and need a smaller share of replay.
    """
    longest = max(map(_wanted_context, entries), default=0)
    wanted = max(recipe.context, longest + -longest % _CONTEXT_STEP)
    context = settings.context or min(wanted, limit)
    places = sum(line.size for entry in entries for line in entry.lines)
    rows = places // context
    batch = settings.batch or min(max(recipe.batch, rows // _ROWS_FOR_EACH_IN_A_BATCH), _MAX_BATCH)
    replay = min(recipe.replay, max(_MIN_REPLAY, round(_REPLAYED_TOKENS / max(1, places), 2)))
    return replace(recipe, context=context, batch=batch, replay=settings.replay or replay)


def guarded(recipe: Recipe, settings: Settings) -> Recipe:
    """The gate keeps general answers, unless the caller gives them up with `replay` 0 and sets no limit."""
    if recipe.max_general_loss or settings.replay == 0 or not recipe.gate:
        return recipe
    return replace(recipe, max_general_loss=GENERAL_LIMIT)


def defaults_of_0_1_1(settings: Settings) -> dict[str, object]:
    """Those that have changed since, and that the settings leave open. Its checkpoints are known by them."""
    was: dict[str, object] = {"replay": 0, "max_general_loss": None}
    if settings.method == "lora":
        was["lr"] = 1e-3
    return {name: value for name, value in was.items() if getattr(settings, name) is None}


def _wanted_context(entry: Entry) -> int:
    """What no row can hold does not make the rows longer."""
    if isinstance(entry.example, Conversation):
        return max(line.whole_answers(MAX_CONTEXT).size for line in entry.lines)
    return min(entry.lines[0].size, _DOCUMENT_CONTEXT)
