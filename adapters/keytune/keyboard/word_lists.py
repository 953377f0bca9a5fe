"""What a person says about single words: which to teach, which to block, and their personal dictionary."""

import hashlib
import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from keytune.errors import InputError
from keytune.text.folding import folded, plain
from keytune.text.spelling import WORD

MAX_TAUGHT = 100
MAX_BLOCKED = 500
MAX_LENGTH = 64
ANY_ENDING = "*"


@dataclass(frozen=True)
class WordLists:
    teach: tuple[str, ...] = ()
    block: tuple[str, ...] = ()
    """In any letter case. `damn*` stands for every word that starts with damn."""

    @classmethod
    def of(cls, teach: Iterable[str], block: Iterable[str]) -> Self:
        """Checked. An error names a word by its place, since it may end up in a log."""
        lists = cls(_words("teach", teach, MAX_TAUGHT), _words("block", block, MAX_BLOCKED, ANY_ENDING))
        for number, word in enumerate(lists.teach, 1):
            if lists.blocks(word):
                raise InputError(f"teach: word {number} is blocked too. Take it off one of the two lists.")
        return lists

    def __bool__(self) -> bool:
        return bool(self.teach or self.block)

    def blocks(self, word: str) -> bool:
        return bool(self.block and self._blocked.fullmatch(_compared(word)))

    def blocks_any(self, text: str) -> bool:
        return bool(self.block) and any(map(self.blocks, WORD.findall(text)))

    def fingerprint(self, salt: bytes = b"") -> str:
        """A salted digest, to tell later whether the lists have changed. Empty if they are."""
        if not self:
            return ""
        salt = salt or os.urandom(16)
        spelled = ascii((sorted(self.teach), sorted(map(folded, self.block))))
        return f"{salt.hex()}:{hashlib.blake2b(spelled.encode(), digest_size=16, salt=salt).hexdigest()}"

    def matches(self, fingerprint: str) -> bool:
        return fingerprint == self.fingerprint(bytes.fromhex(fingerprint.partition(":")[0]))

    @cached_property
    def _blocked(self) -> re.Pattern[str]:
        """A word goes with its possessive."""
        stems = ((_compared(word.removesuffix(ANY_ENDING)), word.endswith(ANY_ENDING)) for word in self.block)
        return re.compile("|".join(re.escape(stem) + (".*" if wild else "(?:'s)?") for stem, wild in stems))


def _compared(word: str) -> str:
    return folded(word).strip("'-")


def _words(name: str, given: Iterable[str], most: int, suffix: str = "") -> tuple[str, ...]:
    """Without blanks and repeats."""
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise InputError(f"{name} must be a list of words, not {type(given).__name__}.")
    words: dict[str, str] = {}
    for number, entry in enumerate(given, 1):
        if not isinstance(entry, str):
            raise InputError(f"{name}: word {number} must be a string, not {type(entry).__name__}.")
        word = plain(entry)
        if " " in word:
            raise InputError(
                f"{name}: word {number} must be one word, and is a phrase. The model suggests a word at a "
                f"time, so name the words to {name} one by one."
            )
        if word and not _is_one_word(word.removesuffix(suffix)):
            ending = f", which may end in {suffix}" if suffix else ""
            raise InputError(f"{name}: word {number} must be one word of up to {MAX_LENGTH} letters{ending}.")
        if word:
            words.setdefault(folded(word), word)
        if len(words) > most:
            raise InputError(f"{name}: it has over {most} words, which is the limit.")
    return tuple(words.values())


def _is_one_word(word: str) -> bool:
    is_spelled = all(c in "'-" or unicodedata.category(c)[0] in "LM" for c in word)
    return is_spelled and word[:1].isalpha() and len(word) <= MAX_LENGTH
