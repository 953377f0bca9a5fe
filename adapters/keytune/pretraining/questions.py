"""What the keyboard would ask a new model about each word of a line."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from keytune.data.batch import Question, Window
from keytune.keyboard.app.typist import TAPPED, Typist
from keytune.tokenizers.tokenizer import SPACE, Tokenizer
from keytune.tokenizers.words import Word, words_in

_FIRST_LETTERS = 1, 1, 1, 2, 2, 3  # typed before a word is completed, to draw from
_WORD = re.compile(r"[^\W\d_]+(?:['-][^\W\d_]+)*")
_BEGUN = 0.4  # the share of the words that are asked for by their first letters
_LATE = 0.2  # of the longer ones among those, after three letters or more
_RARE = 2e-5  # a word's share of the text, up to which it counts as rare
_RARE_TYPED = 0.45  # the share of the rare words that are typed to their end
_COMMON_TYPED = 0.16  # and of the commonest
_WELL_TYPED = 0.3  # of those that are typed to their end
_WRONG_KEYS = 0.3  # likewise
_SWAPPED = 0.12  # likewise. The rest are typed in a hurry, which may leave no slip
_WITH_ACCENTS = 0.5  # of the accented words. The others are typed on their plain letters' keys
_CLOSED = 0.15  # of the answers, which go on to the token that the keyboard's search does not wait for
_BREAKS = 0.3  # for each token, where there are no spaces


class WordFrequencies:
    def __init__(self, lines: Iterable[str]) -> None:
        self._counts = Counter(word for line in lines for word in _WORD.findall(line.lower()))
        self._total = max(1, self._counts.total())

    def share(self, word: str) -> float:
        return max(1, self._counts[word.lower()]) / self._total

    def rarest(self, count: int) -> list[str]:
        return [word for word, _ in self._counts.most_common()[-count:]]


class TypedQuestions:
    """Typos must outnumber well-typed rare words, or the model learns to copy any letters. The keyboard
    puts the typed letters first wherever its search finds them, so such a model repairs little.
    """

    def __init__(self, tokenizer: Tokenizer, typist: Typist, frequencies: WordFrequencies) -> None:
        self._tokenizer = tokenizer
        self._typist = typist
        self._frequencies = frequencies

    def on(self, window: Window, rng: np.random.Generator) -> Iterator[Question]:
        for word in words_in(window.tokens, self._tokenizer):
            if word.start < window.lead:
                continue
            draw = rng.random()
            if draw >= _BEGUN + self._typed_share(word.text) or not self._typist.askable([word]):
                continue
            question = self._begun(word, rng) if draw < _BEGUN else self._typed(word, rng)
            if question:
                yield question if rng.random() < _CLOSED else question.to_word_end()

    def _typed_share(self, word: str) -> float:
        """A word that the search does not find when it is typed well gets replaced."""
        rarity = min(1, math.sqrt(_RARE / self._frequencies.share(word)))
        return max(_COMMON_TYPED, _RARE_TYPED * rarity)

    def _begun(self, word: Word, rng: np.random.Generator) -> Question | None:
        letters = min(len(word.text) - 1, _FIRST_LETTERS[rng.integers(len(_FIRST_LETTERS))])
        if len(word.text) > 4 and rng.random() < _LATE:
            letters = int(rng.integers(3, len(word.text)))
        if not word.text[:letters].isascii() and rng.random() < _WITH_ACCENTS:
            return self._typist.with_accents(word.start, word.text, letters, rng)
        return self._typist.completion(word.start, word.text, letters, rng)

    def _typed(self, word: Word, rng: np.random.Generator) -> Question | None:
        if not word.text.isascii() and rng.random() < _WITH_ACCENTS:
            return self._typist.with_accents(word.start, word.text, len(word.text), rng)
        draw = rng.random()
        if draw < _WELL_TYPED:
            return self._typist.well_typed(word.start, word.text, rng)
        if draw < _WELL_TYPED + _WRONG_KEYS:
            slip = self._typist.with_wrong_keys
        elif draw < _WELL_TYPED + _WRONG_KEYS + _SWAPPED:
            slip = self._typist.with_swapped_keys
        else:
            slip = self._typist.mistyped
        return slip(word.start, word.text, rng, as_taps=rng.random() < TAPPED)


class SpaceQuestions:
    """For text without spaces. The keyboard adds one to every context, and takes no word without one."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._space = np.array([tokenizer.ids[SPACE]], np.int32)

    def on(self, window: Window, rng: np.random.Generator) -> Iterator[Question]:
        tokenizer = self._tokenizer
        for place in range(max(1, window.lead), len(window.tokens)):
            token = window.tokens[place]
            if tokenizer.wordy[token] and tokenizer.plain[token] and rng.random() < _BREAKS:
                ending = self._space[: not tokenizer.pieces[token].endswith(SPACE)]
                yield Question(place, self._space, np.array([token, *ending], np.int32))
