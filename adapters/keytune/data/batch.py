"""Rows of windows, as the arrays that the engine reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from keytune.ggml.formats import Floats

Tokens = NDArray[np.int32]


class Question(NamedTuple):
    """Letters typed at some point of a window, and the word that they stand for.

    It branches off: it sees the window's first `fork` tokens, and nothing else sees it. So a line
    can carry questions without being computed twice. Only the answer has a loss.
    """

    fork: int
    prompt: Tokens
    answer: Tokens
    offsets: Floats | None = None
    """[prompt, width]: what turns the embeddings of the prompt's letters into those of its taps."""
    anchor: float = 0.0

    @property
    def size(self) -> int:
        return len(self.prompt) + len(self.answer) - 1


class Window(NamedTuple):
    """A run of one line's tokens. It is fed as BOS and all but the last, so it fills len(tokens) places."""

    tokens: Tokens
    lead: int = 0
    """How many of the first tokens are context only, with no loss."""
    questions: tuple[Question, ...] = ()
    anchor: float | Floats = 0.0
    """The share of the base's whole prediction in the targets, or in each. The rest is the next token."""

    @property
    def size(self) -> int:
        return len(self.tokens) + sum(question.size for question in self.questions)


Row = Sequence[Window]


@dataclass(frozen=True)
class Batch:
    """Arrays of [rows, context]. Each window is followed by its questions; padding is unscored."""

    tokens: Tokens
    positions: Tokens
    targets: Tokens
    scored: NDArray[np.bool_]
    origins: Tokens
    """The column at which a place's window starts."""
    starts: Tokens
    """The same, but in a question the column at which the question starts."""
    anchors: Floats
    offsets: list[tuple[int, int, Floats]]
    """A row, a column, and what is added to the embeddings from there on."""

    @classmethod
    def of(cls, rows: Sequence[Row], context: int, bos: int, height: int | None = None) -> Self:
        """Empty rows fill it up to `height`."""
        shape = height or len(rows), context
        tokens = np.full(shape, bos, np.int32)
        scored = np.zeros(shape, np.bool_)
        positions = np.zeros(shape, np.int32)
        targets = np.zeros(shape, np.int32)
        origins = np.tile(np.arange(context, dtype=np.int32), (shape[0], 1))
        starts = origins.copy()
        anchors = np.zeros(shape, np.float32)
        offsets = []
        for r, row in enumerate(rows):
            end = 0
            for window in row:
                origin = end
                end += len(window.tokens)
                tokens[r, origin + 1 : end] = window.tokens[:-1]
                positions[r, origin:end] = range(end - origin)
                targets[r, origin:end] = window.tokens
                scored[r, origin + window.lead : end] = True
                starts[r, origin:end] = origin
                anchors[r, origin:end] = window.anchor
                for question in window.questions:
                    start = end
                    end += question.size
                    tokens[r, start:end] = np.concatenate([question.prompt, question.answer[:-1]])
                    positions[r, start:end] = np.arange(end - start) + question.fork + 1
                    targets[r, end - len(question.answer) : end] = question.answer
                    scored[r, end - len(question.answer) : end] = True
                    starts[r, start:end] = start
                    anchors[r, start:end] = question.anchor
                    if question.offsets is not None:
                        offsets.append((r, start, question.offsets))
                origins[r, origin:end] = origin
        return cls(tokens, positions, targets, scored, origins, starts, anchors, offsets)

    def visible(self) -> NDArray[np.bool_]:
        """[rows, query, key]: a place sees its own run up to itself, and in a question the shared tokens."""
        keys = np.arange(self.tokens.shape[1])
        shared = self.positions - (keys - self.starts)
        own = (self.starts[..., None] <= keys) & (keys <= keys[:, None])
        origins = self.origins[..., None]
        before: NDArray[np.bool_] = (origins <= keys) & (keys < origins + shared[..., None])
        return own | before
