"""How likely the typed letters are, if a given word was meant: an edit distance whose costs are in nats.

The libraries for edit distance weigh every letter alike, and know neither taps nor unfinished words.
"""

import re
import string
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keytune.ggml.formats import Floats
from keytune.keyboard.app.layout import KEY, Layout, keys_of
from keytune.keyboard.app.typist import Taps

OUTLINE = 12
"""How many of a word's first letters the rough search sees."""

_BESIDE = 4.5  # a key that touches the right one
_VOWEL = 4.6  # for another vowel
_SOUND = 5.2  # for a letter that can sound the same
_WRONG = 8.0
_SWAPPED = 4.8
_EXTRA = 6.4
_EXTRA_VOWEL = 5.8
_EXTRA_BESIDE = 5.8  # beside the key before or after it
_REPEATED = 4.2
_MISSING = 5.6
_MISSING_VOWEL = 4.8
_MISSING_TWIN = 3.2  # one of a double letter
_MISSING_MARK = 0.7  # an accent, an apostrophe, a hyphen, or a phrase's space
_FIRST_LETTER = 1.5  # more, since people who cannot spell a word still know how it starts
_TAP_SPREAD = 0.3  # in keys
_VOWELS = "aeiouy"
_SOUNDS = "cs", "ck", "sz", "ct", "st", "gj", "fv", "mn", "dt", "bp", "qc", "xs", "lr", "uw"
_OTHER = 26  # the key of any character but a to z
_UNTYPED = re.compile(r"[\u0300-\u036f'\- ]")
_ROUGH_SHIFT, _ROUGH_BESIDE, _ROUGH_WRONG = 2, 3, 5


class Costs(NamedTuple):
    begun: Floats
    """For each word, if the letters are its start or all of it."""
    finished: Floats
    """If they are all of it."""


def outlines_of(words: Sequence[str]) -> NDArray[np.uint8]:
    """[OUTLINE, words]: a byte for each first letter, without accents and apostrophes."""
    bare = [word if word.isascii() and word.isalpha() else _UNTYPED.sub("", _apart(word)) for word in words]
    return _codes(bare, OUTLINE).astype(np.uint8).T


class Speller:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._is_beside = np.zeros((_OTHER + 1, _OTHER + 1), np.bool_)
        for key, others in enumerate(layout.beside):
            self._is_beside[key, others] = True
        self._is_vowel = np.isin(np.arange(_OTHER + 1), keys_of(_VOWELS))
        self._misspelled = np.full((_OTHER + 1, _OTHER + 1), _WRONG, np.float32)
        self._misspelled[np.outer(self._is_vowel, self._is_vowel)] = _VOWEL
        for first, second in map(keys_of, _SOUNDS):
            self._misspelled[first, second] = self._misspelled[second, first] = _SOUND

    def rough_costs(self, typed: str, outlines: Sequence[NDArray[np.uint8]]) -> NDArray[np.uint8]:
        """Of all words at once: each typed letter is looked for at its own place, and near it."""
        costs = np.zeros(len(outlines[0]), np.uint8)
        for place, letter in enumerate(outlines_of([typed])[:, 0].tolist()):
            if not letter:
                break
            here = outlines[place]
            found = np.zeros(len(here), np.bool_)
            for near in outlines[max(0, place - 1 - place // 4) : place + 2 + place // 4]:
                found |= near == letter
            beside = found.copy()
            for key in keys_of(chr(letter)) if chr(letter) in string.ascii_lowercase else ():
                for other in self._layout.beside[key]:
                    beside |= here == ord("a") + other
            shift = _ROUGH_SHIFT if place < 3 else 1  # one early slip shifts all later letters
            costs += (here != letter).view(np.uint8) * np.uint8(shift)
            costs += (~found).view(np.uint8) * np.uint8(_ROUGH_BESIDE - shift)
            costs += (~beside).view(np.uint8) * np.uint8(_ROUGH_WRONG - _ROUGH_BESIDE)
        return costs

    def costs(self, typed: str, taps: Taps | None, words: Sequence[str]) -> Costs:
        """`typed` and the words are in lower case. There is a tap for each typed character."""
        parts = [_apart(character) for character in typed]
        points = [taps[place] if taps else None for place, part in enumerate(parts) for _ in part]
        letters = _codes(["".join(parts)], len(points))[0]
        spelled = [word if word.isascii() else _apart(word) for word in words]
        lengths = np.fromiter(map(len, spelled), np.intp, len(spelled))
        width = min(int(lengths.max()), 2 * len(letters) + 1)
        meant = np.ascontiguousarray(_codes(spelled, width).T)  # [width, words]
        meant_keys = _keys(meant)
        keys = _keys(letters).tolist()

        # A row has the cost of the letters so far for each start of each word. It is kept less the cost of
        # leaving that whole start out, which makes missing letters a running minimum.
        missing = self._missing(meant, meant_keys)
        left_out = np.zeros((width + 1, len(words)), np.float32)
        np.cumsum(missing, axis=0, out=left_out[1:])
        row = earlier = np.zeros_like(left_out)
        matched = np.zeros(meant.shape, np.bool_)
        for place, (letter, key, tap) in enumerate(zip(letters.tolist(), keys, points, strict=True)):
            matches = meant == letter
            costs = self._wrong(key, tap, is_first=not place).take(meant_keys)
            costs[matches] = 0
            new = row + self._extra(letters, keys, place)
            np.minimum(new[1:], row[:-1] + costs - missing, out=new[1:])
            swapped = earlier[:-2] + (_SWAPPED - missing[1:] - missing[:-1])
            np.minimum(new[2:], swapped, out=new[2:], where=matches[:-1] & matched[1:])
            for column in range(width):
                np.minimum(new[column + 1], new[column], out=new[column + 1])
            earlier, row, matched = row, new, matches
        row = row + left_out
        row[np.arange(width + 1)[:, None] > lengths] = np.inf
        finished = np.where(lengths > width, np.inf, row[lengths.clip(max=width), np.arange(len(words))])
        return Costs(row[1:].min(axis=0), finished.astype(np.float32))

    def _missing(self, meant: NDArray[np.uint32], keys: NDArray[np.intp]) -> Floats:
        costs = np.where(self._is_vowel, _MISSING_VOWEL, _MISSING).astype(np.float32).take(keys)
        costs[1:][meant[1:] == meant[:-1]] = _MISSING_TWIN
        costs[0] += _FIRST_LETTER
        is_accent = (meant >= 0x300) & (meant < 0x370)
        costs[is_accent | (meant == ord("'")) | (meant == ord("-")) | (meant == ord(" "))] = _MISSING_MARK
        return costs

    def _wrong(self, key: int, tap: tuple[float, float] | None, *, is_first: bool) -> Floats:
        """For each key that may have been meant."""
        slipped = np.where(self._is_beside[key], _BESIDE, np.inf)
        if tap is not None and key != _OTHER:
            slipped[:_OTHER] = np.minimum(slipped[:_OTHER] + 2, self._tapped(key, tap))
        costs: Floats = np.minimum(slipped, self._misspelled[key] + _FIRST_LETTER * is_first).astype(
            np.float32
        )
        return costs

    def _tapped(self, key: int, tap: tuple[float, float]) -> NDArray[np.float64]:
        """A tap far from its own letter was made on keys placed otherwise than ours, and says nothing."""
        distances = np.square((self._layout.centres - tap) / KEY).sum(-1)
        if distances[key] > 1:
            return np.where(self._is_beside[key, :_OTHER], _BESIDE, np.inf)
        costs: NDArray[np.float64] = (distances - distances[key]).clip(min=0) / (2 * _TAP_SPREAD**2)
        return costs

    def _extra(self, letters: NDArray[np.uint32], keys: list[int], place: int) -> float:
        if place and letters[place] == letters[place - 1]:
            return _REPEATED
        if self._is_beside[keys[place], keys[max(0, place - 1) : place + 2]].any():
            return _EXTRA_BESIDE
        return (_EXTRA_VOWEL if self._is_vowel[keys[place]] else _EXTRA) + _FIRST_LETTER * (not place)


def _apart(text: str) -> str:
    """Each accent is a character of its own, as each letter of a Korean syllable is."""
    return unicodedata.normalize("NFD", text).replace("ß", "ss")


def _codes(words: Sequence[str], width: int) -> NDArray[np.uint32]:
    """[words, width]: their first characters, and zeros after a short word."""
    return np.array(words, f"<U{width}").view(np.uint32).reshape(len(words), width)


def _keys(codes: NDArray[np.uint32]) -> NDArray[np.intp]:
    keys: NDArray[np.intp] = np.minimum(codes - np.uint32(ord("a")), _OTHER).astype(np.intp)
    return keys
