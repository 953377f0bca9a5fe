"""The app's whole suggestion bar: the model's words, merged with those of the typing history.

The app's dictionary cannot be shipped, and is left out. It adds little once the history has some text.
"""

from collections.abc import Mapping, Sequence
from heapq import nlargest
from typing import NamedTuple

from keytune.events import Metric
from keytune.keyboard.app.app import Offer
from keytune.keyboard.app.history import TOP_LEVEL, History
from keytune.keyboard.app.standing import is_as_typed

_PLACES = 3
_FROM_HISTORY = 6  # enough to fill the places once repeats are removed
_LEAST_TO_LEAD = 100  # the score from which the history's best word goes above the model's
_WORTH_A_SETTING = 0.005  # of the keystrokes


class Choice(NamedTuple):
    """A word that competes for a place."""

    score: float
    word: str
    is_sure: bool = False
    """Whether the space bar takes it, if it is first."""


def choices_of(history: History, context: str, typed: str) -> list[Choice]:
    found = history.suggestions(context, typed)
    return nlargest(_FROM_HISTORY, (Choice(_score(word, level, typed), word) for word, level in found))


def shown(offer: Offer | None, remembered: Sequence[Choice], typed: str, *, shift: bool) -> list[str]:
    """The words on the bar, from the model's offer, if it has one, and the history's choices."""

    def cased(choice: Choice) -> Choice:
        return choice._replace(word=choice.word[:1].upper() + choice.word[1:]) if shift else choice

    model = _choices_in(offer, typed) if offer else []
    choices = [*map(cased, remembered), *map(cased, model)]
    if model and remembered:
        choices += _promoted(max(map(cased, remembered)), model[0], typed)
    choices.sort(key=lambda choice: (choice.score, choice.is_sure), reverse=True)
    words = list(dict.fromkeys(choice.word for choice in choices))
    if typed and choices and choices[0].is_sure and words[0] != typed:  # the typed text takes a place
        return [word for word in words if word != typed][: _PLACES - 1]
    return words[:_PLACES]


def advice_on_strength(figures: Mapping[Metric, float]) -> list[str]:
    """A note for the owner, if the history gets in the model's way."""
    alone = figures.get(Metric.KEYSTROKES_SAVED, 0)
    merged = figures.get(Metric.BAR_KEYSTROKES_SAVED, 1)
    if alone < merged + _WORTH_A_SETTING:
        return []
    return [
        f"In this test, the model alone saved more keystrokes than the whole suggestion bar: {alone:.1%} "
        f'against {merged:.1%}. To try it alone, set "Transformer LM strength" to "always Transformer LM" '
        "under FUTO Keyboard's Advanced Parameters. The keyboard waits only 350 ms for the model, so set "
        "it back if suggestions go missing."
    ]


def _score(word: str, level: float, typed: str) -> float:
    """The app charges a completion for being rare, for completing at all, and for each further letter."""
    if not typed:
        return level
    untyped = len(word) - len(typed)
    cost = 1.1214 * (1 - level / TOP_LEVEL) + (0.4836 + 0.00624 * (untyped - 1)) * (untyped > 0)
    return 1e6 * (1 - cost / (1.1214 + 0.1 * len(typed)))


def _choices_in(offer: Offer, typed: str) -> list[Choice]:
    """If a word is spelled as it was typed, the others fall by a probability of one."""
    exact = [is_as_typed(word, typed) for word in offer.words]
    is_sure = offer.autocorrects or (any(exact) and len(typed) > 1)
    return [
        Choice(3.4e5 + 1.7e6 * (probability - (any(exact) and not is_exact)), word, is_sure)
        for word, probability, is_exact in zip(offer.words, offer.probabilities, exact, strict=True)
    ]


def _promoted(remembered: Choice, model: Choice, typed: str) -> list[Choice]:
    """The history's best word goes above the model's best, unless it is very rare or a single letter."""
    score, word, _ = remembered
    if word == model.word:
        return [Choice(score + model.score, word, is_sure=True)]
    if word == model.word.lower() or (score > _LEAST_TO_LEAD and (len(word) > 1 or word == typed)):
        return [Choice(max(score, model.score + 1), word, is_sure=True)]
    return []
