"""What a run starts from: a new tokenizer and random weights, or a model that exists."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from keytune.errors import InputError
from keytune.export.compatibility import MIN_TOKENS, keyboard_problems
from keytune.files.architecture import Architecture
from keytune.files.draft import replacing
from keytune.files.keyboard import CONTROLS, LETTERS, Keyboard, Lineage, language_of, languages_metadata
from keytune.files.writer import write_gguf
from keytune.keyboard.app.features import typist_of
from keytune.model import Model, open_model
from keytune.pretraining.blank import SIZES, write_blank
from keytune.pretraining.pieces import train_tokenizer
from keytune.pretraining.recipe import pretraining_recipe
from keytune.pretraining.script import Script
from keytune.settings import Settings
from keytune.training.recipe import Recipe

MAX_VOCABULARY = 65_536
_FURTHER_LR = 0.25  # of a new model's rate, which would undo much of what this one knows


@dataclass(frozen=True)
class NewModel:
    size: str
    vocabulary: int

    @classmethod
    def of(cls, size: str, vocabulary: int | None) -> Self:
        if size not in SIZES:
            raise InputError(f"size: choose one of {', '.join(SIZES)}.")
        if vocabulary is not None and not MIN_TOKENS <= vocabulary <= MAX_VOCABULARY:
            raise InputError(f"vocabulary: it must be from {MIN_TOKENS} to {MAX_VOCABULARY:,}.")
        return cls(size, vocabulary or SIZES[size].vocabulary)

    def recipe(self, settings: Settings) -> Recipe:
        return pretraining_recipe(settings, SIZES[self.size])

    def trained_as(self, script: Script) -> Script:
        return script

    def write(
        self, path: Path, languages: tuple[str, ...], script: Script, sample: Sequence[str], seed: int
    ) -> None:
        tokenizer = train_tokenizer(sample, self.vocabulary, script)
        keyboard = Keyboard(languages, tuple(script.features.split()), Lineage(0, ""), tokenizer)
        write_blank(path, SIZES[self.size], keyboard, np.random.default_rng(seed))


@dataclass(frozen=True)
class ExistingModel:
    path: Path
    shape: Architecture
    languages: tuple[str, ...]
    has_autocorrect: bool

    @classmethod
    def at(cls, path: Path) -> Self:
        with open_model(path) as model:
            problems = keyboard_problems(model) or _problems_of_taps(model)
            if problems:
                raise InputError(f"Pretraining cannot go on from {path}: {'; '.join(problems)}.")
            languages = tuple(dict.fromkeys(map(language_of, model.keyboard.languages)))
            return cls(path, model.shape, languages, typist_of(model) is not None)

    def recipe(self, settings: Settings) -> Recipe:
        recipe = pretraining_recipe(settings, self.shape)
        lr = _FURTHER_LR * recipe.lr if settings.lr is None else settings.lr
        return replace(recipe, lr=lr, output_type=settings.output_type)

    def trained_as(self, script: Script) -> Script:
        """A model that declares no autocorrect is never asked for it."""
        return script._replace(latin=script.latin and self.has_autocorrect)

    def write(
        self, path: Path, languages: tuple[str, ...], script: Script, sample: Sequence[str], seed: int
    ) -> None:
        """A copy, which differs in its languages at most."""
        with open_model(self.path) as model, replacing(path) as out:
            file = model.file
            changed = {} if languages == self.languages else languages_metadata(languages)
            write_gguf(
                out,
                {**file.metadata, **changed},
                list(file.tensors.values()),
                lambda info: map(partial(file.read, info.name), file.chunks(info.name)),
                version=file.version,
                alignment=file.alignment,
            )


Start = NewModel | ExistingModel


def _problems_of_taps(model: Model) -> list[str]:
    """Pretraining feeds a tap as a mix of the letters' embeddings."""
    if not model.tokenizer.ids.keys() >= {*LETTERS, *CONTROLS}:
        return ["it lacks the autocorrect tokens"]
    if "experiment_linear_208_209_210" in model.keyboard.features:
        return ["it takes taps as coordinates (experiment_linear_208_209_210)"]
    return []
