"""A word's capitals, by the sentence, the shift key, the person's habit and the model."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from keytune.ggml.formats import Floats
from keytune.keyboard.suggest.habits import Habits
from keytune.keyboard.suggest.terms import Case, titled
from keytune.keyboard.suggest.vocabulary import Vocabulary

STRAY_SHIFT = 0.01
"""The chance that a word without a capital is begun with one, inside a sentence."""
_NO_SHIFT = 0.2  # that one with a capital is begun without
_MODEL_USES = 1.0  # the person's uses that weigh as much as the model's view
_MODEL_USES_IF_RARE = 0.1
_LOWER_USES = 0.4  # more for lower case, since the lists seldom count a name that often
_COMMON = 2e-6  # a frequency
_CAPITAL_OPENINGS = 3.0  # sentences that everyone is taken to have begun with a capital
_AT_OPENING = 0.3, 0, 1, 1  # the weight of a use there, by its case
_CASED = str.lower, titled, str.upper


class Spelled(NamedTuple):
    text: str
    certainty: float
    """That the word has these capitals here, whatever was typed."""
    fit: float
    """The chance of the typed capital, or of its absence, if this word was meant."""


class Capitals:
    """For one context. `listed` has the spellings that are not in doubt, such as the dictionary's."""

    def __init__(
        self, vocabulary: Vocabulary, habits: Habits, listed: Mapping[int, str], *, opens: bool, shouts: bool
    ) -> None:
        self._vocabulary = vocabulary
        self._habits = habits
        self._listed = listed
        self._opens = opens
        self._shouts = shouts
        self.needs_capital = opens or shouts
        """Then a typed capital says nothing of the word."""
        self._uses = habits.uses()
        self._inside, self._opening = self._uses

    def spellings(self, word: int) -> list[str]:
        """Those to ask the model for. The first is the usual one without the person's habit."""
        lower = self._vocabulary.words[word]
        usual = self._listed.get(word, lower)
        return list(dict.fromkeys([usual, lower, titled(lower), *self._used(word)]))

    def shares(self, estimates: Floats) -> Floats:
        """For every word, roughly how often it has a capital here. `estimates` are the model's."""
        by_model = np.zeros(len(self._vocabulary), np.float32)
        by_model[: estimates.shape[1]] = estimates[Case.TITLE] / (estimates.sum(0) + np.float32(1e-30))
        by_model[[word for word, text in self._listed.items() if text[0].isupper()]] = 1
        uses = self._inside.sum(0)
        shares: Floats = (uses - self._inside[Case.LOWER] + _MODEL_USES * by_model) / (uses + _MODEL_USES)
        return shares

    def spell(self, word: int, typed: str, by_model: Mapping[str, float]) -> Spelled:
        """`by_model` has the probabilities of its `spellings`."""
        weights = defaultdict(float, self._used(word))
        total = sum(by_model.values())
        is_known = word in self._listed or self._vocabulary.frequencies.values[word] > _COMMON
        uses = _MODEL_USES if is_known else _MODEL_USES_IF_RARE
        if self._opens or word in self._listed or not total:
            weights[self._listed.get(word, self._vocabulary.words[word])] += uses
        else:
            for text, probability in by_model.items():
                weights[text] += uses * probability / total
            weights[self._vocabulary.words[word]] += _LOWER_USES * is_known
        total = sum(weights.values())
        fits = {text: weight / total * self._chance(typed, text) for text, weight in weights.items()}
        best = max(fits, key=fits.__getitem__)
        fit = sum(fits.values())
        return Spelled(
            self._shifted(best, word, typed), weights[best] / total, 1 if self.needs_capital else fit
        )

    def _used(self, word: int) -> dict[str, float]:
        """A capital at a sentence's start says nothing of the word, and its absence there says little."""
        lower = self._vocabulary.words[word]
        used = defaultdict[str, float](float)
        for case, inside, opening in zip(Case, *self._uses[..., word].tolist(), strict=True):
            if count := inside + opening * _AT_OPENING[case]:
                used[self._habits.mixed_spelling(word) if case == Case.MIXED else _CASED[case](lower)] += (
                    count
                )
        return used

    def _chance(self, typed: str, text: str) -> float:
        if (
            not typed
            or typed[0].isupper() == text[0].isupper()
            or (self.needs_capital and typed[0].isupper())
        ):
            return 1
        return STRAY_SHIFT if typed[0].isupper() else _NO_SHIFT

    def _shifted(self, text: str, word: int, typed: str) -> str:
        is_shouted = typed.isupper() and (self._shouts or (len(typed) > 1 and not text.startswith(typed)))
        if is_shouted:
            return text.upper()
        if typed:
            return titled(text) if typed[0].isupper() and text[1:] == text[1:].lower() else text
        is_plain = text == text.lower()
        return titled(text) if self._opens and is_plain and self._opens_with_capital(word) else text

    def _opens_with_capital(self, word: int) -> bool:
        own = self._opening[:, word]
        return bool(own.sum() - own[Case.LOWER] + 2 * self._capital_openings > (own.sum() + 2) / 2)

    @cached_property
    def _capital_openings(self) -> float:
        """Their share of the person's sentences."""
        openings = self._opening.sum(axis=1)
        return float(1 - openings[Case.LOWER] / (openings.sum() + _CAPITAL_OPENINGS))
