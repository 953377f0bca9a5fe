"""What a person says about single words: which to teach, which to block, and their personal dictionary."""

import hashlib
import os
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from keytune.errors import InputError, WordError
from keytune.text.folding import folded, plain
from keytune.text.spelling import WORD

MAX_TAUGHT = 100
MAX_BLOCKED = 500
MAX_LENGTH = 64
ANY_ENDING = "*"
_NO_ROOM = "does not fit, since the list holds at most {} words."


@dataclass(frozen=True)
class WordLists:
    teach: tuple[str, ...] = ()
    block: tuple[str, ...] = ()
    """In any letter case. `damn*` stands for every word that starts with damn."""

    @classmethod
    def of(cls, teach: Iterable[str], block: Iterable[str]) -> Self:
        """Checked."""
        lists = cls(_words("teach", teach, MAX_TAUGHT), _words("block", block, MAX_BLOCKED))
        for number, word in enumerate(lists.teach, 1):
            if lists.blocks(word):
                raise WordError("teach", number, word, "is blocked too. Take it off one of the two lists.")
        return lists

    def with_blacklist(self, entries: Iterable[str]) -> tuple[Self, list[str]]:
        """With those of the app's Word Blacklist that can be blocked, and a sentence on each other one."""
        block = {folded(word): word for word in self.block}
        left_out = []
        for number, word in enumerate(map(plain, entries), 1):
            if not word or folded(word) in block:
                continue
            problem = (
                _NO_ROOM.format(MAX_BLOCKED) if len(block) >= MAX_BLOCKED else _problem_with(word, "block")
            )
            if not problem and any(map(WordLists(block=(word,)).blocks, self.teach)):
                problem = "would block a word to learn."
            if problem:
                left_out.append(WordError("block", number, word, problem).for_owner)
            else:
                block[folded(word)] = word
        return replace(self, block=tuple(block.values())), left_out

    def blacklist(self, texts: Iterable[str]) -> list[str]:
        """The blocked words for the app's Word Blacklist, which matches exactly and has no star.

        So each comes in the three ways that the shift key can put it, and `texts` supply its other forms.
        """
        seen = {word for text in texts for word in WORD.findall(plain(text))}
        words = [*(word.removesuffix(ANY_ENDING) for word in self.block), *filter(self.blocks, seen)]
        spellings = {
            spelling for word in words for spelling in (word, word.lower(), word.capitalize(), word.upper())
        }
        return sorted(spellings, key=lambda spelling: (spelling.lower(), spelling.swapcase()))

    def __bool__(self) -> bool:
        return bool(self.teach or self.block)

    def blocks(self, word: str) -> bool:
        return bool(self.block and self._blocked.fullmatch(_compared(word)))

    def blocks_any(self, text: str) -> bool:
        return bool(self.block) and any(map(self.blocks, WORD.findall(text)))

    def blocks_suggestion(self, text: str) -> bool:
        """As a whole, or for one word of a phrase."""
        return self.blocks(text) or (not text.isalpha() and self.blocks_any(text))

    def fingerprint(self, salt: bytes = b"") -> str:
        """A salted digest, to tell later whether the lists have changed. Empty if they are."""
        if not self:
            return ""
        salt = salt or os.urandom(16)
        spelled = ascii((sorted(self.teach), sorted(map(folded, self.block))))
        return f"{salt.hex()}:{hashlib.blake2b(spelled.encode(), digest_size=16, salt=salt).hexdigest()}"

    def digests(self) -> tuple[str, ...]:
        """A salted digest of each word, to tell later whether one has been taken off its list."""
        return self._digests(os.urandom(16))

    def covers(self, digests: Sequence[str]) -> bool:
        """Whether it has every word of the lists that gave them."""
        return not digests or set(digests) <= set(self._digests(bytes.fromhex(digests[0].partition(":")[0])))

    def _digests(self, salt: bytes) -> tuple[str, ...]:
        singles = [*(WordLists(teach=(w,)) for w in self.teach), *(WordLists(block=(w,)) for w in self.block)]
        return tuple(single.fingerprint(salt) for single in singles)

    def matches(self, fingerprint: str) -> bool:
        return fingerprint == self.fingerprint(bytes.fromhex(fingerprint.partition(":")[0]))

    @cached_property
    def _blocked(self) -> re.Pattern[str]:
        """A word goes with its possessive."""
        stems = ((_compared(word.removesuffix(ANY_ENDING)), word.endswith(ANY_ENDING)) for word in self.block)
        return re.compile("|".join(re.escape(stem) + (".*" if wild else "(?:'s)?") for stem, wild in stems))


def _compared(word: str) -> str:
    return folded(word).strip("'-")


def _words(name: str, given: Iterable[str], most: int) -> tuple[str, ...]:
    """Without blanks and repeats."""
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise InputError(f"{name} must be a list of words, not {type(given).__name__}.")
    words: dict[str, str] = {}
    for number, entry in enumerate(given, 1):
        if not isinstance(entry, str):
            raise InputError(f"{name}: word {number} must be a string, not {type(entry).__name__}.")
        word = plain(entry)
        if not word:
            continue
        words.setdefault(folded(word), word)
        problem = _NO_ROOM.format(most) if len(words) > most else _problem_with(word, name)
        if problem:
            raise WordError(name, number, word, problem)
    return tuple(words.values())


def _problem_with(word: str, name: str) -> str | None:
    """As the rest of a sentence about it. `name` is the list's."""
    letters = word.removesuffix(ANY_ENDING) if name == "block" else word
    if " " in word:
        return f"is a phrase. The model suggests a word at a time, so name the words to {name} one by one."
    if len(letters) > MAX_LENGTH:
        return f"has over {MAX_LENGTH} letters."
    if not letters[:1].isalpha():
        return "does not start with a letter."
    if ANY_ENDING in letters:
        return "has a star, which may stand only at the end of a word to block."
    if not all(c in "'-" or unicodedata.category(c)[0] in "LM" for c in letters):
        return "has a digit or a symbol. A word may have only letters, apostrophes and hyphens."
    return None
