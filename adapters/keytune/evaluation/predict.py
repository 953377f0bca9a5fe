"""The keyboard's suggestions for a text."""

from contextlib import ExitStack
from functools import cache, partial
from typing import Self

import numpy as np
from pydantic import BaseModel

from keytune.data.tokenizer import SPACE
from keytune.data.typist import LONGEST_ANSWER
from keytune.engine.branches import Branches
from keytune.engine.network import Network
from keytune.errors import InputError, ModelError
from keytune.evaluation.prompt import prompt_of
from keytune.evaluation.search import BEAM, LeadingSpaceRules, Rules, WordRules, search
from keytune.ggml.device import Device
from keytune.machine import usable_threads
from keytune.model import Model, StrPath, open_model

_USUAL_TOKENS = 120


class Suggestion(BaseModel):
    word: str
    probability: float


def predict(text: str, *, model: StrPath | None = None, typed: str = "") -> list[Suggestion]:
    """Up to three words to follow `text`, best first. With `typed`, they complete or correct it."""
    with Predictor(model) as predictor:
        return predictor.predict(text, typed=typed)


class Predictor:
    """`predict` for many prompts: a context manager that loads the model once. For one thread at a time."""

    def __init__(self, model: StrPath | None = None, *, threads: int | None = None) -> None:
        if threads is not None and threads < 1:
            raise InputError("threads must be at least 1.")
        with open_model(model) as opened, ExitStack() as stack:
            if not can_suggest(opened):
                raise ModelError(
                    "To suggest, a keyboard's model must put the space after a word (inverted_space)."
                )
            self._tokenizer = opened.tokenizer
            self._typist = opened.typist()
            device = stack.enter_context(Device(usable_threads(threads)))
            self._network: Network | None = Network(device, opened.file, opened.shape)
            self._branches = Branches(self._network, _USUAL_TOKENS)
            self._room = _USUAL_TOKENS
            self._resources = stack.pop_all()
        self._word_rules = cache(partial(WordRules, self._tokenizer))
        self._leading_rules = cache(partial(LeadingSpaceRules, self._tokenizer))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._network = None
        self._resources.close()

    def predict(self, text: str, *, typed: str = "") -> list[Suggestion]:
        if not self._network:
            raise InputError("This Predictor is closed. Call predict() inside its `with` block.")
        context, question = prompt_of(self._tokenizer, self._typist, text, typed)
        rules: Rules = (
            self._leading_rules(not context)
            if self._tokenizer.space_leads
            else self._word_rules(bool(typed), typed[:1].isupper(), len(typed) > 1 and typed.isupper())
        )
        prompt = np.array([self._tokenizer.bos, *context, *(question.prompt if question else ())], np.int32)
        offsets = np.zeros((len(prompt), self._network.shape.width), np.float32)
        if question and question.offsets is not None:
            offsets[1 + len(context) :] = question.offsets
        needed = len(prompt) + BEAM * LONGEST_ANSWER
        if needed > self._room:
            self._branches = Branches(self._network, 2 * needed)
            self._room = 2 * needed

        found: dict[str, float] = {}
        for probability, tokens in search(self._branches.start(prompt, offsets), self._branches.grow, rules):
            # Two token sequences can spell one word.
            word = self._tokenizer.decode([t for t in tokens if t != rules.answer_end]).strip()
            if word:
                found[word] = found.get(word, 0) + probability
        # The keyboard puts first a word that is spelled as it was typed.
        ranked = sorted(
            found, key=lambda word: (_letters(word) == _letters(typed), found[word]), reverse=True
        )
        return [Suggestion(word=word, probability=found[word]) for word in ranked]


def can_suggest(model: Model) -> bool:
    tokenizer = model.tokenizer
    return tokenizer.space_leads or ("inverted_space" in model.keyboard.features and SPACE in tokenizer.ids)


def _letters(word: str) -> str:
    return word.lower().replace("'", "").replace("-", "")
