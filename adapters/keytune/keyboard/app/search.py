"""The keyboard's beam search for whole words, and its rules on what a word may hold."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from operator import itemgetter
from typing import NamedTuple, Protocol
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from keytune.engine.branches import Branches, FedPath
from keytune.ggml.formats import Floats
from keytune.keyboard.app.typist import LONGEST_ANSWER
from keytune.tokenizers.tokenizer import SPACE, Tokenizer

BEAM = 3
_JOINERS = SPACE + "'-"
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


class _Kinds(NamedTuple):
    """For each piece, whether it is of that kind."""

    spaced: NDArray[np.bool_]
    separator: NDArray[np.bool_]
    joiner: NDArray[np.bool_]
    starts_small: NDArray[np.bool_]
    has_small: NDArray[np.bool_]


_KINDS = WeakKeyDictionary[Tokenizer, _Kinds]()


def _kinds_of(tokenizer: Tokenizer) -> _Kinds:
    if tokenizer not in _KINDS:
        kinds = (
            (
                p.endswith(SPACE),
                not _PUNCTUATION.isdisjoint(p),
                p[0] in _JOINERS,
                p[0].islower(),
                p != p.upper(),
            )
            for p in tokenizer.pieces
        )
        _KINDS[tokenizer] = _Kinds(*np.array([*kinds]).T)
    return _KINDS[tokenizer]


class WordRules:
    """The flags say whether letters were typed, and whether the first or all are capitals."""

    weighs_by_place = True

    def __init__(self, tokenizer: Tokenizer, typed: bool, capital: bool, shouting: bool) -> None:
        ids = tokenizer.ids
        kinds = _kinds_of(tokenizer)
        tokens = np.arange(len(tokenizer.pieces))
        self._space = ids[SPACE]
        self._dash = ids.get("-")
        self.answer_end = ids.get("<XEC>") if typed else None
        self.endings = {*np.flatnonzero(kinds.spaced).tolist(), self.answer_end}
        separators = kinds.separator & (tokens != (-1 if self.answer_end is None else self.answer_end))
        never = separators | (tokens == ids.get("-" + SPACE, -1)) | (kinds.has_small & shouting)
        not_first = never | kinds.joiner | (kinds.starts_small & capital)
        self._separators = np.flatnonzero(separators)
        self._later = (~never).astype(np.float32)
        self._first = (~not_first).astype(np.float32)

    def restrict(self, p: Floats, word: tuple[int, ...]) -> None:
        """Punctuation ends a word, so its share goes to the space."""
        p[self._space] += np.add.reduce(p[self._separators])
        p *= self._later if word else self._first
        if word and word[-1] == self._dash:
            p[self._dash] = 0


class Search:
    """For the likeliest words after a prompt. `may_stop` is asked after each token, and can end it early."""

    def __init__(
        self, path: FedPath, rules: Rules, width: int, may_stop: Callable[["Search"], bool] | None
    ) -> None:
        self.path = path
        self.rules = rules
        self.width = width
        self._may_stop = may_stop
        self.restart()

    def restart(self) -> None:
        self.growing = [Beam(1.0, (), 0)]
        self.finished: list[Beam] = []

    def advance(self, predictions: Iterator[tuple[int, Floats]]) -> None:
        """By one token. It takes a slot for each growing beam, with the probabilities there."""
        rules = self.rules
        room = self.width - len(self.finished)
        longer = []
        for beam, (slot, p) in zip(self.growing, predictions, strict=False):
            rules.restrict(p, beam.tokens)
            for place in range(room):
                token = int(p.argmax())
                chance = p.item(token)
                slips = rules.weighs_by_place and beam.tokens and place < len(self.growing)
                so_far = self.growing[place].probability if slips else beam.probability
                if chance > 0:
                    longer.append(Beam(so_far * chance, (*beam.tokens, token), slot))
                p[token] = 0
        longer.sort(key=itemgetter(0), reverse=True)
        self.growing = []
        for beam in longer[:room]:
            if beam.tokens[-1] in rules.endings:
                self.finished.append(beam)
            elif len(beam.tokens) < LONGEST_ANSWER:
                self.growing.append(beam)
        if self.growing and self._may_stop and self._may_stop(self):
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
    slots = branches.start([search.path for search in searches])
    while True:
        rows = chain.from_iterable(some[:, :pieces] for some in branches.probabilities(slots))
        predictions = zip(slots, rows, strict=True)
        for search in searches:
            search.advance(predictions)
        searches = [search for search in searches if search.growing]
        growing = [(beam.parent, beam.tokens[-1]) for search in searches for beam in search.growing]
        if not 0 < len(growing) <= branches.free:
            return searches
        slots = branches.grow(growing)
