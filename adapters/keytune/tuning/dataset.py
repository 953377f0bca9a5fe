"""What a run trains on: a person's lines and the base's own, with questions on both."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from keytune.data.batch import Question, Row, Tokens, Window
from keytune.data.corpus import Entry
from keytune.data.example import Correction
from keytune.data.packing import offset_epoch, packed, windows
from keytune.data.tokenizer import Tokenizer
from keytune.data.trigrams import Trigrams
from keytune.data.typist import Typist
from keytune.data.words import words_in
from keytune.engine.sampling import SAMPLE_TOKENS
from keytune.training.recipe import Recipe
from keytune.training.stream import Sampler, Stream

_BLOCK = 4096  # windows
_QUESTION_TOKENS = 9  # on average
_REPLAY_QUESTIONS = 0.6  # the share of the base's lines that get a question


class TuningDataset:
    def __init__(
        self,
        recipe: Recipe,
        tokenizer: Tokenizer,
        typist: Typist | None,
        replay: Sequence[Tokens],
        rng: np.random.Generator,
    ) -> None:
        self._recipe = recipe
        self._tokenizer = tokenizer
        self._typist = typist
        self._rng = rng
        self._replay = [Window(line[: recipe.context], anchor=1) for line in replay]
        self._sampler = Sampler(rng, len(replay))
        self.can_teach_words = bool(typist and recipe.teaches_words and recipe.adapter.changes_head)

    def rows_in_epoch(self, entries: Sequence[Entry]) -> int:
        """Close to the number that `rows` makes of one pass."""
        recipe = self._recipe
        pieces = self._pieces(entries)
        if recipe.random_offsets:
            return len(pieces)
        replayed = recipe.replay * sum(entry.tokens for entry in entries)
        tokens = sum(len(window.tokens) for window, _ in pieces) + replayed
        if self._typist:
            questions = sum(1 if _is_fix(entry) else recipe.questions for _, entry in pieces)
            tokens += _QUESTION_TOKENS * (questions + _REPLAY_QUESTIONS * replayed / SAMPLE_TOKENS)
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

        def block(number: int) -> Iterator[Row]:
            some = pieces[number % blocks :: blocks]
            if phrases:
                some = [(self._anchored(window, phrases), entry) for window, entry in some]
            if recipe.random_offsets:
                return offset_epoch([self._asked(*piece) for piece in some], recipe.context, self._rng)
            return packed(self._epoch(some), recipe.context)

        return Stream(block, self._sampler)

    def _pieces(self, entries: Sequence[Entry]) -> list[tuple[Window, Entry]]:
        """A word that the person picked or insisted on counts twice."""
        return [
            (window, entry)
            for entry in entries
            for window in windows(entry.lines, self._recipe.context)
            for _ in range(2 if isinstance(entry.example, Correction) and entry.example.importance > 0 else 1)
        ]

    def _anchored(self, window: Window, phrases: Trigrams) -> Window:
        """A phrase gives the same weight to the base however often it was written: absolute discounting."""
        counts = phrases.counts(window.tokens).clip(min=1)
        return window._replace(anchor=(self._recipe.anchor / counts).astype(np.float32))

    def _epoch(self, pieces: Sequence[tuple[Window, Entry]]) -> Iterator[Window]:
        owed = 0.0
        for place in self._rng.permutation(len(pieces)):
            window = self._asked(*pieces[place])
            yield window
            owed += self._recipe.replay * (len(window.tokens) - window.lead)
            while self._replay and owed > 0:
                general = self._replay[self._sampler.next_replay_line()]
                yield self._with(general, self._made_up(general, _REPLAY_QUESTIONS, anchor=1))
                owed -= len(general.tokens)

    def _asked(self, window: Window, entry: Entry) -> Window:
        if not isinstance(entry.example, Correction):
            return self._with(window, self._made_up(window, self._recipe.questions, self._recipe.anchor))
        whole = len(window.tokens) == len(entry.lines[0].tokens)
        if self._typist and whole and (_is_fix(entry) or self._rng.random() < self._recipe.questions):
            return self._with(window, self._typist.recorded(window.lead, entry.example))
        return window

    def _made_up(self, window: Window, chance: float, anchor: float) -> Question | None:
        if not self._typist or self._rng.random() >= chance:
            return None
        words = self._typist.askable(
            w for w in words_in(window.tokens, self._tokenizer) if w.start >= window.lead
        )
        return self._typist.any_question(words, self._rng)._replace(anchor=anchor) if words else None

    def _with(self, window: Window, question: Question | None) -> Window:
        fits = question and len(window.tokens) + question.size <= self._recipe.context
        return window._replace(questions=(question,)) if question and fits else window


def _is_fix(entry: Entry) -> bool:
    """Whether it is a correction in which something was corrected or chosen."""
    example = entry.example
    return isinstance(example, Correction) and (example.typed != example.committed or example.importance > 0)
