"""What a new model trains on: the text's lines, with the questions that the keyboard will ask of it."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np

from keytune.data.batch import Question, Row, Window
from keytune.data.packing import packed, windows
from keytune.engine.network import Network
from keytune.files.architecture import EMBEDDING
from keytune.files.keyboard import LETTERS
from keytune.ggml.formats import Floats
from keytune.keyboard.app.cuts import as_the_app_cuts
from keytune.keyboard.app.layout import Layout
from keytune.keyboard.app.typist import TapRows, Typist
from keytune.keyboard.rows.asked_line import AskedLine, first_word_of
from keytune.keyboard.rows.glossaries import SHORT, Glossaries, Length
from keytune.model import Model
from keytune.pretraining.questions import SpaceQuestions, TypedQuestions, WordFrequencies
from keytune.pretraining.script import Script
from keytune.pretraining.text import Text
from keytune.text.lines import trim_context
from keytune.tokenizers.tokenizer import Tokenizer
from keytune.training.stream import Sampler, Stream

_GLOSSARIES = SHORT._replace(share=0.12), Length(72, 8, 20, 0.05), Length(168, 28, 48, 0.025)
"""The longest is near the most that the keyboard sends. It takes two thirds of its row."""
_GLOSSARY_WORDS = 8000
_FIRST_WORDS = 0.5  # the share of the lines whose first word is asked after a lone space too
_COUNTED_BLOCKS = 8
_MEASURED_LINES = 500


class PretrainDataset:
    def __init__(self, text: Text, model: Model, script: Script, layout: Layout, context: int) -> None:
        self._text = text
        self._model = model
        tokenizer = self._tokenizer = model.tokenizer
        self._context = context
        frequencies = WordFrequencies(chain(*map(text.block, range(min(text.blocks, _COUNTED_BLOCKS)))))
        self._rare_words = frequencies.rarest(_GLOSSARY_WORDS) if script.spaced else []
        self._lengths = [length for length in _GLOSSARIES if self._rare_words and length.fits(context)]
        self._questions: TypedQuestions | SpaceQuestions | None = None
        if script.latin:
            # The letters' embeddings are still moving, so a tap stays a mix of letters until its step.
            typist = Typist(tokenizer, layout, TapRows(np.eye(len(LETTERS), dtype=np.float32)))
            self._questions = TypedQuestions(tokenizer, typist, frequencies)
        elif not script.spaced:
            self._questions = SpaceQuestions(tokenizer)

    def sizes(self, lines: list[str]) -> tuple[float, float]:
        """The text's tokens, and the places that an epoch fills, judged by some of its lines."""
        some = lines[:_MEASURED_LINES]
        share = sum(len(line.encode()) + 1 for line in some) / self._text.size
        asked = [
            line.in_one(self._context) for line in self._asked(some, self._context, np.random.default_rng(0))
        ]
        with_glossaries = 1 + sum(
            each.share * each.places / (self._context - each.places) for each in self._lengths
        )
        return sum(w.scored_tokens for w in asked) / share, with_glossaries * sum(
            w.size for w in asked
        ) / share

    def rows(self, network: Network, rng: np.random.Generator) -> Stream:
        glossaries = [
            Glossaries(self._model, self._rare_words, (), self._context, rng, each) for each in self._lengths
        ]

        def block(number: int) -> Iterator[Row]:
            for row in self._mixed_rows(self._text.block(number), glossaries, rng):
                letters = letter_embeddings(network, self._tokenizer)
                yield [w._replace(questions=tuple(_embedded(q, letters) for q in w.questions)) for w in row]

        return Stream(block, Sampler(rng))

    def _mixed_rows(
        self, lines: Sequence[str], glossaries: Sequence[Glossaries], rng: np.random.Generator
    ) -> Iterator[Row]:
        """Every line once, with or without a glossary. The kinds of row take turns at random."""
        context = self._context
        left = [lines[i] for i in rng.permutation(len(lines))]
        kinds = []
        weights = []
        for glossary in glossaries:
            count = int(glossary.share * len(lines))
            kinds.append(glossary.rows(self._asked(left[:count], glossary.room, rng)))
            weights.append(count / glossary.room)
            del left[:count]
        kinds.append(packed((line.in_one(context) for line in self._asked(left, context, rng)), context))
        weights.append(len(left) / context)
        while any(weights):
            kind = rng.choice(len(kinds), p=np.divide(weights, sum(weights)))
            rows = list(islice(kinds[kind], 1))
            if not rows:
                weights[kind] = 0
            yield from rows

    def _asked(self, lines: Sequence[str], room: int, rng: np.random.Generator) -> Iterator[AskedLine]:
        for line in lines:
            whole = Window(self._tokenizer.encode(line))
            parts = [whole] if trim_context(line) == line else as_the_app_cuts(whole, self._tokenizer)
            for window in windows(parts, room * 3 // 4):  # with room for questions
                questions = list(self._questions.on(window, rng)) if self._questions else []
                first_word = first_word_of(window, self._tokenizer) if rng.random() < _FIRST_WORDS else None
                yield AskedLine(window, questions, first_word)


def letter_embeddings(network: Network, tokenizer: Tokenizer) -> Floats:
    """As the CPU has them now. A GPU may be a moment ahead."""
    first = tokenizer.ids[LETTERS[0]]
    return network.whole[EMBEDDING].value.read_rows(range(first, first + len(LETTERS)))


def _embedded(question: Question, letters: Floats) -> Question:
    if question.offsets is None:
        return question
    return question._replace(offsets=np.einsum("tl,lw->tw", question.offsets, letters))
