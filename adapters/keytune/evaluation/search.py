"""The keyboard's beam search for whole words, and its rules on what a word may hold."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from keytune.data.tokenizer import SPACE, Tokenizer
from keytune.data.typist import LONGEST_ANSWER
from keytune.errors import ModelError
from keytune.ggml.formats import Floats

BEAM = 3
_PUNCTUATION = set('.!@#$%^&*()_=?/,\\][{};:"><+`~|\r\n\t\v\f')

_Word = tuple[int, ...]
_Beam = tuple[float, _Word]


class Rules(Protocol):
    answer_end: int | None
    """A token that ends a word without being part of it."""
    endings: set[int | None]

    def probabilities(self, logits: Floats, word: _Word) -> Floats:
        """Of the word's next token."""


class LeadingSpaceRules:
    """For a model that is not a keyboard's. Its word is whole once a space or punctuation follows."""

    def __init__(self, tokenizer: Tokenizer, starts_line: bool) -> None:
        self._end = tokenizer.bos  # stands for all that can follow
        self.answer_end: int | None = self._end
        self.endings: set[int | None] = {self._end}
        spaced = np.array([piece.startswith(SPACE) for piece in tokenizer.pieces])
        of_word = np.array([*map(_PUNCTUATION.isdisjoint, tokenizer.pieces)]) & tokenizer.plain
        self._first = of_word & tokenizer.wordy & (spaced | starts_line)
        self._later = of_word & ~spaced

    def probabilities(self, logits: Floats, word: _Word) -> Floats:
        p: Floats = _softmax(logits) * (self._later if word else self._first)
        p[self._end] = 1 - p.sum() if word else 0
        return p


class WordRules:
    """The flags say whether letters were typed, and whether the first or all are capitals."""

    def __init__(self, tokenizer: Tokenizer, typed: bool, capital: bool, shouting: bool) -> None:
        pieces = tokenizer.pieces
        ids = tokenizer.ids

        def where(test: Callable[[str], bool]) -> NDArray[np.intp]:
            return np.flatnonzero([*map(test, pieces)])

        self._size = len(pieces)
        self._space = ids[SPACE]
        self._dash = ids.get("-")
        self.answer_end = ids.get("<XEC>") if typed else None
        self.endings = {*where(lambda piece: piece.endswith(SPACE)).tolist(), self.answer_end}
        self._separators = where(lambda p: not _PUNCTUATION.isdisjoint(p) and ids[p] != self.answer_end)
        self._never = where(lambda p: p == "-" + SPACE or (shouting and p != p.upper()))
        self._not_first = where(lambda p: p[0] in SPACE + "'-" or (capital and p[0].islower()))

    def probabilities(self, logits: Floats, word: _Word) -> Floats:
        """Punctuation ends a word, so its share goes to the space."""
        p = _softmax(logits)[: self._size]
        p[self._space] += p[self._separators].sum()
        p[self._separators] = p[self._never] = 0
        if not word:
            p[self._not_first] = 0
        elif word[-1] == self._dash:
            p[self._dash] = 0
        return p


def _softmax(logits: Floats) -> Floats:
    odds: Floats = np.exp(logits - logits.max())
    odds /= odds.sum()
    return odds


def search(logits: Floats, logits_after: Callable[[Sequence[_Word]], Floats], rules: Rules) -> list[_Beam]:
    """From the logits after the prompt to the likeliest words, each with its probability."""
    growing: list[_Beam] = [(1.0, ())]
    finished: list[_Beam] = []
    while True:
        if not np.isfinite(logits).all():
            raise ModelError("The model's weights are unusable: its predictions are not finite.")
        longer = []
        for (so_far, word), row in zip(growing, logits, strict=True):
            p = rules.probabilities(row, word)
            for _ in range(BEAM):
                if p[token := int(p.argmax())] > 0:
                    longer.append((so_far * float(p[token]), (*word, token)))
                p[token] = 0
        best = sorted(longer, reverse=True)[: BEAM - len(finished)]
        finished += [beam for beam in best if beam[1][-1] in rules.endings]
        growing = [beam for beam in best if beam[1][-1] not in rules.endings]
        if not growing or len(growing[0][1]) == LONGEST_ANSWER:
            return finished
        logits = logits_after([word for _, word in growing])
