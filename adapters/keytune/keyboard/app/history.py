"""The app's typing history: its counts of the words that its owner types, up to four in a row."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterator

_Run = tuple[str, ...]
"""Words in a row."""

_START = (".",)  # stands before a sentence's first word
_ENDS = ".?!"
_MAX_BEFORE = 3
_MAX_WORDS = 50_000  # the oldest are forgotten, so that memory does not grow with the text
_LEVELS_A_DOUBLING = 8.589
_LEAST_TOTALS = 8192, 2, 2, 1  # that a count is divided by, for each number of words before
_BONUSES = -32, -4, 2, 8  # likewise, in levels
TOP_LEVEL = 255


def starts_sentence(context: str) -> bool:
    return context.rstrip()[-1:] in _ENDS


class History:
    """The app waits for the second use of a word that its dictionary lacks. This takes all to be in it."""

    def __init__(self) -> None:
        self._uses = deque[_Run]()
        self._counts = Counter[_Run]()
        self._by_initial = defaultdict[str, set[str]](set)
        self._followers = defaultdict[str, set[str]](set)

    def learn(self, context: str, word: str) -> None:
        before = self._before(context)
        word = word.lower() if before == _START else word
        self._by_initial[word.lower()[:1]].add(word)
        if before:
            self._followers[before[-1]].add(word)
        self._uses.append((*before, word))
        self._counts.update(_runs_in(self._uses[-1]))
        if len(self._uses) > _MAX_WORDS:
            self._forget(self._uses.popleft())

    def suggestions(self, context: str, typed: str) -> Iterator[tuple[str, float]]:
        """With how common each is here. Before the first key, only words that have followed the last one."""
        before = self._before(context)
        start = typed.lower()
        words = []
        if typed:
            words = [word for word in self._by_initial[start[0]] if word.lower().startswith(start)]
        elif before:
            words = [word for word in self._followers[before[-1]] if self._follows(before[-1:], word)]
        runs = _endings(before)
        for word in words:
            run = next((run for run in runs if self._follows(run, word)), None)
            if run is not None:
                share = self._counts[*run, word] / max(self._counts[run], _LEAST_TOTALS[len(run)])
                yield word, TOP_LEVEL + min(0, _LEVELS_A_DOUBLING * math.log2(share) + _BONUSES[len(run)])

    def _follows(self, before: _Run, word: str) -> bool:
        """To start a sentence, a word must have done so twice."""
        return self._counts.get((*before, word), 0) > (before[-1:] == _START)

    def _before(self, context: str) -> _Run:
        """The last words, as far back as it knows them and no punctuation comes between."""
        before: _Run = ()
        for text in reversed([*_START, *context.rsplit(maxsplit=_MAX_BEFORE)][-_MAX_BEFORE:]):
            if text[-1] in _ENDS:
                return _START + before
            word = text if (text,) in self._counts else text.lower()
            if (word,) not in self._counts:
                break
            before = word, *before
        return before

    def _forget(self, use: _Run) -> None:
        for run in _runs_in(use):
            self._counts[run] -= 1
            if not self._counts[run]:
                del self._counts[run]
                if len(run) == 2:
                    self._followers[run[0]].discard(run[1])


def _runs_in(use: _Run) -> list[_Run]:
    """Those that end with its word. The empty run counts all words, and the start alone all sentences."""
    return _endings(use) + [_START] * (use[:-1] == _START)


def _endings(run: _Run) -> list[_Run]:
    """The longest first, down to the empty one."""
    return [run[start:] for start in range(len(run) + 1)]
