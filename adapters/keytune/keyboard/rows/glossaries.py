"""Rows whose lines follow a glossary, as every prompt does once the personal dictionary has a word."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from keytune.data.batch import Opening, Row, Tokens, Window
from keytune.data.packing import packed
from keytune.keyboard.app.glossary import glossary_of, tokens_before_text
from keytune.keyboard.rows.asked_line import AskedLine
from keytune.model import Model
from keytune.tokenizers.words import words_in

_MIN_ROOM = 24  # places for the lines of a row
_SHARE_WITH_DICTIONARY = 0.5
_REAL = 0.5  # the share of the glossaries that end as the person's own does, if there is one
_STRETCHED = 0.5  # the share that stand for longer ones
_USED = 0.25  # the share that name a word of their row, so that a model goes on heeding them
_NAMES = 0.6  # the share of their words that have a capital
_LONGEST = 220  # tokens in a real glossary
_FIRST_WORD = Opening(0, 0, 0)
"""Marks a window that holds a message's first word. That is asked without the line ends after a glossary."""


class Length(NamedTuple):
    """A kind of glossary."""

    places: int
    """That it may take of its row."""
    min_words: int
    max_words: int
    share: float
    """Of the lines, which follow one of this kind."""

    def fits(self, context: int) -> bool:
        return context - self.places >= _MIN_ROOM


SHORT = Length(24, 1, 8, 0.2)


class Glossaries:
    """Long ones are dear. So a short one often stands as far from BOS as a long one's end."""

    def __init__(
        self,
        model: Model,
        rare_words: Sequence[str],
        dictionary: Sequence[str],
        context: int,
        rng: np.random.Generator,
        length: Length = SHORT,
    ) -> None:
        self._tokenizer = model.tokenizer
        self._words = [word.title() if rng.random() < _NAMES else word for word in rare_words]
        self._dictionary = dictionary
        self._context = context
        self._max_skip = min(_LONGEST, model.shape.context - context)
        self._rng = rng
        self._length = length
        self.share = _SHARE_WITH_DICTIONARY if dictionary else length.share
        self.room = context - length.places
        """For the lines of a row."""

    def takes(self, window: Window) -> bool:
        """Draws whether this line follows a glossary this time."""
        return window.size <= self.room and self._rng.random() < self.share

    def rows(self, lines: Iterable[AskedLine]) -> Iterator[Row]:
        return map(self._with_glossary, packed(self._windows(lines), self.room))

    def _windows(self, lines: Iterable[AskedLine]) -> Iterator[Window]:
        for window, questions, first_word in lines:
            if first_word and len(first_word.answer) <= self.room:  # it is another line's, maybe a long link
                at_start = (question for question in questions if question.fork == 0)
                yield Window(first_word.answer, opening=_FIRST_WORD).asking(at_start, self.room)
                questions = [question for question in questions if question.fork > 0]
            yield window.asking(questions, self.room)

    def _with_glossary(self, row: Row) -> Row:
        words = self._draw_words(row)
        room = self._context - sum(window.size for window in row)
        while words and len(tokens_before_text(words, self._tokenizer)) > room:
            words.pop(0)
        if not words:
            return [window._replace(opening=None) for window in row]
        before_text = tokens_before_text(words, self._tokenizer)
        alone = self._tokenizer.encode(glossary_of(words))
        skip = int(self._rng.integers(self._max_skip + 1)) if self._rng.random() < _STRETCHED else 0

        def after(tokens: Tokens) -> Opening:
            return Opening(min(len(tokens), len(before_text)), int(tokens[-1]), len(tokens) + skip)

        bos = Window(before_text[:1], lead=1)
        glossary = Window(before_text[1:], len(before_text) - 1, opening=Opening(1, before_text[0], 1 + skip))
        lines = (w._replace(opening=after(alone if w.opening is _FIRST_WORD else before_text)) for w in row)
        return [bos, glossary, *lines]

    def _draw_words(self, row: Row) -> list[str]:
        rng = self._rng
        if self._dictionary and rng.random() < _REAL:
            return list(self._dictionary[-self._length.max_words :])
        count = rng.integers(self._length.min_words, self._length.max_words + 1)
        words = [self._words[i] for i in rng.integers(len(self._words), size=count)]
        if rng.random() < _USED:
            in_row = [word for window in row for word in words_in(window.tokens, self._tokenizer)]
            rare = [word.text for word in in_row if word.end - word.start > 2 and word.text.isalpha()]
            if rare:
                words.insert(int(rng.integers(len(words) + 1)), rare[rng.integers(len(rare))])
        return words
