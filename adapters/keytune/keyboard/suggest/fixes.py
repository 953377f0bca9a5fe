"""What the person's corrections say about typed letters. A typo is kept only as a hash."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keytune.keyboard.suggest.column import Column

_NO_WORD = 0
_INSISTED = -1


class Meaning(NamedTuple):
    words: Counter[int]
    """How often the letters were corrected to each word."""
    is_insisted: bool


class Fixes:
    def __init__(self) -> None:
        self._examples = Column(np.int32)
        self._typed = Column(np.int64)
        self._typed_words = Column(np.int32)
        self._meant = Column(np.int32)

    def add(self, example: int, typed: str, typed_word: int, meant: int) -> None:
        """`typed_word` is the letters' own number, if an earlier message has made them a word."""
        self._examples.extend([example])
        self._typed.extend([hash(typed)])
        self._typed_words.extend([typed_word])
        self._meant.extend([meant])

    def insist(self, example: int, typed: str, typed_word: int) -> None:
        self.add(example, typed, typed_word, _INSISTED)

    def remove(self, examples: Collection[int]) -> None:
        gone = np.isin(self._examples.values, list(examples))
        for column in self._typed, self._typed_words, self._meant:
            column.values[gone] = _NO_WORD

    def meaning(self, typed: str) -> Meaning:
        """Insisting on a word takes back its earlier corrections."""
        words = self._meant.values[self._typed.values == hash(typed)]
        insisted = np.flatnonzero(words == _INSISTED)
        since = insisted[-1] + 1 if len(insisted) else 0
        return Meaning(Counter(words[since:].tolist()), bool(since))

    def meant(self) -> NDArray[np.int32]:
        """The words and phrases that something was corrected to."""
        return self._meant.values.compress(self._meant.values > _NO_WORD)

    def corrected(self) -> NDArray[np.int32]:
        """The person's words that they have corrected."""
        return self._typed_words.values.compress(self._meant.values > _NO_WORD)

    def insisted(self) -> NDArray[np.int32]:
        return self._typed_words.values.compress(self._meant.values == _INSISTED)
