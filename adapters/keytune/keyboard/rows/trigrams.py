"""How often a person wrote each run of three tokens."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from keytune.data.batch import Tokens, Window
from keytune.ggml.formats import Floats

_TOKEN_BITS = 21  # three fit in 64 bits
_HABIT = 16  # times written, past which a token weighs no more


class Trigrams:
    def __init__(self, lines: Iterable[Window]) -> None:
        written = [_keys(line.tokens)[line.lead :] for line in lines]
        self._keys = np.sort(np.concatenate([np.empty(0, np.int64), *written]))
        _, counts = np.unique(self._keys, return_counts=True)
        self._mean_weight = float(np.average(_weights(counts), weights=counts)) if len(counts) else 1.0

    def counts(self, tokens: Tokens) -> NDArray[np.intp]:
        """How often each token of a line was written after the same two. The start counts as tokens."""
        keys = _keys(tokens)
        return self._keys.searchsorted(keys, "right") - self._keys.searchsorted(keys, "left")

    def weights(self, tokens: Tokens) -> Floats:
        """For each token's loss: more for a habit, and 1 on average over all that was written.

        A merge below full scale keeps only a share of each gain in log-odds. That costs a word the most
        if the base found it unlikely, so a habit has to be learned past the point where it comes first.
        """
        return _weights(self.counts(tokens)) / np.float32(self._mean_weight)


def _weights(counts: NDArray[np.intp]) -> Floats:
    weights: Floats = np.sqrt(counts.clip(1, _HABIT), dtype=np.float32)
    return weights


def _keys(tokens: Tokens) -> NDArray[np.int64]:
    ids = np.concatenate([[0, 0], tokens + 1], dtype=np.int64)
    return (ids[:-2] << 2 * _TOKEN_BITS) | (ids[1:-1] << _TOKEN_BITS) | ids[2:]
