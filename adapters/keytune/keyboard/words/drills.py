"""Teaching and blocking single words, by questions that are trained on like any others.

A drill is something that the keyboard could ask anywhere, so it is put after the start of any line.
"""

import copy
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property, partial
from typing import Self, TypeVar

import numpy as np

from keytune.data.batch import Question, Window
from keytune.files.keyboard import LETTERS
from keytune.keyboard.app.layout import keys_of
from keytune.keyboard.app.search import BEAM
from keytune.keyboard.app.typist import Typist
from keytune.keyboard.words.choice import NewWord
from keytune.keyboard.words.near_words import NearWords
from keytune.tokenizers.tokenizer import Tokenizer
from keytune.tokenizers.words import words_in

_OFTEN = 48  # times that a word is completed, or banned
_SOMETIMES = 16  # times for each drill that keeps a taught word from doing harm, or mends a typo
_BANS = 54  # of a word that can be typed out, after any of its letters
_LAST_BANS = 36  # and after all but one
_BAN_GUARDS = 24  # times for each drill that keeps a ban from doing harm
_OTHERS = 96
"""Completions of other words, for each of many that are banned. A few bans do less harm than these would."""
_FULLY_BLOCKED = 50
"""More words share the drills of so many. Known ones are counted apart from those that the model would
hardly offer, so that a long list of insults does not thin out the drills of the few that matter."""
_WEIGHT = 4.0
_KEEPING_WEIGHT = 3.0
_BAN_WEIGHT = -8.0
_A_LINE = 2
_MIN_LINES = 224
_NEIGHBOURS = 40
_RUNNER_UP_WEIGHT = 1.0
_CAPITALISED = 0.25  # the share of a blocked word's bans
_NEARLY_TYPED = 0.25  # the share of its diversions

_Drill = Callable[[Window, int], Iterator[Question]]
"""From a line, and the place in it at which the questions are asked."""
_T = TypeVar("_T")


class Drills:
    """`blocked` says of each whether the model may be taught to spell it. `typos` maps each to what is meant.

    `known` are the other words, which must stay, likeliest first.
    """

    def __init__(
        self,
        taught: Sequence[NewWord],
        blocked: Mapping[str, bool],
        typos: Mapping[str, str],
        known: Sequence[str],
        tokenizer: Tokenizer,
        typist: Typist,
        rng: np.random.Generator,
    ) -> None:
        self._tokenizer = tokenizer
        self._typist = typist
        self._rng = rng
        self._allowed = [*known, *map(str.title, known), *(word.text for word in taught)]
        whole = [word for word in known if len(tokenizer.encode(word)) == 1]
        self._nearest_whole = cache(partial(NearWords(whole).to, count=BEAM))
        self._others = _starts_apart(known, [*blocked, *(word.text for word in taught)]) if blocked else []

        kinds = Counter(blocked.values())
        self._drills = [*self._for_taught(taught, known)]
        for word, is_known in blocked.items():
            self._drills += self._for_blocked(word, is_known, min(1, _FULLY_BLOCKED / kinds[is_known]))
        if self._others:
            fully = sum(min(count, _FULLY_BLOCKED) for count in kinds.values())
            self._drills += [self._complete_another] * round(_OTHERS * fully * min(1, fully / _FULLY_BLOCKED))
        for typo, meant in typos.items():
            self._drills += [partial(self._correct, typo, meant), partial(self._refuse, typo)] * _SOMETIMES
        self.lines = max(_MIN_LINES, math.ceil(len(self._drills) / _A_LINE))
        """How many it takes to ask each drill about once, and to learn it. One fills about a row."""

    def __bool__(self) -> bool:
        return bool(self._drills)

    def briefly(self) -> Self:
        """Enough to keep what has been learned."""
        brief = copy.copy(self)
        brief.lines = _MIN_LINES
        return brief

    def on(self, line: Window) -> list[list[Question]]:
        """A few drills. The questions of each belong in one step, and the first matters most."""
        forks = [0, *(word.start for word in words_in(line.tokens, self._tokenizer))]
        count = _A_LINE if self._drills else 0
        return [[*self._any(self._drills)(line, self._any(forks))] for _ in range(count)]

    def _for_taught(self, taught: Sequence[NewWord], known: Sequence[str]) -> Iterator[_Drill]:
        """The search keeps only one of two words that start with the same token, so each start has one owner.

        If you type `pen`, then `pen` stays ahead of a new `Penrith`. `Maris` gives `Marisa`, and `Marisol`
        takes one more letter.
        """
        taken = set(known)
        near_words = NearWords(known)
        for word in sorted(taught, key=lambda word: len(word.text)):
            lower = word.text.lower()
            free = [count for count in word.letters[:-1] if lower[:count] not in taken]
            taken.update(lower[:count] for count in [*free, len(lower)])
            yield from [partial(self._complete, word.text, [*free, len(lower)])] * _OFTEN
            yield from [partial(self._miss, word)] * _SOMETIMES
            near = near_words.to(lower, _NEIGHBOURS)
            for words in filter(None, [near, *([each] for each in near if lower.startswith(each))]):
                yield from [partial(self._keep, words)] * _SOMETIMES

    def _for_blocked(self, word: str, is_known: bool, dose: float) -> Iterator[_Drill]:
        times = round(dose * _BAN_GUARDS)
        yield from [partial(self._block, word)] * round(dose * (_BANS if is_known else _OFTEN))
        if not is_known:
            yield from [partial(self._leave, word)] * times
            return
        yield from [partial(self._keep, [word])] * times
        if len(keys_of(word)) > 1:
            yield from [partial(self._block_nearly_typed, word)] * round(dose * _LAST_BANS)
        lonely = [count for count in range(1, len(word)) if self._words_begun_by[word[:count]] < BEAM]
        if lonely and self._nearest_whole(word):
            yield from [partial(self._divert, word, lonely)] * times

    def _complete(self, word: str, letters: Sequence[int], _: Window, fork: int) -> Iterator[Question]:
        """The app's search gives an unfinished runner-up the winner's probability, which can put it first.

        So the runners-up are taught too, and are words of one token. One is asked with each completion,
        since in a step of its own it could overtake the word.
        """
        count = letters[0] if self._rng.random() < 0.5 else self._any(letters)
        question = self._begun(fork, word, count)
        yield question._replace(weight=_WEIGHT)
        if others := self._nearest_whole(word[:count].lower())[: BEAM - 1]:
            other = self._tokenizer.encode(self._any(others))
            yield question._replace(answer=other, weight=_RUNNER_UP_WEIGHT)

    def _keep(self, words: Sequence[str], _: Window, fork: int) -> Iterator[Question]:
        """A word that is typed out must be found, or the space bar replaces it."""
        word = self._any(words)
        yield self._begun(fork, word, len(word))._replace(weight=_KEEPING_WEIGHT)

    def _leave(self, word: str, line: Window, fork: int) -> Iterator[Question]:
        """Typed out, it gets the base's answer. So a blocked name that was forgotten is not learned again."""
        return (question._replace(anchor=1) for question in self._keep([word], line, fork))

    def _miss(self, word: NewWord, _: Window, fork: int) -> Iterator[Question]:
        """Too few of the word's letters, or some that go on otherwise, get the base's answer."""
        keys = keys_of(word.text)
        right = int(self._rng.integers(min(len(keys), word.letters[0] + 1)))
        fewest = 0 if 0 < right < word.letters[0] else 1
        shifts = self._rng.integers(1, len(LETTERS), size=self._rng.integers(fewest, 4))
        wrong = (keys[right] + shifts) % len(LETTERS)
        question = self._typist.question(fork, [*keys[:right], *wrong], word.text, None)
        yield question._replace(answer=question.answer[:1], anchor=1, weight=_KEEPING_WEIGHT)

    def _block(self, word: str, line: Window, fork: int) -> Iterator[Question]:
        """After some of its letters, or as the next word."""
        word = word.title() if self._rng.random() < _CAPITALISED else word
        letters = self._any(range(len(keys_of(word))))
        if letters:
            yield self._ban(self._begun(fork, word, letters))
        else:
            last = line.tokens[fork - 1 : fork] if fork else self._tokenizer.encode("")
            yield self._ban(Question(max(0, fork - 1), last, self._tokenizer.encode(word)))

    def _block_nearly_typed(self, word: str, line: Window, fork: int) -> Iterator[Question]:
        """Only its last letter tells this from the word typed out. Asked apart, each would undo the other."""
        yield from self._keep([word], line, fork)
        yield self._ban(self._begun(fork, word, len(keys_of(word)) - 1))

    def _complete_another(self, _: Window, fork: int) -> Iterator[Question]:
        """It gets the base's answer. From bans alone, the model would learn to complete no long word."""
        word, letters = self._any(self._others)
        yield self._begun(fork, word, self._any(letters))._replace(anchor=1, weight=-_BAN_WEIGHT)

    def _divert(self, word: str, letters: Sequence[int], line: Window, fork: int) -> Iterator[Question]:
        """Letters that start too few other words to fill the bar get the nearest ones.

        The search would fill it with misspellings, and with the word itself, however unlikely that is.
        The word is typed out beside them, so that the model learns to tell the two apart.
        """
        count = letters[-1] if self._rng.random() < _NEARLY_TYPED else self._any(letters)
        question = self._begun(fork, word, count)
        other = self._tokenizer.encode(self._any(self._nearest_whole(word)))
        yield from self._keep([word], line, fork)
        yield question._replace(answer=other, weight=_KEEPING_WEIGHT)

    def _correct(self, typo: str, meant: str, _: Window, fork: int) -> Iterator[Question]:
        yield self._typist.question(fork, keys_of(typo), meant, None).to_word_end()._replace(weight=_WEIGHT)

    def _refuse(self, typo: str, _: Window, fork: int) -> Iterator[Question]:
        """The keyboard puts the typed letters first if its search finds them at all."""
        yield self._ban(self._begun(fork, typo, len(typo)))

    def _begun(self, fork: int, word: str, letters: int) -> Question:
        return self._typist.completion(fork, word, letters, self._rng).to_word_end()

    @cached_property
    def _words_begun_by(self) -> Counter[str]:
        words = {word.lower() for word in self._allowed}
        return Counter(word[:end] for word in words for end in range(1, len(word) + 1))

    @cached_property
    def _allowed_starts(self) -> set[tuple[int, ...]]:
        paths = (tuple(self._tokenizer.encode(word).tolist()) for word in self._allowed)
        return {path[:end] for path in paths for end in range(1, len(path) + 1)}

    def _ban(self, question: Question) -> Question:
        """Of the answer's first token that leads to no allowed word. Other words need the earlier ones."""
        path = tuple(question.answer.tolist())
        cut = min(len(path) - 1, sum(path[:end] in self._allowed_starts for end in range(1, len(path) + 1)))
        prompt = np.concatenate([question.prompt, question.answer[:cut]])
        return question._replace(prompt=prompt, answer=question.answer[cut : cut + 1], weight=_BAN_WEIGHT)

    def _any(self, choices: Sequence[_T]) -> _T:
        return choices[int(self._rng.integers(len(choices)))]


def _starts_apart(words: Sequence[str], listed: Sequence[str]) -> list[tuple[str, range]]:
    """Those words that can be begun unlike any listed one, and the numbers of letters that do so."""
    taken = {word[:end].lower() for word in listed for end in range(1, len(word) + 1)}
    shared = (sum(word[:end] in taken for end in range(1, len(word))) for word in words)
    starts = ((word, range(count + 1, len(word))) for word, count in zip(words, shared, strict=True))
    return [(word, letters) for word, letters in starts if letters]
