"""The keyboard's beam search for whole words, and its rules on what a word may hold."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from keytune.engine.branches import Branches, FedPath
from keytune.errors import ModelError
from keytune.ggml.formats import Floats
from keytune.keyboard.app.typist import LONGEST_ANSWER
from keytune.tokenizers.tokenizer import SPACE, Tokenizer

BEAM = 3
_PUNCTUATION = set('.!@#$%^&*()_=?/,\\][{};:"><+`~|\r\n\t\v\f')


class Beam(NamedTuple):
    probability: float
    tokens: tuple[int, ...]
    parent: int
    """The slot that its last token follows."""


class Rules(Protocol):
    answer_end: int | None
    """A token that ends a word without being part of it."""
    endings: set[int | None]
    weighs_by_place: bool
    """The keyboard's slip: it weighs a beam's n-th continuation by the n-th beam, and not by its own."""

    def restrict(self, p: Floats, word: tuple[int, ...]) -> None:
        """Turn the probabilities of any next token into those of the word's."""


class LeadingSpaceRules:
    """For a model that is not a keyboard's. Its word is whole once a space or punctuation follows."""

    weighs_by_place = False

    def __init__(self, tokenizer: Tokenizer, starts_line: bool) -> None:
        self._end = tokenizer.bos  # stands for all that can follow
        self.answer_end: int | None = self._end
        self.endings: set[int | None] = {self._end}
        spaced = np.array([piece.startswith(SPACE) for piece in tokenizer.pieces])
        of_word = np.array([*map(_PUNCTUATION.isdisjoint, tokenizer.pieces)]) & tokenizer.plain
        self._first = of_word & tokenizer.wordy & (spaced | starts_line)
        self._later = of_word & ~spaced

    def restrict(self, p: Floats, word: tuple[int, ...]) -> None:
        p *= self._later if word else self._first
        p[self._end] = 1 - p.sum() if word else 0


class WordRules:
    """The flags say whether letters were typed, and whether the first or all are capitals."""

    weighs_by_place = True

    def __init__(self, tokenizer: Tokenizer, typed: bool, capital: bool, shouting: bool) -> None:
        ids = tokenizer.ids

        def where(test: Callable[[str], bool]) -> NDArray[np.bool_]:
            return np.array([*map(test, tokenizer.pieces)])

        self._space = ids[SPACE]
        self._dash = ids.get("-")
        self.answer_end = ids.get("<XEC>") if typed else None
        self.endings = {*np.flatnonzero(where(lambda piece: piece.endswith(SPACE))).tolist(), self.answer_end}
        separators = where(lambda p: not _PUNCTUATION.isdisjoint(p) and ids[p] != self.answer_end)
        never = separators | where(lambda p: p == "-" + SPACE or (shouting and p != p.upper()))
        not_first = never | where(lambda p: p[0] in SPACE + "'-" or (capital and p[0].islower()))
        self._separators = np.flatnonzero(separators)
        self._later = (~never).astype(np.float32)
        self._first = (~not_first).astype(np.float32)

    def restrict(self, p: Floats, word: tuple[int, ...]) -> None:
        """Punctuation ends a word, so its share goes to the space."""
        p[self._space] += p.take(self._separators).sum()
        p *= self._later if word else self._first
        if word and word[-1] == self._dash:
            p[self._dash] = 0


class Search:
    """For the likeliest words after a prompt. `may_stop` is asked after each token, and can end it early."""

    def __init__(self, path: FedPath, rules: Rules, width: int, may_stop: Callable[["Search"], bool]) -> None:
        self.path = path
        self.rules = rules
        self.width = width
        self._may_stop = may_stop
        self.restart()

    def restart(self) -> None:
        self.growing = [Beam(1.0, (), 0)]
        self.finished: list[Beam] = []

    def advance(self, slots: Sequence[int], probabilities: Floats) -> None:
        """By one token, from the slot of each growing beam and the probabilities there."""
        rules = self.rules
        room = self.width - len(self.finished)
        longer = []
        for beam, slot, p in zip(self.growing, slots, probabilities, strict=True):
            rules.restrict(p, beam.tokens)
            for place in range(room):
                token = int(p.argmax())
                slips = rules.weighs_by_place and beam.tokens and place < len(self.growing)
                so_far = self.growing[place].probability if slips else beam.probability
                if p[token] > 0:
                    longer.append(Beam(so_far * float(p[token]), (*beam.tokens, token), slot))
                p[token] = 0
        best = sorted(longer, key=lambda beam: -beam.probability)[:room]
        self.finished += [beam for beam in best if beam.tokens[-1] in rules.endings]
        unfinished = (beam for beam in best if beam.tokens[-1] not in rules.endings)
        self.growing = [beam for beam in unfinished if len(beam.tokens) < LONGEST_ANSWER]
        if self.growing and self._may_stop(self):
            self.growing = []


def finish(searches: Sequence[Search], branches: Branches, pieces: int) -> None:
    """Side by side. `pieces` is the tokenizer's size.

    The tree must have room for all their prompts, and for any one whole search. Few searches go far, but if
    they do fill it, those that are left start again in two halves.
    """
    left = _advance_while_there_is_room(searches, branches, pieces)
    for search in left:
        search.restart()
    for half in filter(None, (left[: len(left) // 2], left[len(left) // 2 :])):
        finish(half, branches, pieces)


def _advance_while_there_is_room(searches: Sequence[Search], branches: Branches, pieces: int) -> list[Search]:
    """It gives those that have not ended."""
    slots, logits = branches.start([search.path for search in searches])
    while True:
        softmax(logits)
        end = 0
        for search in searches:
            start = end
            end += len(search.growing)
            search.advance(slots[start:end], logits[start:end, :pieces])
        del logits  # tens of megabytes
        searches = [search for search in searches if search.growing]
        growing = [(beam.parent, beam.tokens[-1]) for search in searches for beam in search.growing]
        if not 0 < len(growing) <= branches.free:
            return searches
        slots, logits = branches.grow(growing)


def softmax(logits: Floats) -> Floats:
    """Of each row, in place."""
    logits -= logits.max(-1, keepdims=True)
    np.exp(logits, out=logits)
    logits /= require_finite(logits.sum(-1, keepdims=True))
    return logits


def require_finite(predictions: Floats) -> Floats:
    if not np.isfinite(predictions).all():
        raise ModelError("The model's weights are unusable: its predictions are not finite.")
    return predictions
