"""What the keyboard would ask about a line that is trained on, besides its next words."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from keytune.data.batch import Question, Tokens, Window
from keytune.data.entry import Entry
from keytune.data.example import Correction
from keytune.keyboard.app.typist import TAPPED, Typist
from keytune.keyboard.presets import Practice
from keytune.keyboard.rows.asked_line import first_word_of
from keytune.keyboard.word_lists import WordLists
from keytune.keyboard.words.counts import MIN_USES, WordCounts
from keytune.tokenizers.tokenizer import SPACE, Tokenizer
from keytune.tokenizers.words import Word, words_in

_COMPLETED = 0.7  # the share of a person's words that are begun. The others are mistyped
_LETTERS = 1, 1, 2, 2, 3, 4  # of a word that is begun, to draw from
_WRONG_KEYS = 0.8  # the share of the typos that hit one. With milder typos alone, tuning repairs fewer
_SWAPPED = 0.3  # the share that are of any of the person's words. With completions, that costs keystrokes
_ASKED_IF_RARE = 0.25  # of the words that are used once
_CHANCE_CAPITAL_WEIGHT = 0.1
_ANCHORED_USES = 3  # of a word. With more, its small anchor is not worth a pass of the base
_REPLAYED_ANCHOR = 0.5
_WELL_TYPED_WEIGHT = 3.0  # there are thousands of such words, and a run meets few of them
_THREATENED = 3  # times more, for those that are like a word of the person's
_SHORT = 3  # letters. Past the commonest words, so short a one is mostly a fragment
_COMMONEST = 2200
_FIX_WEIGHT = 5.0  # so that a real correction is not lost among the made-up ones


class Questions:
    """`known` are the words that the base knows, the likeliest first."""

    def __init__(
        self,
        practice: Practice,
        anchor: float,
        tokenizer: Tokenizer,
        typist: Typist | None,
        counts: WordCounts,
        known: Sequence[str],
        lists: WordLists,
        rng: np.random.Generator,
    ) -> None:
        self._practice = practice
        self._anchor = anchor
        self._tokenizer = tokenizer
        self._typist = typist
        self._uses = counts.uses
        fragile = [word for word in _fragile(known, tokenizer, typist) if not lists.blocks(word)]
        self._fragile = fragile + [*filter(counts.threatens, fragile)] * _THREATENED
        self._lists = lists
        self._named = {word.lower() for word in lists.teach}
        self._rng = rng
        repeated = (counts.spelling(word) for word, uses in counts.uses.items() if uses > 1 and len(word) > 1)
        self._repeated = [
            word for word in repeated if typist and typist.can_type(word) and not lists.blocks(word)
        ]
        self._reach = np.sqrt([counts.uses[word.lower()] for word in self._repeated]).cumsum()

    def on_own(self, window: Window, entry: Entry) -> list[Question]:
        practice = self._practice
        typist = self._typist
        if not typist:
            return []
        if not isinstance(entry.example, Correction):
            return self._on_words(window, typist) if practice.app_prompts else []
        if self._lists.blocks_any(entry.example.committed):
            return []
        whole = len(window.tokens) == len(entry.lines[0].tokens)
        if whole and (_is_fix(entry.example) or self._rng.random() < practice.questions):
            question = typist.recorded(window.lead, entry.example)
            weight = _FIX_WEIGHT if _is_fix(entry.example) and practice.app_prompts else 1
            return [question._replace(weight=weight)] if question else []
        return []

    def on_replayed(self, window: Window, typo_weight: float = 1) -> list[Question]:
        rng = self._rng
        typist = self._typist
        words = self._askable(window)
        if not (typist and words):
            return []
        start, _, word = words[rng.integers(len(words))]
        questions = [self._mistyped(start, word, typist)._replace(weight=typo_weight)]
        # Most words are in no line. Unasked, they drift out of the search, and autocorrect replaces them.
        if self._fragile:
            start = words[rng.integers(len(words))].start
            question = typist.well_typed(start, self._fragile[rng.integers(len(self._fragile))], rng)
            questions.append(question.to_word_end()._replace(weight=_WELL_TYPED_WEIGHT))
        return [question._replace(anchor=_REPLAYED_ANCHOR) for question in questions]

    def on_habits(self, window: Window, counts: NDArray[np.intp]) -> Iterator[Question]:
        """Before punctuation, a word lacks its space, and the app's search takes it for unfinished. It then
        lends the word's probability to a runner-up, which may come first. So a habit is asked with its space.

        `counts` says how often each token was written after the same two.
        """
        tokens = window.tokens
        weights = np.broadcast_to(window.weight, len(tokens))
        for start, end, word in self._askable(window) if counts.max() >= MIN_USES else ():
            is_spaced = self._tokenizer.pieces[tokens[end - 1]].endswith(SPACE)
            if start and counts[start:end].min() >= MIN_USES and not is_spaced:
                answer = self._tokenizer.encode(word)
                yield Question(start - 1, tokens[start - 1 : start], answer, weight=2 * float(weights[start]))

    def first_word(self, window: Window) -> Question | None:
        """The base may never have been asked so, so it is no anchor."""
        question = first_word_of(window, self._tokenizer) if self._practice.app_prompts else None
        return question if question and not self._blocked_in(question.answer) else None

    def without_blocked(self, window: Window) -> Window:
        """The words around a blocked one are still learned. In its place, the base's prediction is."""
        for start, end, _ in self._blocked_in(window.tokens):
            anchor, weight = (
                np.full(len(window.tokens), each, np.float32) for each in (window.anchor, window.weight)
            )
            anchor[start] = 1
            weight[start + 1 : end] = 0
            window = window._replace(anchor=anchor, weight=weight)
        return window

    def _on_words(self, window: Window, typist: Typist) -> list[Question]:
        """Most keystrokes are saved after a letter or two, and next words alone do not teach that.

        They come in any order, since a row may have no room for the last.
        """
        rng = self._rng
        words = self._askable(window)
        questions = []
        for start, end, word in (words[i] for i in rng.permutation(len(words))):
            if self._is_rare(word, end - start) and rng.random() >= _ASKED_IF_RARE:
                continue
            if rng.random() < _COMPLETED:
                letters = min(len(word) - 1, _LETTERS[rng.integers(len(_LETTERS))])
                question = typist.completion(start, word, letters, rng).to_word_end()
            else:
                if self._repeated and (len(word) < 3 or rng.random() < _SWAPPED):
                    word = self._repeated[self._reach.searchsorted(rng.random() * self._reach[-1])]
                question = self._mistyped(start, word, typist)
            weight = _CHANCE_CAPITAL_WEIGHT if self._has_chance_capital(word) else 1
            # A rare word may be a private name, so it gets the base's answer and no practice.
            anchor = 1.0 if self._is_rare(word, end - start) else self._anchor_for(word)
            questions.append(question._replace(anchor=anchor, weight=weight))
        return questions

    def _is_rare(self, word: str, tokens: int) -> bool:
        return self._uses[word.lower()] < 2 and tokens > 1 and word.lower() not in self._named

    def _anchor_for(self, word: str) -> float:
        uses = max(1, self._uses[word.lower()])
        return self._anchor / uses if uses <= _ANCHORED_USES else 0.0

    def _has_chance_capital(self, word: str) -> bool:
        """As `The` has. It need not take a place beside `the`, since a typed capital bans all lower case."""
        return word.istitle() and "'" not in word and len(self._tokenizer.encode(word.lower())) == 1

    def _mistyped(self, fork: int, word: str, typist: Typist) -> Question:
        rng = self._rng
        slip = typist.with_wrong_keys if len(word) > 2 and rng.random() < _WRONG_KEYS else typist.mistyped
        return slip(fork, word, rng, as_taps=rng.random() < TAPPED).to_word_end()

    def _askable(self, window: Window) -> list[Word]:
        words = (word for word in words_in(window.tokens, self._tokenizer) if word.start >= window.lead)
        allowed = (word for word in words if not self._lists.blocks(word.text))
        return self._typist.askable(allowed) if self._typist else []

    def _blocked_in(self, tokens: Tokens) -> list[Word]:
        words = words_in(tokens, self._tokenizer) if self._lists.block else ()
        return [word for word in words if self._lists.blocks(word.text)]


def _fragile(known: Sequence[str], tokenizer: Tokenizer, typist: Typist | None) -> list[str]:
    """The words of several tokens. The search loses one as soon as others outrank its start."""
    real = (word for rank, word in enumerate(known) if len(word) > _SHORT or rank < _COMMONEST)
    return [word for word in real if typist and len(tokenizer.encode(word)) > 1 and typist.can_type(word)]


def _is_fix(correction: Correction) -> bool:
    """Whether something was corrected or chosen."""
    return correction.typed != correction.committed or correction.importance > 0
