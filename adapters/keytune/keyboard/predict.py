"""The keyboard's suggestions for a text."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, islice
from typing import Self

from pydantic import BaseModel, Field

from keytune.corpus.corpus import as_example
from keytune.data.example import Correction
from keytune.engine.network import Network
from keytune.errors import InputError, ModelError
from keytune.ggml.device import Device
from keytune.keyboard.app.app import App, Offer, Query
from keytune.keyboard.app.features import suits_the_app, typist_of
from keytune.keyboard.app.glossary import dictionary_entries
from keytune.keyboard.app.layout import keys_of
from keytune.keyboard.app.search import BEAM
from keytune.keyboard.app.standing import is_as_typed
from keytune.keyboard.app.typist import Taps
from keytune.keyboard.suggest.word_list import listed_words
from keytune.keyboard.word_lists import ANY_ENDING, WordLists
from keytune.machine import usable_threads
from keytune.model import StrPath, open_model

_WIDE_BEAMS = 12, 48
_ENDINGS = 5  # of a stem, from the spelling list. The owner enters each by hand
_LIKELY = 0.05  # a small model's fainter completions are mostly made up


class Suggestion(BaseModel):
    word: str
    probability: float
    autocorrects: bool = Field(False, description="Whether the space bar puts it in place of the typed word.")


def predict(
    text: str,
    *,
    model: StrPath | None = None,
    typed: str | None = "",
    dictionary: Iterable[str] = (),
    threads: int | None = None,
    taps: Taps | None = None,
    distinct: bool = False,
    block: Iterable[str] = (),
) -> list[Suggestion]:
    """Up to three words to follow `text`, best first.

    Args:
        typed: the word so far, to complete or correct. If it has none of the letters a to z, as digits
            and emoji have not, the model is not asked.
        dictionary: the personal dictionary, which the keyboard puts before every prompt. A word of it that
            is typed out comes first, and the space bar leaves it.
        taps: an (x, y) for each character of `typed`, from 0 to 1 across the keyboard and down from its top.
        distinct: search further than FUTO Keyboard does, for three different words. One is then the typed.
        block: words never to suggest, in any letter case. `damn*` stands for damn with any ending. The next
            best take their places. The space bar neither puts one in nor replaces one that is typed out.
    """
    with Predictor(model, threads=threads) as predictor:
        return predictor.predict(
            text, typed=typed, dictionary=dictionary, taps=taps, distinct=distinct, block=block
        )


class Predictor:
    """`predict` for many prompts: a context manager that loads the model once. For one thread at a time."""

    def __init__(self, model: StrPath | None = None, *, threads: int | None = None) -> None:
        if threads is not None and threads < 1:
            raise InputError("threads must be at least 1.")
        with open_model(model) as opened, ExitStack() as stack:
            if not (opened.tokenizer.space_leads or suits_the_app(opened)):
                raise ModelError(
                    "To suggest, a keyboard's model must put the space after a word (inverted_space)."
                )
            device = stack.enter_context(Device(usable_threads(threads)))
            network = Network(device, opened.file, opened.shape)
            self._app: App | None = App(network, opened.tokenizer, typist_of(opened))
            self._languages = opened.keyboard.languages
            self._resources = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._app = None
        self._resources.close()

    def predict(
        self,
        text: str,
        *,
        typed: str | None = "",
        dictionary: Iterable[str] = (),
        taps: Taps | None = None,
        distinct: bool = False,
        block: Iterable[str] = (),
    ) -> list[Suggestion]:
        app = self._open_app()
        lists = WordLists.of((), block)
        typed = typed or ""
        as_example(Correction(text, typed, "", tuple(taps) if taps else None))  # which checks them
        query = Query(text, typed, dictionary_entries(dictionary))
        if typed and not keys_of(typed):
            return _with_typed([], typed) if distinct else []
        if taps and app.typist and typed:
            query = query._replace(offsets=app.typist.tapped(0, typed, taps, "").offsets)
        (offer,) = app.offers([query])
        if lists.blocks(typed):
            offer = offer._replace(autocorrects=False)
        found = _with_entry(_suggestions(offer), query)
        shown = [suggestion for suggestion in found if not lists.blocks(suggestion.word)]
        if distinct:
            return _with_typed(_filled(_different(shown), BEAM, app, query, lists), typed)
        return _filled(shown, len(found), app, query, lists)

    def offers(self, word: str) -> bool:
        """Whether it suggests the word, with any capitals, before that is typed out."""
        app = self._open_app()
        if not (app.typist and app.typist.has_keys_for(word)):
            return False
        offers = app.offers(Query("", word[:letters]) for letters in range(len(word)))
        return any(is_as_typed(offered, word) for offer in offers for offered in offer.words)

    def blacklist(self, block: Iterable[str], texts: Iterable[str] = ()) -> list[str]:
        """What to enter in FUTO Keyboard's Word Blacklist, which matches exactly and has no star.

        A star's endings are those that the model offers, the language's commonest, and those in `texts`, the
        owner's messages.
        """
        app = self._open_app()
        lists = WordLists.of((), block)
        stems = [word.removesuffix(ANY_ENDING) for word in lists.block if word.endswith(ANY_ENDING)]
        queries = [Query("", stem) for stem in stems if app.typist and app.typist.has_keys_for(stem)]
        found = (each for query in queries for each in _suggestions(app.offers([query], _WIDE_BEAMS[-1])[0]))
        likely = (each.word.lower() for each in found if each.probability > _LIKELY)
        listed = list(listed_words(self._languages)) if stems else []
        common = (_starting(stem.lower(), listed) for stem in stems)
        return lists.blacklist(chain(texts, likely, *common))

    def _open_app(self) -> App:
        if not self._app:
            raise InputError("This Predictor is closed. Use it inside its `with` block.")
        return self._app


def _starting(stem: str, words: Iterable[str]) -> Iterator[str]:
    return islice((word for word in words if word.startswith(stem)), _ENDINGS)


def _suggestions(offer: Offer) -> list[Suggestion]:
    """A word's best spelling counts. The search lends the others its probability, so a sum could pass 1."""
    found: dict[str, float] = {}
    for word, probability in zip(offer.words, offer.probabilities, strict=True):
        if word:
            found.setdefault(word, probability)
    return [
        Suggestion(word=word, probability=probability, autocorrects=offer.autocorrects and place == 0)
        for place, (word, probability) in enumerate(found.items())
    ]


def _with_entry(suggestions: list[Suggestion], query: Query) -> list[Suggestion]:
    """The keyboard offers a dictionary word that is typed out, though the model has not found it."""
    entry = query.typed_entry()
    if not entry or any(is_as_typed(suggestion.word, query.typed) for suggestion in suggestions):
        return suggestions
    word = entry if query.typed.islower() else query.typed
    return [Suggestion(word=word, probability=0), *suggestions[: BEAM - 1]]


def _different(suggestions: Iterable[Suggestion]) -> list[Suggestion]:
    """In more than their capitals."""
    different: dict[str, Suggestion] = {}
    for suggestion in suggestions:
        different.setdefault(suggestion.word.lower(), suggestion)
    return list(different.values())


def _filled(
    shown: list[Suggestion], count: int, app: App, query: Query, lists: WordLists
) -> list[Suggestion]:
    """Up to `count`, from ever wider searches. The app's own stay first."""
    for width in _WIDE_BEAMS:
        if len(shown) < count:
            more = _suggestions(app.offers([query], width)[0]._replace(autocorrects=False))
            shown = _different([*shown, *(each for each in more if not lists.blocks(each.word))])
    return shown[:count]


def _with_typed(suggestions: list[Suggestion], typed: str) -> list[Suggestion]:
    """If the model has not found it, it takes the last place."""
    if not typed or typed.lower() in (suggestion.word.lower() for suggestion in suggestions):
        return suggestions
    return [*suggestions[: BEAM - 1], Suggestion(word=typed, probability=0)]
