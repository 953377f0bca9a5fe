"""What a new model trains on: the text's lines, with the questions that the keyboard will ask of it."""

from collections.abc import Iterator

import numpy as np

from keytune.data.batch import Question, Row, Window
from keytune.data.layout import Layout
from keytune.data.packing import packed, windows
from keytune.data.tokenizer import SPACE, Tokenizer
from keytune.data.typist import LETTERS, TapRows, Typist
from keytune.data.words import words_in
from keytune.engine.network import Network
from keytune.files.architecture import EMBEDDING
from keytune.ggml.formats import Floats
from keytune.pretraining.script import Script
from keytune.pretraining.text import Text
from keytune.training.stream import Sampler, Stream

_COMMON_TOKENS = 150
_COMMON_TYPOS = 0.06  # for each word. The commonest are soon learned
_OTHER_TYPOS = 0.22
_BREAKS = 0.3  # for each token, where there are no spaces
_AFTER_A_SPACE = 0.02  # of the lines. The keyboard puts one after an empty context too
_MEASURED_LINES = 500


class PretrainDataset:
    def __init__(
        self, text: Text, tokenizer: Tokenizer, script: Script, layout: Layout, context: int
    ) -> None:
        self._text = text
        self._tokenizer = tokenizer
        self._script = script
        self._context = context
        self._space = np.array([tokenizer.ids[SPACE]], np.int32)
        self._common = tokenizer.plain.index(True) + _COMMON_TOKENS  # tokens are in order of frequency
        # The letters' embeddings are still moving, so a tap stays a mix of letters until it is trained on.
        self._typist = Typist(tokenizer, layout, TapRows(np.eye(len(LETTERS), dtype=np.float32)))

    def sizes(self, lines: list[str]) -> tuple[float, float]:
        """The text's tokens, and the places that an epoch fills, judged by some of its lines."""
        some = lines[:_MEASURED_LINES]
        share = sum(len(line.encode()) + 1 for line in some) / self._text.size
        pieces = list(self._windows(some, np.random.default_rng(0)))
        return sum(len(w.tokens) - w.lead for w in pieces) / share, sum(w.size for w in pieces) / share

    def rows(self, network: Network, rng: np.random.Generator) -> Stream:
        def block(number: int) -> Iterator[Row]:
            lines = self._text.block(number)
            shuffled = [lines[i] for i in rng.permutation(len(lines))]
            for row in packed(self._windows(shuffled, rng), self._context):
                letters = letter_embeddings(network, self._tokenizer)
                yield [w._replace(questions=tuple(_embedded(q, letters) for q in w.questions)) for w in row]

        return Stream(block, Sampler(rng))

    def _windows(self, lines: list[str], rng: np.random.Generator) -> Iterator[Window]:
        for line in lines:
            tokens = self._tokenizer.encode(line)
            after_a_space = rng.random() < _AFTER_A_SPACE
            whole = Window(np.append(self._space, tokens), 1) if after_a_space else Window(tokens)
            for window in windows([whole], self._context * 3 // 4):  # with room for questions
                questions = []
                room = self._context - len(window.tokens)
                for question in self._questions(window, rng):
                    if question.size <= room:
                        questions.append(question)
                        room -= question.size
                yield window._replace(questions=tuple(questions))

    def _questions(self, window: Window, rng: np.random.Generator) -> Iterator[Question]:
        tokenizer = self._tokenizer
        if self._script.latin:
            words = [word for word in words_in(window.tokens, tokenizer) if word.start >= window.lead]
            common = {word for word in words if max(window.tokens[word.start : word.end]) < self._common}
            chosen = (w for w in words if rng.random() < (_COMMON_TYPOS if w in common else _OTHER_TYPOS))
            for word in self._typist.askable(chosen):
                yield self._typist.any_question([word], rng)
        elif not self._script.spaced:
            # The keyboard adds a space to every context, and its search takes no word without one.
            for place in range(max(1, window.lead), len(window.tokens)):
                token = window.tokens[place]
                if tokenizer.wordy[token] and tokenizer.plain[token] and rng.random() < _BREAKS:
                    ending = self._space[: not tokenizer.pieces[token].endswith(SPACE)]
                    yield Question(place, self._space, np.array([token, *ending], np.int32))


def letter_embeddings(network: Network, tokenizer: Tokenizer) -> Floats:
    """As the CPU has them now. A GPU may be a moment ahead."""
    first = tokenizer.ids[LETTERS[0]]
    return network.whole[EMBEDDING].value.read_rows(range(first, first + len(LETTERS)))


def _embedded(question: Question, letters: Floats) -> Question:
    if question.offsets is None:
        return question
    return question._replace(offsets=np.einsum("tl,lw->tw", question.offsets, letters))
