"""The chat task, as the run sees it."""

from functools import partial

import numpy as np

from keytune.chat.course import ChatCourse
from keytune.chat.dataset import MIN_HELD_OUT, split_chats, split_with
from keytune.chat.recipe import CHAT, sized
from keytune.chat.windows import fit_documents
from keytune.corpus.corpus import Corpus
from keytune.data.split import MIN_TO_JUDGE, Split
from keytune.engine.targets import head_places
from keytune.errors import InputError
from keytune.ggml.device import Device
from keytune.model import Model
from keytune.settings import Settings
from keytune.task.candidate import Drafts
from keytune.task.job import Job
from keytune.task.task import Outcome, Task
from keytune.training.checkpoint import Saved
from keytune.training.memory import FLOAT, MemoryEstimate, layer_floats
from keytune.training.recipe import Recipe, make_recipe

_TOO_FEW = (
    f"There are too few examples to judge by. That takes {MIN_TO_JUDGE} different ones, {MIN_HELD_OUT} of "
    f"them new to the model, or {MIN_HELD_OUT} given as `valid`. With the gate off, it trains unjudged."
)


class ChatTask(Task):
    def __init__(self, model: Model, settings: Settings) -> None:
        if settings.preset not in ("auto", "chat"):
            raise InputError(
                f"preset: {settings.preset} is for a keyboard's messages. Leave it out for chats."
            )
        if not self.suits(model):
            raise InputError("preset: chat is for a model that is no keyboard's.")
        settings.refuse(
            {"replay", "max_general_loss"}, "a run on chats neither replays nor measures other text"
        )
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

    def take_examples(self, corpus: Corpus, valid: Corpus) -> Recipe:
        if valid.given:
            valid.require_examples("validate on")
        recipe = sized(self.recipe, self._settings, corpus.entries + valid.entries, self._model.longest_row)
        fit_documents(corpus, recipe.context)
        fit_documents(valid, recipe.context)
        corpus.add_notes(f"Of `valid`: {note}" for note in valid.notes)
        return recipe

    def prepare(self, job: Job, device: Device, drafts: Drafts, saved: Saved | None) -> ChatCourse | Outcome:
        split = _split(job)
        if not (split and split.train):
            return Outcome.rejected("Every example is in `valid` too." if split else _TOO_FEW)
        return ChatCourse(job, split, device, drafts, saved)


def _split(job: Job) -> Split | None:
    rng = np.random.default_rng([job.recipe.seed, 1])
    if job.valid:
        return split_with(job.entries, job.valid, rng)
    return split_chats(job.entries, rng) if job.recipe.gate else Split(job.entries)


def _validation_bytes(model: Model, recipe: Recipe) -> int:
    """It validates a row at a time. The gate adds nothing, since the network is freed before it."""
    shape = model.shape
    layers = recipe.context * 3 * layer_floats(shape, recipe.rank)
    logits = 2 * head_places(shape, recipe.context) * shape.vocabulary
    return FLOAT * (layers + logits) * recipe.gate
