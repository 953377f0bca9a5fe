"""What the keyboard would ask about a line that is trained on, besides its next words."""

from collections.abc import Sequence

import numpy as np

from keytune.data.batch import Question, Window
from keytune.data.entry import Entry
from keytune.data.example import Correction
from keytune.engine.sampling import SAMPLE_TOKENS
from keytune.keyboard.app.typist import TAPPED, Typist
from keytune.keyboard.presets import Practice
from keytune.keyboard.rows.asked_line import FIRST_LETTERS, first_word_of
from keytune.tokenizers.tokenizer import Tokenizer
from keytune.tokenizers.words import Word, words_in

_REPLAY_TYPOS = 0.6  # the share of the base's lines that get one
_COMPLETED = 0.25  # the share of a person's words that are asked for by their first letters
_WELL_TYPED = 3  # known words on each of the base's lines
_WELL_TYPED_ANCHOR = 0.6
_WELL_TYPED_WEIGHT = 10.0  # there are thousands of such words, and a run meets each about once
_FIX_WEIGHT = 5.0  # so that a real correction is not lost among those

# Average sizes, by which a run is planned.
_QUESTION_TOKENS = 9
_COMPLETION_TOKENS = 2.5  # for each token of a line, if all its words were asked for
_FIRST_WORD_TOKENS = 1.5


class Questions:
    """`fragile` are words that the base only just finds when they are typed correctly."""

    def __init__(
        self,
        practice: Practice,
        anchor: float,
        tokenizer: Tokenizer,
        typist: Typist | None,
        fragile: Sequence[str],
        rng: np.random.Generator,
    ) -> None:
        self._practice = practice
        self._anchor = anchor
        self._tokenizer = tokenizer
        self._typist = typist
        self._fragile = fragile
        self._rng = rng

    def tokens_on(self, entries: Sequence[Entry], own_tokens: int, replayed_tokens: float) -> float:
        """About how many tokens the questions take. `entries` has one for each window."""
        tokens = _FIRST_WORD_TOKENS * len(entries) if self._practice.app_prompts else 0
        if not self._typist:
            return tokens
        replayed_lines = replayed_tokens / SAMPLE_TOKENS
        questions = sum(1 if _is_fix(entry) else self._practice.questions for entry in entries)
        questions += replayed_lines * (_REPLAY_TYPOS + (_WELL_TYPED if self._fragile else 0))
        if self._practice.app_prompts:
            tokens += _COMPLETED * _COMPLETION_TOKENS * own_tokens
        return tokens + _QUESTION_TOKENS * questions

    def on_own(self, window: Window, entry: Entry) -> list[Question]:
        practice = self._practice
        if not isinstance(entry.example, Correction):
            return self._typo(window, practice.questions, self._anchor) + self._completions(window)
        whole = len(window.tokens) == len(entry.lines[0].tokens)
        if self._typist and whole and (_is_fix(entry) or self._rng.random() < practice.questions):
            question = self._typist.recorded(window.lead, entry.example)
            weight = _FIX_WEIGHT if _is_fix(entry) and practice.app_prompts else 1
            return [question._replace(weight=weight)] if question else []
        return []

    def on_replayed(self, window: Window) -> list[Question]:
        return self._typo(window, _REPLAY_TYPOS, anchor=1) + self._well_typed(window)

    def first_word(self, window: Window) -> Question | None:
        """The base may never have been asked so, so it is no anchor."""
        return first_word_of(window, self._tokenizer) if self._practice.app_prompts else None

    def _typo(self, window: Window, chance: float, anchor: float) -> list[Question]:
        if not self._typist or self._rng.random() >= chance:
            return []
        words = self._typist.askable(self._scored_words(window))
        return [self._typist.any_question(words, self._rng)._replace(anchor=anchor)] if words else []

    def _completions(self, window: Window) -> list[Question]:
        """Most keystrokes are saved after a letter or two, and next words alone do not teach that."""
        if not (self._typist and self._practice.app_prompts):
            return []
        rng = self._rng
        questions = []
        for start, _, word in self._typist.askable(self._scored_words(window)):
            if rng.random() < _COMPLETED:
                letters = min(len(word) - 1, FIRST_LETTERS[rng.integers(len(FIRST_LETTERS))])
                question = self._typist.begun(start, word, letters, rng if rng.random() < TAPPED else None)
                questions.append(question.to_word_end()._replace(anchor=self._anchor))
        return questions

    def _well_typed(self, window: Window) -> list[Question]:
        """Most words are in no line. Unasked, they drift out of the search, and autocorrect replaces them."""
        rng = self._rng
        starts = [word.start for word in self._scored_words(window)]
        if not (self._typist and self._fragile and starts):
            return []
        questions = []
        for _ in range(_WELL_TYPED):
            word = self._fragile[int(rng.integers(len(self._fragile)))]
            question = self._typist.well_typed(starts[rng.integers(len(starts))], word, rng).to_word_end()
            questions.append(question._replace(anchor=_WELL_TYPED_ANCHOR, weight=_WELL_TYPED_WEIGHT))
        return questions

    def _scored_words(self, window: Window) -> list[Word]:
        return [word for word in words_in(window.tokens, self._tokenizer) if word.start >= window.lead]


def _is_fix(entry: Entry) -> bool:
    """Whether it is a correction in which something was corrected or chosen."""
    example = entry.example
    return isinstance(example, Correction) and (example.typed != example.committed or example.importance > 0)
