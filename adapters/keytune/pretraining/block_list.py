"""The words and phrases whose lines are left out of a corpus."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cache
from itertools import groupby

from keytune.errors import InputError
from keytune.keyboard.word_lists import ANY_ENDING
from keytune.text.folding import folded

BLOCKED = "blocked"
"""Their kind in a report's `left_out`."""
MAX_ENTRIES = 20_000
MAX_LENGTH = 200
_SHARED_LETTERS = 3


class BlockList:
    """As in tuning, it takes whole words in any letter case, a possessive too, and any ending for `damn*`."""

    def __init__(self, entries: Iterable[str] = ()) -> None:
        """An error names an entry by its place, since it may end up in a log."""
        if isinstance(entries, str | bytes | Mapping) or not isinstance(entries, Iterable):
            raise InputError(f"block must be a list of words or phrases, not {type(entries).__name__}.")
        sought = set[str]()
        for number, entry in enumerate(entries, 1):
            if not isinstance(entry, str):
                raise InputError(f"block: entry {number} must be a string, not {type(entry).__name__}.")
            if folded(entry):
                sought.add(_sought(entry, number))
            if len(sought) > MAX_ENTRIES:
                raise InputError(f"block: it has over {MAX_ENTRIES:,} entries, which is the limit.")
        ordered = sorted(sought)
        self._pattern = re.compile(f" {_any_of(ordered, _SHARED_LETTERS)}") if sought else None
        self.digest = hashlib.sha256(ascii(ordered).encode()).hexdigest() if sought else ""

    def blocks(self, line: str) -> bool:
        return bool(self._pattern and self._pattern.search(f" {_words_of(line)} "))


def _sought(entry: str, number: int) -> str:
    """Its words, with a space after them unless any ending will do."""
    given = folded(entry)
    stem = given.removesuffix(ANY_ENDING).strip("'- ")
    if " " in stem:  # a phrase may be written as a sentence
        stem = stem.rstrip(".,!? ")
    # Without its signs, `a$$` would block every `a`.
    if len(stem) > MAX_LENGTH or not (_word().match(stem) and _word().match(stem[-1])):
        raise InputError(
            f"block: entry {number} must start and end with a letter or a digit, and have up to "
            f"{MAX_LENGTH} characters. It may end in {ANY_ENDING}."
        )
    return _words_of(stem) + ("" if given.endswith(ANY_ENDING) else " ")


def _words_of(text: str) -> str:
    words = " ".join(_word().findall(folded(text).replace("_", " ")))
    return f"{words} ".replace("'s ", " ").rstrip()


@cache
def _word() -> re.Pattern[str]:
    """Python's word characters lack the combining marks, such as Hindi's vowels."""
    marks = "".join(c for c in map(chr, range(0x10000)) if unicodedata.category(c) in ("Mn", "Mc"))
    return re.compile(rf"[\w{marks}]++(?:'[\w{marks}]++)*+")


def _any_of(ordered: list[str], depth: int) -> str:
    """A pattern that branches on their first letters, so that its speed hardly depends on their number."""
    if not depth:
        return f"(?:{'|'.join(map(re.escape, ordered))})"
    branches = (
        re.escape(first) + _any_of([text[1:] for text in group], depth - 1)
        for first, group in groupby(ordered, lambda text: text[:1])
    )
    return f"(?:{'|'.join(branches)})"
