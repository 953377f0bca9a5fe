"""What the person's corrections say about typed letters. A typo is kept only as a hash."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from keytune.keyboard.suggest.column import Column

_INSISTED = -1


class Meaning(NamedTuple):
    words: Counter[int]
    """How often the letters were corrected to each word."""
    is_insisted: bool


class Fixes:
    def __init__(self) -> None:
        self._typed = Column(np.int64)
        self._words = Column(np.int32)
        self._examples = Column(np.int32)

    def add(self, example: int, typed: str, word: int) -> None:
        self._typed.extend([hash(typed)])
        self._words.extend([word])
        self._examples.extend([example])

    def insist(self, example: int, typed: str) -> None:
        self.add(example, typed, _INSISTED)

    def remove(self, examples: Iterable[int]) -> None:
        self._typed.values[np.isin(self._examples.values, list(examples))] = 0

    def meaning(self, typed: str) -> Meaning:
        """Insisting on a word takes back its earlier corrections."""
        words = self._words.values[self._typed.values == hash(typed)]
        insisted = np.flatnonzero(words == _INSISTED)
        since = insisted[-1] + 1 if len(insisted) else 0
        return Meaning(Counter(words[since:].tolist()), bool(since))
