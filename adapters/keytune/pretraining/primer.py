"""What a new model trains on: the text's lines, with the questions that the keyboard will ask of it."""

from collections.abc import Callable, Iterator

import numpy as np

from keytune.data.batch import Question, Row, Window
from keytune.data.layout import Layout
from keytune.data.packing import packed, windows
from keytune.data.tokenizer import SPACE, Tokenizer
from keytune.data.typist import LETTERS, TapRows, Typist
from keytune.data.words import words_in
from keytune.ggml.formats import Floats
from keytune.pretraining.script import Script
from keytune.pretraining.text import Text
from keytune.training.stream import Chance, Stream

_COMMON_TOKENS = 150
_COMMON_TYPOS, _OTHER_TYPOS = 0.06, 0.22  # for each word. The commonest are soon learned
_BREAKS = 0.3  # for each token, where there are no spaces
_AFTER_A_SPACE = 0.02  # of the lines. The keyboard puts one after an empty context too
_MEASURED_LINES = 500


class Primer:
    def __init__(
        self, text: Text, tokenizer: Tokenizer, script: Script, layout: Layout, context: int
    ) -> None:
        self._text, self._tokenizer, self._script, self._context = text, tokenizer, script, context
        self._space = np.array([tokenizer.ids[SPACE]], np.int32)
        self._common = tokenizer.plain.index(True) + _COMMON_TOKENS  # tokens are in order of frequency
        # The letters' embeddings are still moving, so a tap stays a mix of letters until it is trained on.
        self._typist = Typist(tokenizer, layout, TapRows(np.eye(len(LETTERS), dtype=np.float32)))

    def rates(self, lines: list[str]) -> tuple[float, float]:
        """The text's tokens, and the places that an epoch fills, judged by some of its lines."""
        some = lines[:_MEASURED_LINES]
        share = sum(len(line.encode()) + 1 for line in some) / self._text.size
        pieces = list(self._windows(some, np.random.default_rng(0)))
        return sum(len(w.tokens) - w.lead for w in pieces) / share, sum(w.size for w in pieces) / share

    def rows(self, rng: np.random.Generator, letters: Callable[[], Floats]) -> Stream:
        """`letters` gives their embeddings as they are at the time."""

        def block(number: int) -> Iterator[Row]:
            lines = self._text.block(number)
            for row in packed(
                self._windows([lines[i] for i in rng.permutation(len(lines))], rng), self._context
            ):
                yield [window._replace(questions=tuple(map(fed, window.questions))) for window in row]

        def fed(question: Question) -> Question:
            if question.offsets is None:
                return question
            return question._replace(offsets=np.einsum("tl,lw->tw", question.offsets, letters()))

        return Stream(block, Chance(rng, 0))

    def _windows(self, lines: list[str], rng: np.random.Generator) -> Iterator[Window]:
        for line in lines:
            tokens = self._tokenizer.encode(line)
            whole = (
                Window(np.append(self._space, tokens), 1) if rng.random() < _AFTER_A_SPACE else Window(tokens)
            )
            for window in windows([whole], self._context * 3 // 4):  # with room for questions
                questions, room = list[Question](), self._context - len(window.tokens)
                for question in self._questions(window, rng):
                    if question.size <= room:
                        questions.append(question)
                        room -= question.size
                yield window._replace(questions=tuple(questions))

    def _questions(self, window: Window, rng: np.random.Generator) -> Iterator[Question]:
        tokenizer, typist = self._tokenizer, self._typist
        if self._script.latin:
            words = [word for word in words_in(window.tokens, tokenizer) if word.start >= window.lead]
            chances = (
                _COMMON_TYPOS if max(window.tokens[w.start : w.end]) < self._common else _OTHER_TYPOS
                for w in words
            )
            for word in typist.askable(
                w for w, chance in zip(words, chances, strict=True) if rng.random() < chance
            ):
                yield typist.any_question([word], rng)
        elif not self._script.spaced:
            # The keyboard adds a space to every context, and its search takes no word without one.
            for place in range(max(1, window.lead), len(window.tokens)):
                token = window.tokens[place]
                if tokenizer.wordy[token] and tokenizer.plain[token] and rng.random() < _BREAKS:
                    ending = self._space[: not tokenizer.pieces[token].endswith(SPACE)]
                    yield Question(place, self._space, np.array([token, *ending], np.int32))
