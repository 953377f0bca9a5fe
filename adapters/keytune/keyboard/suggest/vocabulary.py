"""Every word that could be offered, by its number. The person's own are added as they come."""

from collections.abc import Mapping, Sequence

import numpy as np

from keytune.keyboard.suggest.column import Column
from keytune.keyboard.suggest.speller import OUTLINE, outlines_of
from keytune.keyboard.suggest.terms import MARKS
from keytune.keyboard.word_lists import WordLists


class Vocabulary:
    """Its words are in lower case. The marks come first, and are never offered."""

    def __init__(self, frequencies: Mapping[str, float], lists: WordLists) -> None:
        self._lists = lists
        self.words: list[str] = []
        self.numbers: dict[str, int] = {}
        self.frequencies = Column(np.float32)
        """In general text. 0 for a word that only the person's text has."""
        self.allowed = Column(np.bool_)
        self.outlines = [Column(np.uint8) for _ in range(OUTLINE)]
        self._add([*MARKS, *frequencies], [*[0.0] * len(MARKS), *frequencies.values()])
        self.allowed.values[: len(MARKS)] = False

    def __len__(self) -> int:
        return len(self.words)

    def number(self, word: str) -> int:
        """A new word is added."""
        if word not in self.numbers:
            self._add([word], [0])
        return self.numbers[word]

    def _add(self, words: Sequence[str], frequencies: Sequence[float]) -> None:
        self.numbers.update(zip(words, range(len(self), len(self) + len(words)), strict=True))
        self.words += words
        self.frequencies.extend(frequencies)
        self.allowed.extend(
            [not (self._lists.blocks(word) or self._lists.blocks_any(word)) for word in words]
        )
        for column, letters in zip(self.outlines, outlines_of(words), strict=True):
            column.extend(letters)
