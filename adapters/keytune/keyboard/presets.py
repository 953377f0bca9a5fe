"""The keyboard task's defaults: keytune's own, and those of FUTO Keyboard's trainer."""

from dataclasses import dataclass

from keytune.files.architecture import LAYER_MAPS
from keytune.keyboard.app.features import suits_the_app
from keytune.model import Model
from keytune.settings import Settings
from keytune.task.task import Release
from keytune.training.recipe import Recipe

AUTO = Recipe(
    preset="auto",
    epochs=2,
    batch=4,
    context=64,
    accumulate=1,
    rank=16,
    alpha=16,
    targets=[*LAYER_MAPS, "output"],
    head_rank=96,
    optimiser="muon",
    lr=1.5e-3,
    warmup=4,
    weight_decay=0.1,
    clip=1,
    scale=0.8,
    gate=True,
    replay=0.4,
    anchor=0.2,
    repeat_to=1500,
    stretch_to=20,
    rate_steps=1000,
)
CLASSIC = Recipe(
    preset="classic",
    epochs=1,
    batch=2,
    context=64,
    accumulate=2,
    rank=16,
    alpha=16,
    targets=[*LAYER_MAPS],
    head_rank=16,
    optimiser="adamw",
    lr=1e-3,
    warmup=10,
    weight_decay=0.1,
    clip=1,
    scale=0.75,
    gate=False,
    replay=0,
    anchor=0,
    max_steps=128,
    schedule="cosine",
    decay_steps=1000,
    floor=0.1,
)
PRESETS = {"auto": AUTO, "classic": CLASSIC}


def defaults_of(release: Release, settings: Settings) -> dict[str, object]:
    """Those that have changed since, and that the settings leave open. Its checkpoints are known by them."""
    changed: dict[str, object] = {}
    if release == "0.1.0" and settings.anchor is None:
        changed["anchor"] = 0.3
    if settings.lr is None:
        changed["rate_steps"] = 250
    if settings.lr is None and settings.method == "lora":
        changed["lr"] = 4.5e-3 if release == "0.1.0" else 3.8e-3
    return changed if settings.preset == "auto" else {}


@dataclass(frozen=True)
class Practice:
    """What a preset fixes beyond its recipe."""

    questions: float = 0.0
    """The share of the words logged as typed correctly that are asked as they were typed."""
    app_prompts: bool = False
    """Train on all that the keyboard asks: first words, completions, well-typed words and glossaries."""
    teaches_words: bool = False
    """Only where the head is a target."""
    fixed_scale: bool = True
    """Otherwise a run with a gate chooses its own."""
    random_offsets: bool = False


def practice_for(settings: Settings, model: Model) -> Practice:
    if settings.preset == "classic":
        return Practice(random_offsets=True)
    has_scale = settings.scale is not None
    return Practice(
        questions=0.2, app_prompts=suits_the_app(model), teaches_words=True, fixed_scale=has_scale
    )
