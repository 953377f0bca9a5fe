"""The lessons that make each new word follow its first letters, and take no other word's place."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache

import numpy as np

from keytune.data.batch import Tokens, Window
from keytune.files.keyboard import LETTERS
from keytune.keyboard.app.glossary import tokens_before_text
from keytune.keyboard.app.layout import keys_of
from keytune.keyboard.app.typist import TAPPED, Typist
from keytune.keyboard.word_choice import NewWord, WordChoice
from keytune.keyboard.words.lessons import CONTEXT, Lessons
from keytune.tokenizers.tokenizer import Tokenizer
from keytune.tokenizers.words import words_in

_PROMPTS_A_WORD = 24
_PROMPTS_AT_THE_START = 4  # of a message, where the commonest first words are hard to get past
_PROMPTS_A_DEFENDED_WORD = 12
_NEIGHBOURS_A_LINE = 4
_START_TOKENS = 2
_LINE_TOKENS = 12
_QUESTIONS_A_LINE = 3


def kept_windows(
    lines: Sequence[Tokens],
    tokenizer: Tokenizer,
    typist: Typist,
    rng: np.random.Generator,
    dictionary: Sequence[str] = (),
) -> Iterator[Window]:
    """The starts of the lines, and typos in them, on which no prediction may change."""
    glossary = tokens_before_text(dictionary, tokenizer)
    for line in lines:
        start = line[:_LINE_TOKENS]
        words = typist.askable(words_in(start, tokenizer))
        asked = (typist.any_question(words, rng) for _ in range(_QUESTIONS_A_LINE) if words)
        questions = tuple(
            question._replace(fork=len(glossary) + question.fork, anchor=1) for question in asked
        )
        yield Window(np.concatenate([glossary, start]), len(glossary), questions, anchor=1)


class NewWordLessons:
    """The `lines` give contexts. No prediction may change where one of the `neighbours` is typed.

    Those are the known words that each new one could be taken for. A later fit gets the same windows
    again wherever they still apply, so it differs only as it must, and they need not be computed again.
    """

    def __init__(
        self,
        neighbours: Mapping[str, Sequence[str]],
        lines: Sequence[Tokens],
        tokenizer: Tokenizer,
        typist: Typist,
        rng: np.random.Generator,
    ) -> None:
        self._neighbours = neighbours
        self._starts = [line[:_LINE_TOKENS] for line in lines]
        self._tokenizer = tokenizer
        self._typist = typist
        self._rng = rng
        self._prompts = cache(self._draw_prompts)
        self._not_leading_to = cache(self._draw_not_leading_to)
        self._never_leading_to = cache(self._draw_never_leading_to)
        self._well_typed = cache(self._draw_well_typed)

    def for_choice(self, choice: WordChoice) -> Lessons:
        texts = [word.text for word in choice.words]
        near = {known for text in texts for known in self._neighbours[text]}
        prefixes = [known for known in near if any(text.lower().startswith(known) for text in texts)]
        defended = sorted({*prefixes, *choice.defended})
        words = [_past_known_starts(word, prefixes) for word in choice.words]
        windows: list[Window] = []
        for word in words:
            free = tuple(count for count in word.letters if word.text[:count].lower() not in defended)
            windows += self._prompts(word, free or (len(word.text),))
        for text in texts:
            windows += self._against_neighbours(text, defended)
        for known in defended:
            windows += self._well_typed(known)
        # The keyboard puts the typed letters first wherever its search finds them, however unlikely.
        bare = [w.text[: w.letters[0]].lower() for w in words if w.letters[0] < len(w.text)]
        rivals = self._tokens_of([*bare, *map(str.title, bare)])
        own = self._tokens_of([*texts, *defended])
        return Lessons(windows, tokens=[*rivals, *own], rivals=rivals)

    def _tokens_of(self, texts: Iterable[str]) -> list[int]:
        return [token for text in texts for token in self._tokenizer.encode(text).tolist()]

    def _context(self) -> tuple[Window, int]:
        """Any start of a line, and the place at which a word would follow it."""
        line = self._starts[self._rng.integers(len(self._starts))]
        fork = int(self._rng.choice([0, *(word.start for word in words_in(line, self._tokenizer))]))
        return Window(line[: fork + 1], lead=fork + 1), fork

    def _draw_well_typed(self, known: str) -> list[Window]:
        windows = []
        for _ in range(_PROMPTS_A_DEFENDED_WORD):
            window, fork = self._context()
            question = self._typist.well_typed(fork, known, self._rng).to_word_end()
            windows.append(window._replace(questions=(question,)))
        return windows

    def _against_neighbours(self, text: str, defended: Sequence[str]) -> Iterator[Window]:
        """After a neighbour's letters, the new word's start must stay as unlikely as it is.

        Its end follows from its start whatever was typed, so that is held down only for a defended word.
        """
        others = [known for known in self._neighbours[text] if not text.lower().startswith(known)]
        for first in range(0, len(others), _NEIGHBOURS_A_LINE):
            yield self._not_leading_to(text, tuple(others[first : first + _NEIGHBOURS_A_LINE]), _START_TOKENS)
        for known in (known for known in others if known in defended):
            yield from self._never_leading_to(text, known)

    def _draw_never_leading_to(self, text: str, known: str) -> list[Window]:
        return [self._draw_not_leading_to(text, [known], -1) for _ in range(_PROMPTS_A_DEFENDED_WORD)]

    def _draw_not_leading_to(self, text: str, typed: Sequence[str], tokens: int) -> Window:
        window, fork = self._context()
        asked = (self._typist.question(fork, keys_of(known), text, None) for known in typed)
        return window.asking((q._replace(answer=q.answer[:tokens], anchor=1) for q in asked), CONTEXT)

    def _draw_prompts(self, word: NewWord, free: Sequence[int]) -> list[Window]:
        """`free` are the numbers of its first letters that spell no defended word."""
        in_lines = [self._prompt(word, free, *self._context()) for _ in range(_PROMPTS_A_WORD)]
        start = Window(self._starts[0][:1], lead=1)
        return [*in_lines, *(self._prompt(word, free, start, 0) for _ in range(_PROMPTS_AT_THE_START))]

    def _prompt(self, word: NewWord, free: Sequence[int], window: Window, fork: int) -> Window:
        """The word's first letters, and a near miss that must not lead to it."""
        rng = self._rng
        letters = free[0] if rng.random() < 0.6 else int(rng.choice(free))
        questions = [self._typist.begun(fork, word.text, letters, rng if rng.random() < TAPPED else None)]
        keys = keys_of(word.text)
        right = keys[: rng.integers(1, max(2, word.letters[0]))]
        near = [*right, *rng.integers(len(LETTERS), size=rng.integers(1, 4))]
        if near[: word.letters[0]] != keys[: word.letters[0]]:
            miss = self._typist.question(fork, near, word.text, None)
            questions.append(miss._replace(answer=miss.answer[:1], anchor=1))
        return window._replace(questions=tuple(questions))


def _past_known_starts(word: NewWord, known: Sequence[str]) -> NewWord:
    """The search keeps only one of two words that share their first token, and `pen` must stay `pen`."""
    letters = word.letters
    while len(letters) > 1 and word.text[: letters[0]].lower() in known:
        letters = letters[1:]
    return word._replace(letters=letters)
