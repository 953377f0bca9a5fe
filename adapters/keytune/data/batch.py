"""Rows of windows, as the arrays that the engine reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Tokens = NDArray[np.int32]


class Window(NamedTuple):
    """A run of one line's tokens. It is fed as BOS and all but the last, so it fills len(tokens) places."""

    tokens: Tokens
    lead: int = 0
    """How many of the first tokens are context only, with no loss."""


Row = Sequence[Window]


@dataclass(frozen=True)
class Batch:
    """Arrays of [rows, context]. A position of 0 starts a window; padding is unscored windows of one."""

    tokens: Tokens
    positions: Tokens
    targets: Tokens
    scored: NDArray[np.bool_]

    @classmethod
    def of(cls, rows: Sequence[Row], context: int, bos: int) -> Self:
        shape = len(rows), context
        tokens, scored = np.full(shape, bos, np.int32), np.zeros(shape, np.bool_)
        positions, targets = np.zeros(shape, np.int32), np.zeros(shape, np.int32)
        for r, row in enumerate(rows):
            start = 0
            for window in row:
                end = start + len(window.tokens)
                tokens[r, start + 1 : end] = window.tokens[:-1]
                positions[r, start:end] = range(end - start)
                targets[r, start:end] = window.tokens
                scored[r, start + window.lead : end] = True
                start = end
        return cls(tokens, positions, targets, scored)
