"""What the person has typed, as a row of word numbers.

Counts are read from that row when they are needed. So 200,000 messages take 15 MiB, and an example that is
taken out leaves no trace in them.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keytune.ggml.formats import Floats
from keytune.keyboard.suggest.column import Column
from keytune.keyboard.suggest.terms import MARKS, OTHER, START, Case, case_of, parts_of
from keytune.keyboard.suggest.vocabulary import Vocabulary
from keytune.text.folding import folded

HABIT = 1.5
"""The faded uses from which a word is a habit."""
_OTHER, _START = MARKS.index(OTHER), MARKS.index(START)
_OPENS = len(Case)  # added to the case of a sentence's first word
_UNCOUNTED = 2 * len(Case)  # a mark, a correction's context, or what was taken out
_HALF_LIFE = 60_000  # terms
_AGE = 1 << 14  # terms that fade together
_SPARE_WORDS = 4096
_SEARCHED = 1 << 20  # the latest terms, in which a context is looked for
_FOLLOWERS = 4000  # the latest times that it was met
_FOLLOWER_FADING = 7.0
_RECENT = 1500  # terms
_RECENT_FADING = 15.0

_USUAL_SHARE = 0.06
_RECENT_SHARE = 0.065
_FEW_WORDS = 300  # at which those two have half their share
_DOUBTS = 14, 9
"""What has followed the last word, and the last two, has half the say at so many uses of each follower."""


class Expected(NamedTuple):
    probabilities: Floats
    """For each word of the vocabulary."""
    rest: float
    """The share that they leave to the model."""


class Habits:
    """An example's number is its place among those that were added."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._words = Column(np.int32)
        self._kinds = Column(np.uint8)
        self._ends = Column(np.int64)  # of the examples
        self._uses = np.zeros((_UNCOUNTED + 1, 0), np.float32)  # [kinds, words]
        self._counted = 0  # terms
        self._mixed = defaultdict[int, dict[int, str]](dict)  # such as McKay, by word and example

    @property
    def examples(self) -> int:
        return len(self._ends)

    def add(self, terms: Sequence[str], context: Sequence[str] = ()) -> int:
        """The `context` only says what the terms came after. It teaches no word."""
        words = self.numbers(context)
        kinds = [_UNCOUNTED] * len(words)
        for term in terms:
            word = self._vocabulary.number(term.lower())
            case = case_of(term)
            if case == Case.MIXED:
                self._mixed[word][self.examples] = term
            kinds.append(_UNCOUNTED if word < len(MARKS) else case + _OPENS * (words[-1:] == [_START]))
            words.append(word)
        self._words.extend(words)
        self._kinds.extend(kinds)
        self._ends.extend([len(self._words)])
        return self.examples - 1

    def remove(self, examples: Collection[int]) -> None:
        for span in map(self._span, examples):
            self._words.values[span] = _OTHER
            self._kinds.values[span] = _UNCOUNTED
        for spellings in self._mixed.values():
            for example in spellings.keys() & examples:
                del spellings[example]
        self._counted = 0

    def holding(self, terms: Sequence[str]) -> list[int]:
        """The examples in which these words stand together, whatever is between them but letters."""
        wanted = parts_of(terms)
        if wanted.isspace():
            return []
        words = self._vocabulary.words
        longest = max(wanted.split(), key=len)
        is_clue = np.array([longest in folded(word) for word in words])
        places = np.flatnonzero(is_clue[self._words.values])
        examples = np.unique(self._ends.values.searchsorted(places, "right")).tolist()
        texts = (parts_of(words[word] for word in self._words.values[self._span(each)]) for each in examples)
        return [example for example, text in zip(examples, texts, strict=True) if wanted in text]

    def _span(self, example: int) -> slice:
        ends = self._ends.values
        return slice(ends[example - 1] if example else 0, ends[example])

    def numbers(self, terms: Sequence[str]) -> list[int]:
        return [self._vocabulary.find(term.lower()) for term in terms]

    def uses(self) -> Floats:
        """[whether it opened a sentence, case, word]: how often each word was typed, faded."""
        length = len(self._words)
        if (lacking := len(self._vocabulary) - self._uses.shape[1]) > 0:
            self._uses = np.pad(self._uses, ((0, 0), (0, lacking + _SPARE_WORDS)))
        if not self._counted:
            self._uses[:] = 0
        while self._counted < length:
            if self._counted % _AGE == 0:
                self._uses *= 0.5 ** (_AGE / _HALF_LIFE)
            span = slice(self._counted, min(length, (self._counted // _AGE + 1) * _AGE))
            cells = np.ravel_multi_index(
                (self._kinds.values[span], self._words.values[span]), self._uses.shape
            )
            np.add.at(self._uses.reshape(-1), cells, np.float32(1))
            self._counted = span.stop
        return self._uses[:_UNCOUNTED].reshape(2, len(Case), -1)[..., : len(self._vocabulary)]

    def mixed_spelling(self, word: int) -> str:
        return next(reversed(self._mixed[word].values()))

    def expected(self, context: Sequence[str]) -> Expected:
        """What the person would type next, by what they type most, lately, and after these words."""
        before = self.numbers(context)
        usual = self.uses().sum(axis=(0, 1))
        total = float(usual.sum())
        trust = total / (total + _FEW_WORDS)
        probabilities = usual * np.float32(_USUAL_SHARE / (total + _FEW_WORDS))
        _share_out(probabilities, trust * _RECENT_SHARE, self._recent(before), _RECENT_FADING)
        rest = 1 - trust * (_USUAL_SHARE + _RECENT_SHARE)
        for followers, doubt in zip(self._followers(before), _DOUBTS, strict=False):
            share = len(followers) / (len(followers) + doubt * len(set(followers.tolist())))
            probabilities *= 1 - share
            _share_out(probabilities, share, followers, _FOLLOWER_FADING)
            rest *= 1 - share
        return Expected(probabilities, rest)

    def _recent(self, before: list[int]) -> NDArray[np.int32]:
        """With the words of the text that is being typed."""
        words = self._words.values[-_RECENT:][self._kinds.values[-_RECENT:] != _UNCOUNTED]
        return np.concatenate([words, [word for word in before if word >= len(MARKS)]]).astype(np.int32)

    def _followers(self, before: list[int]) -> list[NDArray[np.int32]]:
        """The words that came after the last term, and after the last two, oldest first."""
        words = self._words.values[-_SEARCHED:]
        places = np.flatnonzero(words[:-1] == before[-1]) + 1
        places = places[self._kinds.values[-_SEARCHED:][places] != _UNCOUNTED]
        found = [places]
        if before[-1] != _START:
            found.append(places[words[places - 2] == before[-2]])
        return [words[each[-_FOLLOWERS:]] for each in found if len(each)]


def _share_out(probabilities: Floats, share: float, words: NDArray[np.int32], fading: float) -> None:
    """Among the words, which come oldest first. The nth latest weighs 1 / (1 + n / fading)."""
    weights = 1 / (1 + np.arange(len(words))[::-1] / fading)
    np.add.at(probabilities, words, (share * weights / weights.sum()).astype(np.float32))
