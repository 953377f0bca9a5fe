"""Words as fingers type them, and as the keyboard then puts them to its model."""

import string
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial

import numpy as np

from keytune.data.batch import Question, Tokens
from keytune.data.example import Correction, Example
from keytune.files.keyboard import CONTROLS, LETTERS
from keytune.ggml.formats import Floats
from keytune.keyboard.app.layout import KEY, Layout, Points, keys_of, keys_that_arrive
from keytune.tokenizers.tokenizer import Tokenizer
from keytune.tokenizers.words import Word

Taps = Sequence[tuple[float, float]]

LONGEST_WORD = 20
LONGEST_ANSWER = 10
"""In tokens. The keyboard's search goes no further."""

TAPPED = 0.5
"""The share of questions fed as taps. The keyboard gives plain letters for taps well inside a key."""

_SPREADS = 0.18, 0.36  # of taps round a key's centre, in keys: from 1 % to 30 % of them miss it
_STOCK = 256  # steady taps on each key
_SCATTER = KEY * (1, 0.7)
_SLIPS = {"drop": 0.06, "swap": 0.04, "double": 0.02}
_SHORT_BY_ONE = 0.2
_MORE_WRONG_KEYS = 0.08  # for each letter of a word that has one


@dataclass(frozen=True)
class TapRows:
    """The embeddings from which the keyboard makes a tap's."""

    letters: Floats  # [26, width]
    linear: Floats | None = None
    """[3, width], if the model has them: a tap is then x * the first + y * the second + the third."""


class Typist:
    """Makes questions for a model with autocorrect. Without `rows`, taps are fed as plain letters."""

    def __init__(self, tokenizer: Tokenizer, layout: Layout, rows: TapRows | None) -> None:
        self._tokenizer = tokenizer
        self._layout = layout
        self._rows = rows
        self._letters = [tokenizer.ids[piece] for piece in LETTERS]
        self._open, self._close, self._end = (tokenizer.ids[p] for p in CONTROLS)
        self._answer = lru_cache(1 << 14)(partial(_answer, tokenizer, self._end))

    def has_keys_for(self, word: str) -> bool:
        return has_keys_for(word)

    def can_type(self, word: str) -> bool:
        """Whether the keyboard could suggest this word from its letters."""
        return has_keys_for(word) and len(self._answer(word)) <= LONGEST_ANSWER

    def letters_in(self, question: Question) -> str:
        return "".join(string.ascii_lowercase[self._letters.index(token)] for token in question.prompt[1:-1])

    def askable(self, words: Iterable[Word]) -> list[Word]:
        return [word for word in words if len(word.text) > 1 and self.can_type(word.text)]

    def mistyped(self, fork: int, word: str, rng: np.random.Generator, *, as_taps: bool) -> Question:
        taps = hurried_taps(word, self._layout, rng)
        return self.question(fork, self._layout.nearest(taps).tolist(), word, taps if as_taps else None)

    def with_wrong_keys(self, fork: int, word: str, rng: np.random.Generator, *, as_taps: bool) -> Question:
        """The whole word, with one or more taps that land squarely on a key beside their own."""
        keys = keys_of(word)
        wrong = rng.random(len(keys)) < _MORE_WRONG_KEYS
        wrong[rng.integers(len(keys))] = True
        for place in np.flatnonzero(wrong):
            beside = self._layout.beside[keys[place]]
            keys[place] = beside[rng.integers(len(beside))]
        return self._steady(fork, keys, word, rng if as_taps else None)

    def with_swapped_keys(self, fork: int, word: str, rng: np.random.Generator, *, as_taps: bool) -> Question:
        """The whole word, as in `teh`."""
        keys = keys_of(word)
        if len(keys) > 2:
            place = int(rng.integers(1, len(keys)))
            keys[place - 1], keys[place] = keys[place], keys[place - 1]
        return self._steady(fork, keys, word, rng if as_taps else None)

    def begun(self, fork: int, word: str, letters: int, rng: np.random.Generator | None = None) -> Question:
        """The word's first letters, all hit. With `rng` they are taps, a little off centre."""
        return self._steady(fork, keys_of(word)[:letters], word, rng)

    def completion(self, fork: int, word: str, letters: int, rng: np.random.Generator) -> Question:
        """`begun`, at times as taps."""
        return self.begun(fork, word, letters, rng if rng.random() < TAPPED else None)

    def well_typed(self, fork: int, word: str, rng: np.random.Generator) -> Question:
        return self.completion(fork, word, LONGEST_WORD, rng)

    def with_accents(self, fork: int, word: str, letters: int, rng: np.random.Generator) -> Question | None:
        """Its first letters as they are spelled, which the keyboard garbles. Of `ü` alone it asks nothing."""
        arriving = keys_that_arrive(word[:letters])
        keys = [int(rng.integers(len(LETTERS))) if key is None else key for key in arriving]
        return self._steady(fork, keys, word, rng) if keys else None

    def recorded(self, fork: int, example: Example | Correction) -> Question | None:
        """A real correction, if the example is one that the keyboard could make."""
        if not isinstance(example, Correction):
            return None
        word = example.committed.strip()
        if not self.can_type(word) or not 0 < len(keys_of(example.typed)) <= LONGEST_WORD:
            return None
        return self.tapped(fork, example.typed, example.taps or (), word)

    def tapped(self, fork: int, typed: str, taps: Taps, word: str) -> Question:
        """Real taps, one for each character typed. Without those, the letters are fed plain."""
        keys = keys_of(typed)
        on_letters = [tap for tap, c in zip(taps, typed, strict=False) if keys_of(c)]
        if len(on_letters) != len(keys):
            return self.question(fork, keys, word, None)
        points = np.array(on_letters, np.float64)
        if self._rows and self._rows.linear is None:
            # A tap far from its letter was made on keys placed otherwise than ours.
            centres = self._layout.centres[keys]
            points = np.where((abs(points - centres) <= KEY * 0.75).all(-1, keepdims=True), points, centres)
        return self.question(fork, keys, word, points)

    def question(self, fork: int, keys: list[int], word: str, taps: Points | None) -> Question:
        rows = self._rows
        if rows and rows.linear is not None:  # such a model is never given plain letters
            taps = self._layout.centres[keys] if taps is None else taps
            return self._question(fork, keys, word, taps @ rows.linear[:2] + rows.linear[2])
        if rows is None or taps is None:
            return self._question(fork, keys, word, None)
        return self._question(fork, keys, word, self._layout.shares(taps) @ rows.letters)

    def _steady(self, fork: int, keys: list[int], word: str, rng: np.random.Generator | None) -> Question:
        """With `rng`, the keys are tapped a little off centre. That is common, so they come from a stock."""
        rows = self._rows
        if not (rng and rows):
            return self.question(fork, keys, word, None)
        taps, shares = _steady_taps(self._layout)
        drawn = [key * _STOCK + int(_STOCK * rng.random()) for key in keys]
        if rows.linear is not None:
            return self.question(fork, keys, word, taps[drawn])
        return self._question(fork, keys, word, shares.take(drawn, 0) @ rows.letters)

    def _question(self, fork: int, keys: list[int], word: str, fed: Floats | Points | None) -> Question:
        """`fed` are the embeddings that stand in for the letters'."""
        prompt = np.array([self._open, *[self._letters[key] for key in keys], self._close], np.int32)
        offsets = None
        if self._rows and fed is not None:
            offsets = np.zeros((len(prompt), fed.shape[1]), np.float32)
            offsets[1:-1] = fed - self._rows.letters.take(keys, 0)
        return Question(fork, prompt, self._answer(word), offsets)


@cache
def _steady_taps(layout: Layout) -> tuple[Points, Floats]:
    """`_STOCK` on each key in turn, and the letters' shares in each."""
    rng = np.random.default_rng(0)
    taps = [_taps(layout, [key] * _STOCK, _SPREADS[0], rng) for key in range(len(LETTERS))]
    return np.concatenate(taps), np.concatenate([*map(layout.shares, taps)], dtype=np.float32)


def hurried_taps(word: str, layout: Layout, rng: np.random.Generator) -> Points:
    """With a hurried typist's slips, if any."""
    keys = keys_of(word)
    if len(keys) > 2:
        place = int(rng.integers(1, len(keys)))
        draw = rng.random()
        draw = draw - _SHORT_BY_ONE
        if draw < 0:
            keys.pop()
        elif (draw := draw - _SLIPS["drop"]) < 0:
            del keys[place]
        elif (draw := draw - _SLIPS["swap"]) < 0:
            keys[place - 1], keys[place] = keys[place], keys[place - 1]
        elif draw < _SLIPS["double"]:
            keys.insert(place, keys[place])
    return _taps(layout, keys, rng.uniform(*_SPREADS), rng)


def _taps(layout: Layout, keys: list[int], spread: float, rng: np.random.Generator) -> Points:
    taps: Points = layout.centres.take(keys, 0) + rng.normal(0, spread, (len(keys), 2)) * _SCATTER
    return np.minimum(np.maximum(taps, 0, out=taps), 1, out=taps)


@lru_cache(1 << 14)
def has_keys_for(word: str) -> bool:
    letters = word.replace("'", "").replace("-", "")
    is_word = word[:1].isalpha() and letters.isalpha()
    return is_word and len(letters) <= len(keys_of(letters)) <= LONGEST_WORD and all(map(keys_of, letters))


def _answer(tokenizer: Tokenizer, end: int, word: str) -> Tokens:
    return np.append(tokenizer.encode(word), np.int32(end))
