"""The keyboard's suggestions for a text."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import Self

from pydantic import BaseModel, Field

from keytune.data.glossary import dictionary_words
from keytune.engine.network import Network
from keytune.errors import InputError, ModelError
from keytune.evaluation.app import App, Query
from keytune.ggml.device import Device
from keytune.machine import usable_threads
from keytune.model import StrPath, open_model


class Suggestion(BaseModel):
    word: str
    probability: float
    autocorrects: bool = Field(False, description="Whether the space bar puts it in place of the typed word.")


def predict(
    text: str,
    *,
    model: StrPath | None = None,
    typed: str = "",
    dictionary: Iterable[str] = (),
    threads: int | None = None,
) -> list[Suggestion]:
    """Up to three words to follow `text`, best first. With `typed`, they complete or correct it.

    `dictionary` is the personal dictionary, which the keyboard puts before every prompt.
    """
    with Predictor(model, threads=threads) as predictor:
        return predictor.predict(text, typed=typed, dictionary=dictionary)


class Predictor:
    """`predict` for many prompts: a context manager that loads the model once. For one thread at a time."""

    def __init__(self, model: StrPath | None = None, *, threads: int | None = None) -> None:
        if threads is not None and threads < 1:
            raise InputError("threads must be at least 1.")
        with open_model(model) as opened, ExitStack() as stack:
            if not (opened.tokenizer.space_leads or opened.suits_the_app):
                raise ModelError(
                    "To suggest, a keyboard's model must put the space after a word (inverted_space)."
                )
            device = stack.enter_context(Device(usable_threads(threads)))
            network = Network(device, opened.file, opened.shape)
            self._app: App | None = App(network, opened.tokenizer, opened.typist())
            self._resources = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._app = None
        self._resources.close()

    def predict(self, text: str, *, typed: str = "", dictionary: Iterable[str] = ()) -> list[Suggestion]:
        if not self._app:
            raise InputError("This Predictor is closed. Call predict() inside its `with` block.")
        (offer,) = self._app.offers([Query(text, typed, dictionary_words(dictionary))])
        found: dict[str, float] = {}
        for word, probability in zip(offer.words, offer.probabilities, strict=True):
            if word:
                found[word] = found.get(word, 0) + probability
        return [
            Suggestion(word=word, probability=probability, autocorrects=offer.autocorrects and place == 0)
            for place, (word, probability) in enumerate(found.items())
        ]
