"""What a run trains on: a person's lines and the base's own, with questions on both."""

import copy
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle, islice
from typing import Self

import numpy as np

from keytune.data.batch import Row, Tokens, Window
from keytune.data.entry import Entry
from keytune.data.example import Correction
from keytune.data.packing import offset_epoch, packed, windows
from keytune.keyboard.app.cuts import as_the_app_cuts
from keytune.keyboard.presets import Practice
from keytune.keyboard.rows.asked_line import AskedLine, asked_in_full
from keytune.keyboard.rows.glossaries import Glossaries
from keytune.keyboard.rows.questions import Questions
from keytune.keyboard.rows.trigrams import Trigrams
from keytune.keyboard.words.drills import Drills
from keytune.tokenizers.tokenizer import SPACE, Tokenizer
from keytune.tokenizers.words import words_in
from keytune.training.recipe import Recipe
from keytune.training.stream import Sampler, Stream

_BLOCK = 4096  # windows
_START_ANCHOR = 0.6
"""The least on the token after BOS. The keyboard never asks for it, so a change there is a loss alone."""

_UNFINISHED_WEIGHT = 0.1
_MEASURED = 256  # windows, from whose rows those of an epoch are estimated
_TYPO_AMONG_DRILLS = 3.0  # its weight, which must be like theirs, or they cost repairs
_CONTEXT_TOKENS = 8  # before a drill
_LONE_CONTEXT_TOKENS = 20  # where there are no examples, so that nothing else holds the model in place
_LONE_CONTEXT_WEIGHT = 4.0

_Piece = tuple[Window, Entry | Drills]
"""A person's line with its example, or any line with the drills that it carries."""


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

    def with_questions(self, questions: Questions) -> Self:
        """Its rows are drawn by the same sampler."""
        dataset = copy.copy(self)
        dataset._questions = questions
        return dataset

    def rows_in_epoch(self, entries: Sequence[Entry], drills: Drills | None = None) -> int:
        """Close to the number that `rows` makes of one pass."""
        pieces = [*self._pieces(entries), *self._carriers(drills, entries)]
        if (self._practice.random_offsets and not drills) or not pieces:
            return len(pieces)
        some = pieces[:: math.ceil(len(pieces) / _MEASURED)]
        before = self._sampler.save()
        rows = sum(1 for _ in self._epoch(some, []))
        self._sampler.restore(before)
        return round(rows * len(pieces) / len(some))

    def rows(self, entries: Sequence[Entry], known: Sequence[Entry], drills: Drills | None = None) -> Stream:
        """Without end: a batch runs on into the next epoch, so all are full. Each has new typos.

        `known` is the text that tells a habit from chance. A long text's epoch has several blocks, each
        of which takes windows from all over it.
        """
        recipe = self._recipe
        own = self._pieces(entries)
        carriers = self._carriers(drills, entries)
        blocks = math.ceil((len(own) + len(carriers)) / _BLOCK)
        anchored = bool(own and recipe.anchor)
        phrases = Trigrams(line for entry in known for line in entry.lines) if anchored else None
        starts = (
            [entry.lines[0] for entry in known if not entry.lines[0].lead]
            if self._practice.app_prompts
            else []
        )

        def block(number: int) -> Iterator[Row]:
            some = own[number % blocks :: blocks]
            if phrases:
                some = [(self._anchored(window, phrases), entry) for window, entry in some]
            if self._practice.random_offsets and not carriers:
                asked = [w.asking(self._questions.on_own(w, entry), recipe.context) for w, entry in some]
                return offset_epoch(asked, recipe.context, self._rng)
            return self._epoch([*some, *carriers[number % blocks :: blocks]], starts)

        return Stream(block, self._sampler)

    def _pieces(self, entries: Sequence[Entry]) -> list[tuple[Window, Entry]]:
        """A word that the person picked or insisted on counts twice."""
        return [
            (window, entry)
            for entry in entries
            for window in windows(self._lines(entry), self._recipe.context)
            for _ in range(2 if isinstance(entry.example, Correction) and entry.example.importance > 0 else 1)
        ]

    def _carriers(self, drills: Drills | None, entries: Sequence[Entry]) -> list[_Piece]:
        """The starts of the base's lines, or else of the person's. The base's predictions stay on them."""
        if drills is None:
            return []
        lines = cycle(self._replay or [entry.lines[0] for entry in entries])
        length, weight = (_CONTEXT_TOKENS, 1.0) if entries else (_LONE_CONTEXT_TOKENS, _LONE_CONTEXT_WEIGHT)
        starts = (
            Window(line.tokens[:length], anchor=1, weight=weight) for line in islice(lines, drills.lines)
        )
        return [(start, drills) for start in starts]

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
        weight = phrases.weights(window.tokens)
        weight[self._unfinished_endings(window.tokens)] *= _UNFINISHED_WEIGHT
        window = window._replace(anchor=anchor, weight=weight)
        return window.asking(self._questions.on_habits(window, counts), self._recipe.context)

    def _unfinished_endings(self, line: Tokens) -> list[int]:
        """Before punctuation, a word ends in a token with no space, which takes from the one with it.

        The app's search then ranks a word of several tokens too low, or gives it two places.
        """
        lasts = (word.end - 1 for word in words_in(line, self._tokenizer) if word.end - word.start > 1)
        return [place for place in lasts if not self._tokenizer.pieces[line[place]].endswith(SPACE)]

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
        plain_rows = packed((line.in_one(context) for line in self._asked(plain, openers, context)), context)
        if not (glossaries and glossed):
            return plain_rows
        ratio = (_tokens_in(glossed) / glossaries.room) / (max(1, _tokens_in(plain)) / context)
        return _mixed(plain_rows, glossaries.rows(self._asked(glossed, openers, glossaries.room)), ratio)

    def _asked(self, pieces: Sequence[_Piece], openers: Iterator[Window], room: int) -> Iterator[AskedLine]:
        lines = self._with_replay(pieces, openers, room)
        return lines if self._recipe.step_config.anchored else map(AskedLine.without_anchors, lines)

    def _with_replay(
        self, pieces: Sequence[_Piece], openers: Iterator[Window], room: int
    ) -> Iterator[AskedLine]:
        questions = self._questions
        owed = 0.0
        for window, source in pieces:
            if isinstance(source, Drills):
                typos = ([question] for question in questions.on_replayed(window, _TYPO_AMONG_DRILLS))
                yield from asked_in_full(window, [*source.on(window), *typos], room)
                continue
            opener = window if window.lead else next(openers, window)
            asked = questions.on_own(window, source)
            yield AskedLine(questions.without_blocked(window), asked, questions.first_word(opener))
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
