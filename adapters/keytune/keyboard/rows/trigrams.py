"""How often a person wrote each run of three tokens."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from keytune.data.batch import Tokens, Window

_TOKEN_BITS = 21  # three fit in 64 bits


class Trigrams:
    def __init__(self, lines: Iterable[Window]) -> None:
        written = [_keys(line.tokens)[line.lead :] for line in lines]
        self._keys = np.sort(np.concatenate([np.empty(0, np.int64), *written]))

    def counts(self, tokens: Tokens) -> NDArray[np.intp]:
        """How often each token of a line was written after the same two. The start counts as tokens."""
        keys = _keys(tokens)
        return self._keys.searchsorted(keys, "right") - self._keys.searchsorted(keys, "left")


def _keys(tokens: Tokens) -> NDArray[np.int64]:
    ids = np.concatenate([[0, 0], tokens + 1], dtype=np.int64)
    return (ids[:-2] << 2 * _TOKEN_BITS) | (ids[1:-1] << _TOKEN_BITS) | ids[2:]
