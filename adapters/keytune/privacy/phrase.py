"""A phrase that can be recognised in text without being kept."""

import hashlib
import os
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

from keytune.errors import InputError
from keytune.text.folding import folded

# Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese; and Korean, whose particles join their noun.
_UNSPACED = r"\u0e00-\u109f\u1780-\u17ff\u3005-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
# To `re`, the vowel signs of Hindi and its kin are not part of a word.
_MARKS = "".join(mark for mark in map(chr, range(0x300, 0xE00)) if unicodedata.category(mark)[0] == "M")
_PIECE = re.compile(rf"(?:[^\W_{_UNSPACED}]++|[{_MARKS}])++|\S")
_DUMPED = re.compile(r"blake2b:([1-9]\d{0,8}):([1-9]\d{0,8}):([0-9a-f]{32}):([0-9a-f]{32})")


@dataclass(frozen=True, slots=True)
class Phrase:
    """The digest hides the phrase from a reader, but whoever holds it can test a guess."""

    pieces: int
    """Words, and characters that stand alone: punctuation, and those of scripts without spaces."""
    characters: int
    salt: bytes
    digest: bytes

    @classmethod
    def of(cls, text: str) -> Self:
        pieces = _PIECE.findall(folded(text))
        if not pieces:
            raise InputError("A phrase to forget cannot be blank.")
        salt = os.urandom(16)
        return cls(len(pieces), sum(map(len, pieces)), salt, _digest(pieces, salt))

    def is_of(self, text: str) -> bool:
        """Of the whole of it."""
        return _digest(_PIECE.findall(folded(text)), self.salt) == self.digest

    def dump(self) -> str:
        return f"blake2b:{self.pieces}:{self.characters}:{self.salt.hex()}:{self.digest.hex()}"

    @classmethod
    def load(cls, dumped: str) -> Self:
        match = _DUMPED.fullmatch(dumped)
        if not match:
            raise InputError("This is not a phrase as `Phrase.dump` writes it.")
        return cls(int(match[1]), int(match[2]), bytes.fromhex(match[3]), bytes.fromhex(match[4]))


def holds_any(text: str, phrases: Iterable[Phrase]) -> bool:
    """Only the few stretches of the text that have both of a phrase's lengths are hashed."""
    pieces = _PIECE.findall(folded(text))
    offsets = [0, *accumulate(map(len, pieces))]
    return any(
        _digest(pieces[start : start + phrase.pieces], phrase.salt) == phrase.digest
        for phrase in phrases
        for start, end in enumerate(offsets[phrase.pieces :])
        if end - offsets[start] == phrase.characters
    )


def _digest(pieces: list[str], salt: bytes) -> bytes:
    return hashlib.blake2b(" ".join(pieces).encode(), digest_size=16, salt=salt).digest()
