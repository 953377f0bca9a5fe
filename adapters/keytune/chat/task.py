"""The chat task, as the run sees it."""

from dataclasses import replace
from functools import partial

import numpy as np

from keytune.chat.course import ChatCourse
from keytune.chat.dataset import MIN_EXAMPLES, MIN_HELD_OUT, split_chats, split_with
from keytune.chat.recipe import CHAT, DPO, defaults_of_0_1_1, guarded, sized
from keytune.chat.windows import are_pairs, fit_documents, pair_up
from keytune.corpus.corpus import Corpus
from keytune.data.documents import Preference
from keytune.data.split import Split
from keytune.engine.targets import head_places
from keytune.errors import InputError
from keytune.files.destination import HOW_TO_FORCE
from keytune.ggml.device import Device
from keytune.model import Model
from keytune.settings import Settings
from keytune.task.candidate import Drafts
from keytune.task.job import Job
from keytune.task.task import Outcome, Release, Task
from keytune.training.checkpoint import Saved
from keytune.training.memory import FLOAT, MemoryEstimate, layer_floats
from keytune.training.recipe import Recipe, make_recipe

_TOO_FEW = (
    f"There are too few examples to judge by. That takes {MIN_EXAMPLES} different ones, or {MIN_HELD_OUT} "
    "given as `valid`. With the gate off, it trains unjudged."
)
_TOO_FEW_NEW = (
    "There are too few examples to judge by, since the last model has learned these. "
    f"That takes {MIN_HELD_OUT} new ones, or as many given as `valid`. "
    f"To start afresh from the base, choose another output, or replace it with {HOW_TO_FORCE}."
)
_TOO_FEW_VALID = (
    f"There are too few examples in `valid` to judge by: {{}} different ones, where it takes {MIN_HELD_OUT}. "
    "Add some, or give the training file alone, of which keytune then holds out a part."
)
_MIXED = "Only some examples are preference pairs, so it learned their chosen answers, without DPO."


class ChatTask(Task):
    def __init__(self, model: Model, settings: Settings) -> None:
        if settings.preset not in ("auto", "chat"):
            raise InputError(
                f"preset: {settings.preset} is for a keyboard's messages. Leave it out for chats."
            )
        if not self.suits(model):
            raise InputError("preset: chat is for a model that is no keyboard's.")
        self._model = model
        self._settings = settings.model_copy(update={"preset": "chat"})
        self.recipe = make_recipe(CHAT, self._settings, model)
        self.memory = MemoryEstimate(model, partial(_validation_bytes, model))

    @staticmethod
    def suits(model: Model) -> bool:
        return model.keyboard.tokenizer is None

    @staticmethod
    def is_asked_for(settings: Settings) -> bool:
        return settings.preset == "chat"

    def recipe_in(self, release: Release) -> dict[str, object]:
        return defaults_of_0_1_1(self._settings)

    def take_examples(self, corpus: Corpus, valid: Corpus) -> Recipe:
        if valid.given:
            valid.require_examples("validate on")
        recipe = self._for_pairs(corpus, valid) or replace(self.recipe, beta=None)
        recipe = sized(recipe, self._settings, corpus.entries + valid.entries, self._model.longest_row)
        fit_documents(corpus, recipe.context)
        fit_documents(valid, recipe.context)
        corpus.add_notes(f"Of `valid`: {note}" for note in valid.notes)
        return guarded(recipe, self._settings)

    def prepare(self, job: Job, device: Device, drafts: Drafts, saved: Saved | None) -> ChatCourse | Outcome:
        split = _split(job)
        if not split:
            is_learned = any(entry.learned for entry in job.entries)
            return Outcome.rejected(_TOO_FEW_NEW if is_learned else _TOO_FEW)
        if job.recipe.gate and len(split.test) < MIN_HELD_OUT:
            return Outcome.rejected(_TOO_FEW_VALID.format(len(split.test)))
        if not split.train:
            return Outcome.rejected("Every example is in `valid` too.")
        return ChatCourse(job, split, device, drafts, saved)

    def _for_pairs(self, corpus: Corpus, valid: Corpus) -> Recipe | None:
        """DPO's recipe, if the examples are preference pairs."""
        settings = self._settings
        if settings.beta == 0:
            return None
        if not are_pairs(corpus):
            settings.refuse({"beta"}, "DPO needs every example to be a preference pair")
            if any(isinstance(entry.example, Preference) for entry in corpus.entries):
                corpus.add_notes([_MIXED])
            return None
        if settings.replay or settings.anchor:
            settings.refuse({"replay", "anchor"}, "in DPO, beta holds the model near the base")
        if valid.given and not are_pairs(valid):
            raise InputError("valid: for a run on preference pairs, it must have pairs too.")
        for each in (corpus, valid) if valid.given else (corpus,):
            pair_up(each)
        return make_recipe(DPO, settings, self._model)


def _split(job: Job) -> Split | None:
    rng = np.random.default_rng([job.recipe.seed, 1])
    if job.valid:
        return split_with(job.entries, job.valid, rng)
    return split_chats(job.entries, rng) if job.recipe.gate else Split(job.entries)


def _validation_bytes(model: Model, recipe: Recipe) -> int:
    """It validates a row at a time, and DPO scores each twice. The network is freed before the gate."""
    shape = model.shape
    layers = recipe.context * 3 * layer_floats(shape, recipe.rank)
    logits = 2 * head_places(shape, recipe.context) * shape.vocabulary
    return FLOAT * (layers + logits) * (recipe.gate + 2 * bool(recipe.beta))
