"""Every word that could be offered, by its number. The person's own are added as they come."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from keytune.keyboard.suggest.column import Column
from keytune.keyboard.suggest.speller import OUTLINE, outlines_of
from keytune.keyboard.suggest.terms import MARKS
from keytune.keyboard.suggest.word_list import WordList
from keytune.keyboard.word_lists import WordLists


class Vocabulary:
    """Its words are in lower case. The marks come first, and are never offered."""

    def __init__(self, word_list: WordList, listed: Mapping[str, float], lists: WordLists) -> None:
        self._word_list = word_list
        self._lists = lists
        self.words: list[str] = []
        self._numbers: dict[str, int] = {}
        self.frequencies = Column(np.float32)
        """In general text. 0 for a word that only the person's text has."""
        self.allowed = Column(np.bool_)
        self._outlines = [Column(np.uint8) for _ in range(OUTLINE)]
        self.suspects = Column(np.int32)
        """The person's words that look like typos."""
        self._add([*MARKS, *listed], [*[0.0] * len(MARKS), *listed.values()])
        self.allowed.values[: len(MARKS)] = False

    def __len__(self) -> int:
        return len(self.words)

    @property
    def outlines(self) -> list[NDArray[np.uint8]]:
        """Each word's first letter, then each word's second, and so on."""
        return [column.values for column in self._outlines]

    def find(self, word: str) -> int:
        """0, which is the mark `OTHER`, for a word that it lacks."""
        return self._numbers.get(word, 0)

    def number(self, word: str) -> int:
        """A new word is added."""
        if word not in self._numbers:
            if self._word_list.looks_mistyped(word):
                self.suspects.extend([len(self)])
            self._add([word], [0])
        return self._numbers[word]

    def _add(self, words: Sequence[str], frequencies: Sequence[float]) -> None:
        self._numbers.update(zip(words, range(len(self), len(self) + len(words)), strict=True))
        self.words += words
        self.frequencies.extend(frequencies)
        self.allowed.extend([not self._lists.blocks_suggestion(word) for word in words])
        for column, letters in zip(self._outlines, outlines_of(words), strict=True):
            column.extend(letters)
