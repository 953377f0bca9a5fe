"""How often a person uses each word."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from keytune.data.entry import Entry
from keytune.data.example import Correction, Example
from keytune.keyboard.app.typist import LONGEST_WORD
from keytune.keyboard.words.typos import INSISTED
from keytune.text.spelling import WORD, less_one_letter

MIN_USES = 3
FIRST_LETTERS = 3
_ENDING = 2  # letters


class WordCounts:
    """In how many examples each word is, in lower case, and how it is spelled there."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = entries
        self.uses = Counter[str]()
        self._spellings = defaultdict[str, Counter[str]](Counter)
        for entry in entries:
            is_insisted = isinstance(entry.example, Correction) and entry.example.importance == INSISTED
            words = dict.fromkeys(WORD.findall(typed_text(entry)))
            self.uses.update(dict.fromkeys(map(str.lower, words), 2 if is_insisted else 1))
            for word in words:
                self._spellings[word.lower()][word] += 1
        self.frequent = [
            w for w, uses in self.uses.most_common() if uses >= MIN_USES and len(w) <= LONGEST_WORD
        ]
        self._commonest_start = Counter[str]()
        self._commonest_near = Counter[str]()
        for word in self.frequent:
            for start in (word[:letters] for letters in range(1, len(word) + 1)):
                self._commonest_start.setdefault(start, self.uses[word])
            for near in less_one_letter(word):
                self._commonest_near.setdefault(near, self.uses[word])

    def spelling(self, word: str) -> str:
        return self._spellings[word].most_common(1)[0][0]

    def is_slip(self, word: str) -> bool:
        return any(self._commonest_near[near] >= 4 * self.uses[word] for near in less_one_letter(word))

    def threatens(self, word: str) -> bool:
        """Whether a word that the person uses more shares all but its ending, or is one slip away."""
        stem = word[: max(FIRST_LETTERS, len(word) - _ENDING)]
        near = (self._commonest_near[each] for each in less_one_letter(word))
        return max(self._commonest_start[stem], *near) > self.uses[word]

    def clear_after(self, word: str) -> range:
        """The numbers of its first letters with which no far commoner word starts."""
        for letters in range(FIRST_LETTERS, len(word)):
            if self._commonest_start[word[:letters]] <= 2 * max(self.uses[word], MIN_USES):
                return range(letters, len(word) + 1)
        return range(0)


def typed_text(entry: Entry) -> str:
    """Without a correction's context, which is in other examples."""
    return entry.example.text if isinstance(entry.example, Example) else entry.example.committed
