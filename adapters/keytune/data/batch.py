"""Rows of windows, as the arrays that the engine reads."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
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
    weight: float = 1.0
    """A negative one bans the answer: it is made less likely."""

    @property
    def size(self) -> int:
        return len(self.prompt) + len(self.answer) - 1

    def to_word_end(self) -> Self:
        """Without the token that closes the answer. The keyboard's search stops at the space before it."""
        return self._replace(answer=self.answer[:-1])


class Opening(NamedTuple):
    """What a window follows in place of BOS: a glossary, which is the first window of its row."""

    shared: int
    """How many of the row's first places it sees."""
    token: int
    """The glossary's last token. It is fed where BOS would be."""
    position: int
    """That token's. Past `shared`, it stands for a longer glossary."""


class Window(NamedTuple):
    """A run of one line's tokens. It is fed as BOS and all but the last, so it fills len(tokens) places."""

    tokens: Tokens
    lead: int = 0
    """How many of the first tokens are context only, with no loss."""
    questions: tuple[Question, ...] = ()
    anchor: float | Floats = 0.0
    """The share of the base's whole prediction in the targets, or in each. The rest is the next token."""
    opening: Opening | None = None
    start: int | None = None
    """The token that is fed first, if it is not BOS."""
    answers: NDArray[np.bool_] | None = None
    """In a conversation, the tokens that have a loss."""
    weight: float | Floats = 1.0
    """Of the tokens' losses, or of each."""

    @property
    def size(self) -> int:
        return len(self.tokens) + sum(question.size for question in self.questions)

    @property
    def scored_tokens(self) -> int:
        return len(self.tokens) - self.lead if self.answers is None else int(self.answers.sum())

    def answer_starts(self) -> list[int]:
        if self.answers is None:
            return []
        starts: list[int] = np.flatnonzero(self.answers & ~np.append(False, self.answers[:-1])).tolist()
        return starts

    def answer_ends(self) -> list[int]:
        if self.answers is None:
            return []
        ends: list[int] = (np.flatnonzero(self.answers & ~np.append(self.answers[1:], False)) + 1).tolist()
        return ends

    def whole_answers(self, room: int) -> Self:
        """A conversation up to the end of its last answer that fits, which may leave nothing."""
        assert self.answers is not None
        if self.size <= room:
            return self
        if self.questions:  # a preference pair is of use only whole
            return self._replace(questions=()).whole_answers(0)
        end = max((end for end in self.answer_ends() if end <= room), default=0)
        return self._replace(tokens=self.tokens[:end], answers=self.answers[:end])

    def asking(self, questions: Iterable[Question], room: int) -> Self:
        """With those of the questions that fit in so many places."""
        fitting = []
        room -= self.size
        for question in questions:
            size = question.size
            if size <= room:
                fitting.append(question)
                room -= size
        return self._replace(questions=(*self.questions, *fitting)) if fitting else self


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
    weights: Floats
    offsets: list[tuple[int, int, Floats]]
    """A row, a column, and what is added to the embeddings from there on."""
    openings: Tokens
    """[rows, context, 3]: the `Opening` of a place's window, or zeros."""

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
        weights = np.ones(shape, np.float32)
        offsets = []
        asked = []
        openings = np.zeros((*shape, len(Opening._fields)), np.int32)
        for r, row in enumerate(rows):
            end = 0
            for window in row:
                origin = end
                end += len(window.tokens)
                tokens[r, origin + 1 : end] = window.tokens[:-1]
                positions[r, origin:end] = range(end - origin)
                targets[r, origin:end] = window.tokens
                scored[r, origin + window.lead : end] = True if window.answers is None else window.answers
                if window.start is not None:
                    tokens[r, origin] = window.start
                starts[r, origin:end] = origin
                anchors[r, origin:end] = window.anchor
                weights[r, origin:end] = window.weight
                for question in window.questions:
                    fork, prompt, answer, moves, anchor, weight = question
                    start = end
                    last = start + len(prompt) - 1  # the place that is asked for the answer
                    end = last + len(answer)
                    tokens[r, start : last + 1] = prompt
                    if end > last + 1:
                        tokens[r, last + 1 : end] = answer[:-1]
                    targets[r, last:end] = answer
                    asked.append((r * context + start, end - start, last - start, fork, anchor, weight))
                    if moves is not None:
                        offsets.append((r, start, moves))
                origins[r, origin:end] = origin
                openings[r, origin:end] = window.opening or 0
        batch = cls(tokens, positions, targets, scored, origins, starts, anchors, weights, offsets, openings)
        batch._mark_questions(asked)
        return batch

    def _mark_questions(self, asked: Sequence[tuple[int, int, int, int, float, float]]) -> None:
        """Each has its start, size, unscored places, fork, anchor and weight. One by one would be slow."""
        table = np.array(asked).reshape(-1, 6)
        each = table.repeat(table[:, 1].astype(np.intp), 0)
        start, _, unscored, fork = each[:, :4].astype(np.intp).T
        within = np.arange(len(start)) - start.searchsorted(start)
        places = start + within
        self.positions.flat[places] = within + fork + 1
        self.scored.flat[places] = within >= unscored
        self.starts.flat[places] = start % self.tokens.shape[1]
        self.anchors.flat[places] = each[:, 4]
        self.weights.flat[places] = each[:, 5]

    def without_openings(self) -> Self:
        """Every window after BOS alone."""
        return replace(self, openings=np.zeros_like(self.openings))

    def fed(self) -> tuple[Tokens, Tokens]:
        """The tokens and the positions, with the openings in them."""
        shared, token, position = self.openings.transpose(2, 0, 1)
        return np.where((shared > 0) & (self.positions == 0), token, self.tokens), self.positions + position

    def parents(self) -> NDArray[np.intp]:
        """The last other place that each one sees, counted through all the rows, or -1."""
        rows, context = self.tokens.shape
        columns = np.arange(context)
        forks = np.where(self.positions > 0, self.origins + self.positions, self.openings[..., 0])
        after = np.where(self.starts < columns, columns, forks)
        return np.where(after > 0, after + context * np.arange(rows)[:, None], 0) - 1

    def visible(self) -> NDArray[np.bool_]:
        """[rows, query, key]: a place sees its own run up to itself, and in a question the shared tokens."""
        keys = np.arange(self.tokens.shape[1])
        shared = self.positions - (keys - self.starts)
        own = (self.starts[..., None] <= keys) & (keys <= keys[:, None])
        origins = self.origins[..., None]
        before: NDArray[np.bool_] = (origins <= keys) & (keys < origins + shared[..., None])
        glossary: NDArray[np.bool_] = keys < self.openings[..., :1]
        return own | before | glossary


def joined(batches: Sequence[Batch], together: int) -> Iterator[Batch]:
    """So many at a time as one, of their rows. All have the same height, so empty rows fill up the last."""
    rows, context = batches[0].tokens.shape
    empty = Batch.of([], context, int(batches[0].tokens[0, 0]), rows)
    arrays = [field.name for field in fields(Batch) if field.name != "offsets"]
    for start in range(0, len(batches), together):
        some = [*batches[start : start + together], *[empty] * together][:together]
        offsets = [
            (i * rows + r, column, values) for i, b in enumerate(some) for r, column, values in b.offsets
        ]
        yield Batch(
            offsets=offsets, **{name: np.concatenate([getattr(b, name) for b in some]) for name in arrays}
        )
