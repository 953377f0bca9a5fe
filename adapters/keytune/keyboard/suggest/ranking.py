"""The words that may be meant at one place in a text: what is likely there, and fits the typed letters."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keytune.ggml.formats import Floats
from keytune.keyboard.app.typist import Taps
from keytune.keyboard.suggest import english
from keytune.keyboard.suggest.capitals import STRAY_SHIFT, Capitals
from keytune.keyboard.suggest.fixes import Fixes, Meaning
from keytune.keyboard.suggest.habits import HABIT, Habits
from keytune.keyboard.suggest.next_words import NextWords
from keytune.keyboard.suggest.speller import Speller
from keytune.keyboard.suggest.terms import START, Case, is_word, terms_of, tidy
from keytune.keyboard.suggest.unlisted import UNLISTED_SHARE, Unlisted
from keytune.keyboard.suggest.vocabulary import Vocabulary
from keytune.keyboard.suggest.word_list import WordList

_SPELLED = 200  # words whose exact cost is found
_ROUGH_UNIT = 1.4  # nats
_SPARE = 4  # words that the model scores, beyond those that are asked for
_HOPELESS = 0.02  # of the last that is asked for, under which a word is not scored
_EXACT_SHARE = 0.4  # of the model's probability. The rest is its estimate, which is kinder to rare words
_LISTED_SHARE = 0.005  # of general frequency, whatever the context
_UNFINISHED = 0.5  # how much less likely a look at the bar is in the middle of a word than at its end
_SHORT = 3  # letters
_TRUST_IF_SHORT = 0.3  # in the model's probability of an unlisted word
_TRUST = 0.01  # since the model has learned the common misspellings too
_NAME = 10.0  # times as likely to be unlisted, with a capital inside a sentence
_RARE = 2e-8  # the frequency of a word that the list only accepts
_IF_SUSPECT = 0.01
_IF_CORRECTED = 1e-5
_FIXED = 1e-5  # the least probability of what a typo was corrected to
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
    unlisted: Unlisted
    spellings: dict[int, str]
    """Of the words whose capitals are not in doubt."""
    dictionary: dict[int, float]
    """The personal dictionary's entries, each with its probability in any context."""
    next_words: NextWords
    habits: Habits
    fixes: Fixes
    speller: Speller


class Guess(NamedTuple):
    text: str
    weight: float
    """If the typed letters are its start or all of it."""
    finished_weight: float
    """If they are all of it."""
    certainty: float = 1.0
    """Of its capitals."""
    cost: float = 0.0
    """Of the slips that make the typed letters of all of it, in nats."""
    joined: str = ""
    """The context's last word, if that is a part of it."""


class Guesses(NamedTuple):
    best: list[Guess]
    total: float
    """The weight of all words, not just the best."""
    finished_total: float
    is_name: bool
    """Whether the letters have a capital inside a sentence."""
    meaning: Meaning
    """What the person's corrections say of the letters."""


class _Fitting(NamedTuple):
    """Words, with the chances of the typed letters if each is begun, and if it is finished."""

    words: NDArray[np.intp]
    if_begun: NDArray[np.float64]
    if_finished: NDArray[np.float64]


class _Split(NamedTuple):
    weight: float
    slip: float
    """The chance of typing its space so."""
    words: tuple[int, int]


class Place:
    """What is expected after a context. It is made once, and asked for each keystroke."""

    def __init__(self, sources: Sources, credit: Floats, context: str) -> None:
        self.context = context
        self._sources = sources
        vocabulary = sources.vocabulary
        terms = terms_of(context)
        stands_alone = tidy(context).rstrip(" ").rpartition(" ")[2] == terms[-1]
        self._last_word = terms[-1] if stands_alone and is_word(terms[-1]) else ""
        shouts = context.isupper() and len(self._last_word) > 1
        self._capitals = Capitals(
            vocabulary, sources.habits, sources.spellings, opens=terms[-1] == START, shouts=shouts
        )
        self._estimates = sources.next_words.read(context.lower() if shouts else context)
        own, self._model_share = sources.habits.expected(terms)
        own += np.float32(self._model_share * _LISTED_SHARE) * vocabulary.frequencies.values
        own[list(sources.dictionary)] += np.fromiter(sources.dictionary.values(), np.float32)
        own[sources.fixes.meant()] += np.float32(_FIXED)
        self._without_model = own
        self._credit = credit
        self._estimated = np.zeros_like(own)
        self._estimated[: self._estimates.shape[1]] = self._estimates.sum(0)
        self._prior: Floats = (own + self._model_share * self._estimated) * self._credit

    def guesses(self, typed: str, taps: Taps | None, count: int) -> Guesses:
        """Rough figures choose the few words that the model then scores. The others only add to the sums."""
        prior = self._after_capital if self._is_name(typed) else self._prior
        meaning = self._sources.fixes.meaning(typed.lower())
        fitting = self._fitting(typed, taps, prior, meaning) if typed else _likeliest(prior, count + _SPARE)
        weights = prior[fitting.words] * fitting.if_begun
        finished_weights = prior[fitting.words] * fitting.if_finished
        ranked = _largest(weights, count + _SPARE)
        is_best = finished_weights > finished_weights.max() / 4
        is_best[ranked] |= weights[ranked] > _HOPELESS * weights[ranked[:count][-1]]
        best = self._scored(typed, _Fitting(*(each[is_best] for each in fitting)))
        others = weights[~is_best].sum() if typed else prior.sum() - weights[is_best].sum() + UNLISTED_SHARE
        return Guesses(
            best=sorted((guess for guess in best if guess.weight), key=lambda guess: -guess.weight),
            total=float(others) + sum(guess.weight for guess in best),
            finished_total=float(finished_weights[~is_best].sum())
            + sum(guess.finished_weight for guess in best),
            is_name=self._is_name(typed),
            meaning=meaning,
        )

    def _is_name(self, typed: str) -> bool:
        return typed[:1].isupper() and not self._capitals.needs_capital

    @cached_property
    def _after_capital(self) -> Floats:
        shares = self._capitals.shares(self._estimates) + np.float32(STRAY_SHIFT)
        return self._prior * shares

    def _fitting(self, typed: str, taps: Taps | None, prior: Floats, meaning: Meaning) -> _Fitting:
        sources = self._sources
        vocabulary = sources.vocabulary
        letters = typed.lower()
        rough = sources.speller.rough_costs(letters, vocabulary.outlines)
        words = _largest(np.log(prior + np.float32(1e-36)) - np.float32(_ROUGH_UNIT) * rough, _SPELLED)
        words = np.array(sorted({*words.tolist(), vocabulary.find(letters), *meaning.words}))
        texts = [vocabulary.words[word] for word in words.tolist()]
        costs = sources.speller.costs(letters, taps if len(letters) == len(typed) else None, texts)
        finished = np.exp(-costs.finished, dtype=np.float64)
        for word, times in meaning.words.items():
            place = words.searchsorted(word)
            finished[place] = max(finished[place], times / (times + _KNOWN_FIX))
        begun = np.maximum(finished, _UNFINISHED * np.exp(-costs.begun, dtype=np.float64))
        has_letters = np.array([text[0].isalnum() for text in texts])  # as an emoji has not
        return _Fitting(words, begun * has_letters, finished * has_letters)

    def _scored(self, typed: str, fitting: _Fitting) -> list[Guess]:
        """With the typed letters as they stand, as two words, and as the end of the last word."""
        words = fitting.words.tolist()
        groups = [self._capitals.spellings(word) for word in words]
        is_listed = self._prior[self._sources.vocabulary.find(typed.lower())] > 0
        as_typed = [typed] if any(map(str.isalnum, typed)) and not is_listed else []
        splits = {self._spelled(split, typed): split for split in self._splits(typed)}
        exact = self._sources.next_words.probabilities([*groups, *([text] for text in [*as_typed, *splits])])

        guesses = []
        for word, texts, begun, finished in zip(
            words, groups, fitting.if_begun, fitting.if_finished, strict=True
        ):
            by_model = {text: exact[text] for text in texts}
            text, certainty, fit = self._capitals.spell(word, typed, by_model)
            weight = fit * self._probability(word, sum(by_model.values()))
            cost = -math.log(finished) if finished else math.inf
            guesses.append(Guess(text, float(weight * begun), float(weight * finished), certainty, cost))
        whole = {text: self._unlisted(text, exact[text]) for text in as_typed}
        for text, split in splits.items():
            whole[text] = _EXACT_SHARE * split.slip * exact[text] + (1 - _EXACT_SHARE) * split.weight
        return [
            *guesses,
            *(Guess(text, weight, weight) for text, weight in whole.items()),
            *self._joined(typed),
        ]

    def _probability(self, word: int, exact: float) -> float:
        estimate = float(self._estimated[word]) or exact
        by_model = _EXACT_SHARE * exact + (1 - _EXACT_SHARE) * estimate
        return float(self._credit[word] * (self._without_model[word] + self._model_share * by_model))

    def _unlisted(self, typed: str, by_model: float) -> float:
        word = typed.lower()
        word_list = self._sources.word_list
        trust = _TRUST_IF_SHORT if len(word) <= _SHORT and word not in word_list.slips else _TRUST
        by_letters = self._sources.unlisted.probability(word) * (_NAME if self._is_name(typed) else 1)
        american = self._sources.vocabulary.find(english.as_american(word)) if word_list.is_english else 0
        as_british = float(self._prior[american])
        return trust * by_model + by_letters + as_british + _RARE * word_list.accepts(word)

    def _splits(self, typed: str) -> list[_Split]:
        """The likeliest pairs of words that the letters could be."""
        find = self._sources.vocabulary.find
        letters = typed.lower()
        splits = []
        for cut in range(1, len(letters)):
            if first := find(letters[:cut]):
                rests = {
                    letters[cut:]: _NO_SPACE,
                    letters[cut + 1 :]: _WRONG_SPACE * (letters[cut] in _ABOVE_SPACE),
                }
                for rest, slip in rests.items():
                    weight = slip * float(self._prior[first]) * self._frequency(find(rest))
                    splits.append(_Split(weight, slip, (first, find(rest))))
        return sorted((split for split in splits if split.weight), reverse=True)[:_SPLITS]

    def _spelled(self, split: _Split, typed: str) -> str:
        first, second = split.words
        rest = typed if typed.isupper() else typed[-1].lower()
        return f"{self._capitals.spell(first, typed, {}).text} {self._capitals.spell(second, rest, {}).text}"

    def _joined(self, typed: str) -> list[Guess]:
        find = self._sources.vocabulary.find
        last = self._last_word
        if not (last and typed and (whole := find((last + typed).lower()))):
            return []
        alone = self._frequency(find(last.lower())) + self._sources.unlisted.probability(last.lower())
        weight = min(1, _STRAY_SPACE * self._frequency(whole) / alone)
        return [Guess(last + typed, weight, weight, joined=last)]

    def _frequency(self, word: int) -> float:
        """Without the model, which has read another context than this word's."""
        frequency = self._sources.vocabulary.frequencies.values[word] + self._without_model[word]
        return float(self._credit[word] * frequency)


class Ranking:
    """It keeps what follows from all that has been learned, so it is stale once that changes."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._credit = _credit(sources)
        self._place: Place | None = None

    def after(self, context: str) -> Place:
        if not self._place or self._place.context != context:
            self._place = Place(self._sources, self._credit, context)
        return self._place


def _credit(sources: Sources) -> Floats:
    """For each word: 0 if it is blocked, and little if it seems to be a typo that was sent by mistake."""
    vocabulary = sources.vocabulary
    suspects = vocabulary.suspects.values
    uses = sources.habits.uses()[..., suspects]
    is_unproven = (uses.sum((0, 1)) < HABIT) & ~uses[0, Case.TITLE :].any(0)
    credit = np.ones(len(vocabulary), np.float32)
    credit[suspects[is_unproven]] = _IF_SUSPECT
    credit[sources.fixes.corrected()] = _IF_CORRECTED
    credit[[*sources.dictionary]] = credit[sources.fixes.insisted()] = 1
    credit *= vocabulary.allowed.values
    return credit


def _likeliest(prior: Floats, count: int) -> _Fitting:
    """Before the first key, any word fits, and none is finished."""
    words = _largest(prior, count)
    return _Fitting(words, np.ones(len(words)), np.zeros(len(words)))


def _largest(values: NDArray[np.floating], count: int) -> NDArray[np.intp]:
    """Their places, the largest first."""
    places = np.argpartition(values, -count)[-count:] if len(values) > count else np.arange(len(values))
    return places[np.argsort(-values[places])]
