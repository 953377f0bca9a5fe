"""What a run trains on: a person's lines with questions on them, their new words, and the base's own text."""

from collections.abc import Iterator, Sequence
from itertools import chain, count

import numpy as np

from keytune.data.batch import Question, Row, Tokens, Window
from keytune.data.corpus import Entry
from keytune.data.example import Correction
from keytune.data.packing import offset_epoch, packed, windows
from keytune.data.tokenizer import Tokenizer
from keytune.data.typist import TAPPED, Typist
from keytune.data.vocabulary import NewWord
from keytune.data.words import words_in
from keytune.training.recipe import Recipe

_COMPLETIONS = 0.2  # of the made-up questions; the others are typos
_QUESTION_TOKENS = 9  # on average
_DRILL_CONTEXT = 8  # tokens, at most


class Lessons:
    def __init__(
        self,
        recipe: Recipe,
        tokenizer: Tokenizer,
        typist: Typist | None,
        replay: Sequence[Tokens],
        rng: np.random.Generator,
    ) -> None:
        self._recipe, self._tokenizer, self._typist, self._rng = recipe, tokenizer, typist, rng
        cut = [Window(line[: recipe.context], anchor=1) for line in replay]
        self._replay = (cut[i] for _ in count() for i in rng.permutation(len(cut))) if cut else None

    def rows_in_epoch(self, entries: Sequence[Entry], words: Sequence[NewWord] = ()) -> int:
        """Close to the number that `rows` makes of one pass."""
        recipe, pieces = self._recipe, self._pieces(entries)
        if recipe.random_offsets:
            return len(pieces)
        tokens = sum(len(window.tokens) for window, _ in pieces) + recipe.replay * sum(
            e.tokens for e in entries
        )
        if self._typist:
            tokens += _QUESTION_TOKENS * sum(1 if _is_fix(entry) else recipe.questions for _, entry in pieces)
            tokens += (_QUESTION_TOKENS + _DRILL_CONTEXT // 2 + 2) * recipe.drills * len(words)
        return max(1, round(tokens / recipe.context))

    def rows(self, entries: Sequence[Entry], words: Sequence[NewWord] = ()) -> Iterator[Row]:
        """Without end: a batch runs on into the next epoch, so all are full. Each has new typos."""
        pieces, context = self._pieces(entries), self._recipe.context
        if self._recipe.random_offsets:
            asked = [self._asked(*piece) for piece in pieces]
            return chain.from_iterable(offset_epoch(asked, context, self._rng) for _ in count())
        return chain.from_iterable(packed(self._epoch(pieces, words), context) for _ in count())

    def _pieces(self, entries: Sequence[Entry]) -> list[tuple[Window, Entry]]:
        """A word that the person picked or insisted on counts twice."""
        return [
            (window._replace(anchor=self._recipe.anchor), entry)
            for entry in entries
            for window in windows(entry.lines, self._recipe.context)
            for _ in range(2 if isinstance(entry.example, Correction) and entry.example.importance > 0 else 1)
        ]

    def _epoch(self, pieces: Sequence[tuple[Window, Entry]], words: Sequence[NewWord]) -> Iterator[Window]:
        drills, owed = [word for word in words for _ in range(self._recipe.drills)], 0.0
        for place in self._rng.permutation(len(pieces) + len(drills)):
            if place >= len(pieces):
                yield from self._drill(
                    drills[place - len(pieces)], pieces[int(self._rng.integers(len(pieces)))][0]
                )
                continue
            yield (window := self._asked(*pieces[place]))
            owed += self._recipe.replay * (len(window.tokens) - window.lead)
            while self._replay and owed > 0:
                yield (general := self._asked(next(self._replay), None))
                owed -= len(general.tokens)

    def _asked(self, window: Window, entry: Entry | None) -> Window:
        """Without an entry it is the base's own line, and the base's own answer is the right one."""
        question = self._question(window, entry) if self._typist else None
        if question and not entry:
            question = question._replace(anchor=1)
        fits = question and len(window.tokens) + question.size <= self._recipe.context
        return window._replace(questions=(question,)) if question and fits else window

    def _question(self, window: Window, entry: Entry | None) -> Question | None:
        typist, rng = self._typist, self._rng
        if not typist or not ((entry and _is_fix(entry)) or rng.random() < self._recipe.questions):
            return None
        if entry and isinstance(entry.example, Correction):
            whole = len(window.tokens) == len(entry.lines[0].tokens)
            return typist.recorded(window.lead, entry.example) if whole else None
        words = [
            w for w in words_in(window.tokens, self._tokenizer) if w.start >= window.lead and len(w.text) > 1
        ]
        if not (words := [word for word in words if typist.can_type(word.text)]):
            return None
        (start, _, text), as_taps = words[rng.integers(len(words))], rng.random() < TAPPED
        if rng.random() < _COMPLETIONS:
            return typist.begun(start, text, int(rng.integers(1, len(text))), rng if as_taps else None)
        return typist.mistyped(start, text, rng, as_taps=as_taps)

    def _drill(self, word: NewWord, line: Window) -> Iterator[Window]:
        """The word's first letters, after the start of any line, so that it is offered anywhere."""
        rng = self._rng
        fork = int(
            rng.choice([0, *(w.start for w in words_in(line.tokens[: _DRILL_CONTEXT + 1], self._tokenizer))])
        )
        letters = word.letters[0] if rng.random() < 0.6 else int(rng.choice(word.letters))
        if self._typist:
            question = self._typist.begun(fork, word.text, letters, rng if rng.random() < TAPPED else None)
            if (drill := Window(line.tokens[: fork + 1], fork + 1, (question,))).size <= self._recipe.context:
                yield drill


def _is_fix(entry: Entry) -> bool:
    """Whether it is a correction in which something was corrected or chosen."""
    example = entry.example
    return isinstance(example, Correction) and (example.typed != example.committed or example.importance > 0)
