"""The words that may be meant at one place in a text: what is likely there, times what fits the typed letters."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keytune.ggml.formats import Floats
from keytune.keyboard.app.typist import Taps
from keytune.keyboard.suggest.capitals import STRAY_SHIFT, Capitals
from keytune.keyboard.suggest.fixes import Fixes
from keytune.keyboard.suggest.habits import Habits
from keytune.keyboard.suggest.next_words import NextWords
from keytune.keyboard.suggest.speller import Speller
from keytune.keyboard.suggest.terms import START, is_word, terms_of, tidy
from keytune.keyboard.suggest.vocabulary import Vocabulary
from keytune.keyboard.suggest.word_list import WordList

_SPELLED = 256  # words whose exact cost is found
_SPARE = 5  # words that the model scores, beyond those that are asked for
_HOPELESS = 1e-3  # of the last of those, under which a word is not scored
_EXACT_SHARE = 0.7  # of the model's probability. The rest is its estimate, which is kinder to rare words
_LISTED_SHARE = 0.02  # of general frequency, whatever the context
_UNFINISHED = 0.3  # how much less likely a look at the bar is in the middle of a word than at its end
_UNKNOWN_BY_MODEL = 0.3
_UNKNOWN = 0.02  # the share of words that are in no list
_A_LETTER = 1 / 16  # the chance of each letter of such a word, and of its end
_RARE = 2e-8  # the frequency of a word that the list only accepts
_KNOWN_FIX = 3.0  # the odds against a typo that has been corrected once
_NO_SPACE = math.exp(-5.5)
_WRONG_SPACE = math.exp(-7.0)  # a key above the space bar, in its place
_ABOVE_SPACE = "cvbnm"
_STRAY_SPACE = math.exp(-8.0)
_SPLITS = 2


@dataclass(frozen=True)
class Sources:
    word_list: WordList
    vocabulary: Vocabulary
    listed: Mapping[int, str]
    """The spellings that are not in doubt."""
    dictionary: Mapping[int, float]
    """The personal dictionary's entries, each with its probability in any context."""
    next_words: NextWords
    habits: Habits
    fixes: Fixes
    speller: Speller


class Guess(NamedTuple):
    text: str
    begun: float
    """Its weight, if the typed letters are its start or all of it."""
    finished: float
    """If they are all of it."""
    certainty: float = 1.0
    """Of its capitals."""
    joins: bool = False


class Guesses(NamedTuple):
    best: list[Guess]
    begun: float
    """The weight of all words, not just the best."""
    finished: float


class Place:
    """What is expected after a context. It is made once, and asked for each keystroke."""

    def __init__(self, sources: Sources, context: str) -> None:
        self.context = context
        self._sources = sources
        vocabulary = sources.vocabulary
        terms = terms_of(context)
        is_glued = tidy(context).rstrip(" ").rpartition(" ")[2] != terms[-1]
        self._last_word = None if is_glued or not is_word(terms[-1]) else terms[-1]
        self._capitals = Capitals(vocabulary, sources.habits, sources.listed, opens=terms[-1] == START)
        self._estimates = sources.next_words.read(context)
        own, self._model_share = sources.habits.expected(terms)
        own += np.float32(self._model_share * _LISTED_SHARE) * vocabulary.frequencies.values
        own[list(sources.dictionary)] += np.fromiter(sources.dictionary.values(), np.float32)
        self._without_model = own
        self._prior = own.copy()
        self._prior[: self._estimates.shape[1]] += self._model_share * self._estimates.sum(0)
        self._prior *= vocabulary.allowed.values

    def guesses(self, typed: str, taps: Taps | None, count: int) -> Guesses:
        prior = self._prior
        if typed[:1].isupper() and not self._capitals.opens:
            prior = prior * (self._capitals.shares(self._estimates) + np.float32(STRAY_SHIFT))
        words, begun, finished = self._fitting(typed, taps, prior, count)
        weights = prior[words] * begun
        best = _largest(weights, count + _SPARE)
        best = best[weights[best] > _HOPELESS * weights[best[:count]].min(initial=1)]
        best = np.union1d(best, _largest(prior[words] * finished, 2))
        best = best[weights[best] > 0]
        guesses = self._scored(typed, words[best].tolist(), begun[best].tolist(), finished[best].tolist())
        others = np.delete(prior[words], best)
        all_begun = float(others @ np.delete(begun, best)) + sum(guess.begun for guess in guesses)
        all_finished = float(others @ np.delete(finished, best)) + sum(guess.finished for guess in guesses)
        if not typed:
            all_begun += float(prior.sum() - prior[words].sum()) + _UNKNOWN
        return Guesses(sorted(guesses, key=lambda guess: -guess.begun), all_begun, all_finished)

    def _fitting(
        self, typed: str, taps: Taps | None, prior: Floats, count: int
    ) -> tuple[NDArray[np.intp], NDArray[np.float64], NDArray[np.float64]]:
        """The words that are worth a look, and the chances of the letters if each is begun, and finished."""
        sources = self._sources
        if not typed:
            words = _largest(prior, count + _SPARE)
            return words, np.ones(len(words)), np.zeros(len(words))
        letters = typed.lower()
        rough = sources.speller.rough_costs(
            letters, [column.values for column in sources.vocabulary.outlines]
        )
        fixes = sources.fixes.meaning(letters).words
        itself = sources.vocabulary.numbers.get(letters, 0)
        words = _largest(np.log(prior + np.float32(1e-36)) - np.float32(1.4) * rough, _SPELLED)
        words = np.union1d(words, [itself, *fixes])
        texts = [sources.vocabulary.words[word] for word in words.tolist()]
        costs = sources.speller.costs(letters, taps if len(letters) == len(typed) else None, texts)
        finished = np.exp(-costs.finished, dtype=np.float64)
        for word, times in fixes.items():
            place = words.searchsorted(word)
            finished[place] = max(finished[place], times / (times + _KNOWN_FIX))
        begun = np.maximum(finished, _UNFINISHED * np.exp(-costs.begun, dtype=np.float64))
        has_letters = np.array([text[0].isalnum() for text in texts])
        return words, begun * has_letters, finished * has_letters

    def _scored(self, typed: str, words: list[int], begun: list[float], finished: list[float]) -> list[Guess]:
        """The model scores them all in one pass, with the typed letters as they stand and as two words."""
        groups = [self._capitals.spellings(word) for word in words]
        itself = self._sources.vocabulary.numbers.get(typed.lower())
        unlisted = [typed] if typed and itself not in words else []
        splits = self._splits(typed)
        scored = self._sources.next_words.probabilities([*groups, *([text] for text in [*unlisted, *splits])])
        guesses = []
        for word, spellings, exact, if_begun, if_finished in zip(
            words, groups, scored, begun, finished, strict=False
        ):
            text, certainty, fit = self._capitals.spell(word, typed, dict(zip(spellings, exact, strict=True)))
            probability = fit * self._probability(word, sum(exact))
            guesses.append(Guess(text, probability * if_begun, probability * if_finished, certainty))
        by_model = {
            text: exact for text, (exact,) in zip([*unlisted, *splits], scored[len(words) :], strict=True)
        }
        for text in unlisted:
            weight = self._unlisted(text, by_model[text])
            guesses.append(Guess(text, weight, weight))
        for text, (by_frequency, slip) in splits.items():
            weight = slip * (_EXACT_SHARE * by_model[text] + (1 - _EXACT_SHARE) * by_frequency)
            guesses.append(Guess(text, weight, weight))
        return guesses + self._joined(typed)

    def _probability(self, word: int, exact: float) -> float:
        estimate = float(self._estimates[:, word].sum()) if word < self._estimates.shape[1] else exact
        by_model = _EXACT_SHARE * exact + (1 - _EXACT_SHARE) * estimate
        return float(self._without_model[word]) + self._model_share * by_model

    def _unlisted(self, typed: str, by_model: float) -> float:
        word = typed.lower()
        is_rare = self._sources.word_list.accepts(word)
        return _UNKNOWN_BY_MODEL * by_model + _UNKNOWN * _A_LETTER ** (len(word) + 1) + _RARE * is_rare

    def _splits(self, typed: str) -> dict[str, tuple[float, float]]:
        """The likeliest two words that the letters could be, with their probability and that of the slip."""
        letters = typed.lower()
        found = []
        for cut in range(1, len(letters)):
            rests = {letters[cut:]: _NO_SPACE}
            if letters[cut] in _ABOVE_SPACE:
                rests[letters[cut + 1 :]] = _WRONG_SPACE
            for rest, slip in rests.items():
                first, second = (
                    self._sources.vocabulary.numbers.get(part, 0) for part in (letters[:cut], rest)
                )
                probability = float(self._prior[first]) * self._frequency(second)
                if probability:
                    found.append((probability * slip, probability, slip, first, second))
        splits = {}
        for _, probability, slip, first, second in sorted(found, reverse=True)[:_SPLITS]:
            begun = self._capitals.spell(first, typed, {}).text
            second_text = self._capitals.spell(second, typed if typed.isupper() else "a", {}).text
            splits[f"{begun} {second_text}"] = probability, slip
        return splits

    def _joined(self, typed: str) -> list[Guess]:
        """The last word and the typed letters as one, if that is a word."""
        numbers = self._sources.vocabulary.numbers
        last = self._last_word
        if not (last and typed and (whole := numbers.get((last + typed).lower()))):
            return []
        alone = self._frequency(numbers.get(last.lower(), 0)) + _UNKNOWN * _A_LETTER ** (len(last) + 1)
        weight = min(1, _STRAY_SPACE * self._frequency(whole) / alone)
        return [Guess(last + typed, weight, weight, joins=True)] if weight else []

    def _frequency(self, word: int) -> float:
        """Whatever the context."""
        vocabulary = self._sources.vocabulary
        if not vocabulary.allowed.values[word]:
            return 0
        return float(vocabulary.frequencies.values[word] + self._without_model[word])


def _largest(values: NDArray[np.floating], count: int) -> NDArray[np.intp]:
    """Their places, the largest first."""
    places = np.argpartition(values, -count)[-count:] if len(values) > count else np.arange(len(values))
    return places[np.argsort(-values[places])]
