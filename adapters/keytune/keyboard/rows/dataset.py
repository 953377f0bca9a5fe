"""What a run trains on: a person's lines and the base's own, with questions on both."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle, islice

import numpy as np

from keytune.data.batch import Row, Tokens, Window
from keytune.data.entry import Entry
from keytune.data.example import Correction
from keytune.data.packing import offset_epoch, packed, windows
from keytune.keyboard.app.cuts import as_the_app_cuts
from keytune.keyboard.presets import Practice
from keytune.keyboard.rows.asked_line import AskedLine
from keytune.keyboard.rows.glossaries import Glossaries
from keytune.keyboard.rows.questions import Questions
from keytune.keyboard.rows.trigrams import Trigrams
from keytune.tokenizers.tokenizer import Tokenizer
from keytune.training.recipe import Recipe
from keytune.training.stream import Sampler, Stream

_BLOCK = 4096  # windows
_START_ANCHOR = 0.6
"""The least on the token after BOS. The keyboard never asks for it, so a change there is a loss alone."""

_Piece = tuple[Window, Entry]


class TuningDataset:
    def __init__(
        self,
        recipe: Recipe,
        practice: Practice,
        tokenizer: Tokenizer,
        questions: Questions,
        glossaries: Glossaries | None,
        replay: Sequence[Tokens],
        rng: np.random.Generator,
    ) -> None:
        self._recipe = recipe
        self._practice = practice
        self._tokenizer = tokenizer
        self._questions = questions
        self._glossaries = glossaries
        self._rng = rng
        self._replay = [Window(line[: recipe.context], anchor=1) for line in replay]
        self._sampler = Sampler(rng, len(replay))

    def rows_in_epoch(self, entries: Sequence[Entry]) -> int:
        """Close to the number that `rows` makes of one pass."""
        recipe = self._recipe
        pieces = self._pieces(entries)
        if self._practice.random_offsets:
            return len(pieces)
        own = sum(len(window.tokens) for window, _ in pieces)
        replayed = recipe.replay * sum(entry.tokens for entry in entries)
        tokens = own + replayed + self._questions.tokens_on([entry for _, entry in pieces], own, replayed)
        if self._glossaries:
            tokens *= 1 + self._glossaries.share * (recipe.context / self._glossaries.room - 1)
        return max(1, round(tokens / recipe.context))

    def rows(self, entries: Sequence[Entry], known: Sequence[Entry]) -> Stream:
        """Without end: a batch runs on into the next epoch, so all are full. Each has new typos.

        `known` is the text that tells a habit from chance. A long text's epoch has several blocks, each
        of which takes windows from all over it.
        """
        recipe = self._recipe
        pieces = self._pieces(entries)
        blocks = math.ceil(len(pieces) / _BLOCK)
        anchored = bool(pieces and recipe.anchor)
        phrases = Trigrams(line for entry in known for line in entry.lines) if anchored else None

        starts = (
            [entry.lines[0] for entry in known if not entry.lines[0].lead]
            if self._practice.app_prompts
            else []
        )

        def block(number: int) -> Iterator[Row]:
            some = pieces[number % blocks :: blocks]
            if phrases:
                some = [(self._anchored(window, phrases), entry) for window, entry in some]
            if self._practice.random_offsets:
                asked = [w.asking(self._questions.on_own(w, entry), recipe.context) for w, entry in some]
                return offset_epoch(asked, recipe.context, self._rng)
            return self._epoch(some, starts)

        return Stream(block, self._sampler)

    def _pieces(self, entries: Sequence[Entry]) -> list[_Piece]:
        """A word that the person picked or insisted on counts twice."""
        return [
            (window, entry)
            for entry in entries
            for window in windows(self._lines(entry), self._recipe.context)
            for _ in range(2 if isinstance(entry.example, Correction) and entry.example.importance > 0 else 1)
        ]

    def _lines(self, entry: Entry) -> Iterable[Window]:
        if not self._practice.app_prompts or isinstance(entry.example, Correction):
            return entry.lines
        return (part for line in entry.lines for part in as_the_app_cuts(line, self._tokenizer))

    def _anchored(self, window: Window, phrases: Trigrams) -> Window:
        """A phrase gives the same weight to the base however often it was written: absolute discounting."""
        counts = phrases.counts(window.tokens).clip(min=1)
        anchor = (self._recipe.anchor / counts).astype(np.float32)
        if not self._practice.app_prompts:
            return window._replace(anchor=anchor)
        if not window.lead:
            anchor[0] = max(anchor[0], _START_ANCHOR)
        return window._replace(anchor=anchor, weight=phrases.weights(window.tokens))

    def _epoch(self, pieces: Sequence[_Piece], starts: Sequence[Window]) -> Iterator[Row]:
        """First words are asked of all the `starts` alike, since the latest habit foretells them worst."""
        context = self._recipe.context
        glossaries = self._glossaries
        openers = (
            (starts[place] for place in cycle(self._rng.permutation(len(starts)))) if starts else iter(())
        )
        plain: list[_Piece] = []
        glossed: list[_Piece] = []
        for place in self._rng.permutation(len(pieces)):
            window, _ = pieces[place]
            part = glossed if glossaries and glossaries.takes(window) else plain
            part.append(pieces[place])
        plain_rows = packed((line.in_one(context) for line in self._with_replay(plain, openers)), context)
        if not (glossaries and glossed):
            return plain_rows
        ratio = (_tokens_in(glossed) / glossaries.room) / (max(1, _tokens_in(plain)) / context)
        return _mixed(plain_rows, glossaries.rows(self._with_replay(glossed, openers)), ratio)

    def _with_replay(self, pieces: Sequence[_Piece], openers: Iterator[Window]) -> Iterator[AskedLine]:
        questions = self._questions
        owed = 0.0
        for window, entry in pieces:
            opener = window if window.lead else next(openers, window)
            yield AskedLine(window, questions.on_own(window, entry), questions.first_word(opener))
            owed += self._recipe.replay * (len(window.tokens) - window.lead)
            while self._replay and owed > 0:
                general = self._replay[self._sampler.next_replay_line()]
                yield AskedLine(general, questions.on_replayed(general))
                owed -= len(general.tokens)


def _tokens_in(pieces: Sequence[_Piece]) -> int:
    return sum(len(window.tokens) for window, _ in pieces)


def _mixed(first: Iterator[Row], second: Iterator[Row], ratio: float) -> Iterator[Row]:
    """All the rows of both, with `ratio` of the second's after each of the first's."""
    owed = 0.0
    for row in first:
        yield row
        owed += ratio
        yield from islice(second, int(owed))
        owed %= 1
    yield from second
