"""How likely some letters are to be a word that no list has, such as a name."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from keytune.keyboard.suggest.speller import outlines_of

UNLISTED_SHARE = 0.02
"""Of a text's words."""
_CODES = 32  # a letter's last five bits tell it from the others of its alphabet. 0 ends a word
_SMOOTHING = 20.0  # words
_FOREIGN_SHARE = 0.004  # of a text's words, those that are spelled like nothing in the list
_ANY_LETTER = 1 / 16


class Unlisted:
    """Such words are mostly spelled as the listed ones are, three letters at a time. Typos often are not."""

    def __init__(self, outlines: Sequence[NDArray[np.uint8]]) -> None:
        counts = np.bincount(_trigrams(np.array(outlines)), minlength=_CODES**3).reshape((_CODES,) * 3)
        probabilities = np.full(_CODES, 1 / _CODES)
        for seen in counts.sum((0, 1)), counts.sum(0), counts:
            probabilities = (seen + _SMOOTHING * probabilities) / (seen.sum(-1, keepdims=True) + _SMOOTHING)
        self._probabilities = probabilities.ravel()

    def probability(self, word: str) -> float:
        outline = outlines_of([word])
        later = max(0, len(word) + 1 - len(outline))
        as_listed = float(self._probabilities[_trigrams(outline)].prod()) * _ANY_LETTER**later
        return UNLISTED_SHARE * as_listed + _FOREIGN_SHARE * _ANY_LETTER ** (len(word) + 1)


def _trigrams(outlines: NDArray[np.uint8]) -> NDArray[np.uint16]:
    """Of each letter and each word's end, with the two letters before it."""
    codes = np.zeros((len(outlines) + 2, outlines.shape[1]), np.uint16)
    codes[2:] = outlines % _CODES
    is_in_word = np.ones(outlines.shape, np.bool_)
    is_in_word[1:] = outlines[:-1] > 0
    trigrams: NDArray[np.uint16] = ((codes[:-2] * _CODES + codes[1:-1]) * _CODES + codes[2:])[is_in_word]
    return trigrams
