"""Where a keyboard's letters are, and what the keyboard makes of a tap."""

import string
import unicodedata
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float64]
"""[n, 2]: x and y, from 0 to 1 across the keyboard and down from its top."""

_ROWS = {
    "qwerty": ("qwertyuiop", "asdfghjkl", "zxcvbnm"),
    "qwertz": ("qwertzuiop", "asdfghjkl", "yxcvbnm"),
    "azerty": ("azertyuiop", "qsdfghjklm", "wxcvbn'"),
}
LAYOUTS = tuple(_ROWS)
_BY_LANGUAGE = {"fr": "azerty"} | dict.fromkeys(("de", "cs", "sk", "sl", "hr", "hu"), "qwertz")

KEY = np.array([1 / 10, 1 / 4])
"""A key's width and height: ten to a row, and the space bar's row below the three of letters."""
_ASPECT = 1.4  # a key's height over its width, on a phone held upright

# The keyboard shares a tap among the keys under a disc of 0.292 key widths, drops shares under 5 %,
# and keeps four. A sunflower of points covers the disc evenly.
_TURNS = np.arange(64) + 0.5
_DISC = np.sqrt(_TURNS / len(_TURNS)) * np.exp(1j * _TURNS * np.pi * (3 - 5**0.5)) * 0.292
_FINGER = np.stack([_DISC.real, _DISC.imag / _ASPECT], axis=-1) * KEY
_TOUCHING = 1.5  # keys from centre to centre
_MIN_SHARE = 0.05
_NO_LETTER = 26
_BINS = _NO_LETTER + 1
_HALF_KEY = KEY / (2, 1)
_UNDECOMPOSED = str.maketrans("æðđħıłŋøœþ", "addhilnoot")  # each is a long press on that key


def usual_layout(language: str) -> str:
    return _BY_LANGUAGE.get(language, "qwerty")


def keys_of(word: str) -> list[int]:
    """The keys that spell a word, 0 to 25 for a to z. An accented letter is on its plain one's key."""
    return list(_keys_of(word))


@lru_cache(1 << 14)
def _keys_of(word: str) -> tuple[int, ...]:
    plain = unicodedata.normalize("NFKD", word.casefold()).translate(_UNDECOMPOSED)
    return tuple(ord(c) - ord("a") for c in plain if c in string.ascii_lowercase)


def keys_that_arrive(typed: str) -> list[int | None]:
    """What FUTO Keyboard passes on when accented letters are typed as such: `für` is f and a stale tap, None.

    It takes the n-th tap for each n-th byte that is a letter. So such a letter is lost, and later taps shift.
    """
    places = (place for place, byte in enumerate(typed.encode()) if chr(byte) in string.ascii_letters)
    tapped = (keys_of(typed[place])[:1] if place < len(typed) else [None] for place in places)
    return [key for keys in tapped for key in keys]


class Layout:
    def __init__(self, name: str) -> None:
        self.name = name
        self.centres: Points = np.zeros((26, 2))
        self._grid = np.full((3 + 2, 20 + 2), _NO_LETTER)  # in half keys, with a margin
        self._last_cell = np.array(self._grid.shape[::-1]) - 1.0
        for y, row in enumerate(_ROWS[name]):
            for x, letter in enumerate(row):
                for key in keys_of(letter):
                    left = 2 * x + 10 - len(row)
                    self.centres[key] = ((left + 1) / 2, y + 0.5) * KEY
                    self._grid[y + 1, left + 1 : left + 3] = key
        distances = np.linalg.norm((self.centres[:, None] - self.centres) / KEY, axis=-1)
        self.beside = [np.flatnonzero((row > 0) & (row < _TOUCHING)).tolist() for row in distances]
        """For each key, those that touch it."""

    def nearest(self, taps: Points) -> NDArray[np.intp]:
        """The letter that each tap types."""
        keys: NDArray[np.intp] = np.square((taps[:, None] - self.centres) / KEY).sum(-1).argmin(-1)
        return keys

    def shares(self, taps: Points) -> NDArray[np.float64]:
        """[taps, 26]: the weights with which the keyboard mixes the letters' embeddings."""
        half_keys = (taps[:, None] + _FINGER) / _HALF_KEY + 1
        cells = np.minimum(np.maximum(half_keys, 0), self._last_cell).astype(np.intp)
        under = self._grid[cells[..., 1], cells[..., 0]]
        under += _BINS * np.arange(len(taps))[:, None]  # each tap counts in bins of its own
        counts = np.bincount(under.ravel(), minlength=_BINS * len(taps))
        shares: NDArray[np.float64] = counts.reshape(-1, _BINS)[:, :_NO_LETTER] / len(_FINGER)
        shares[shares < _MIN_SHARE] = 0
        totals = np.add.reduce(shares, -1)
        if not totals.all():
            missed = totals == 0
            shares[missed, self.nearest(taps[missed])] = totals[missed] = 1
        shares /= totals[:, None]
        return shares


layout_named = cache(Layout)
