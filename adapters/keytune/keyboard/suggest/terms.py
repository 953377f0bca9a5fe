"""A text as the terms that habits are counted in: words, emoji, and marks for all else."""

from collections.abc import Iterable
from enum import IntEnum
from functools import cache
from typing import TYPE_CHECKING

from keytune.text.folding import folded
from keytune.text.lines import as_typed

if TYPE_CHECKING:
    from regex import Pattern

START = "."
"""Before a line's first word, and after a sentence's end."""
COMMA = ","
OTHER = "#"
MARKS = OTHER, START, COMMA
LONGEST_WORD = 48

_WORD = r"\p{L}[\p{L}\p{M}\u200c\u200d]*+(?:['-]\p{L}[\p{L}\p{M}]*+)*+"
_EMOJI = r"(?=[\p{Extended_Pictographic}\p{Regional_Indicator}])\X"
_TERM = rf"({_WORD}|{_EMOJI})|([.?!…。।؟]++)|(,)|[^\p{{L}}\p{{So}}.?!,]++"
_CODE = r"://|www\.|@|\d|\w\.\w++/|\w\.(?:com|org|net|edu|gov|io)\b"
_PART = rf"[\p{{L}}\p{{M}}]++|{_EMOJI}"


class Case(IntEnum):
    LOWER = 0
    TITLE = 1
    UPPER = 2
    MIXED = 3


@cache
def _compiled(pattern: str) -> "Pattern[str]":
    import regex  # at first use, since a training run has no use for its memory

    return regex.compile(pattern)


def is_word(text: str) -> bool:
    return bool(_compiled(_WORD).fullmatch(text))


def tidy(text: str) -> str:
    """With one kind of apostrophe, and without the halves of emoji that a keyboard can leave."""
    return as_typed(text).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").encode(errors="ignore").decode()


def terms_of(text: str) -> list[str]:
    """Each line begins with `START`. Links, handles and all that has a digit are only an `OTHER`."""
    terms = [START]
    for line in tidy(text).split("\n"):
        _add(START, terms)
        for chunk in line.split():
            if chunk.isalpha():
                _add(chunk, terms)
            elif _compiled(_CODE).search(chunk):
                _add(START if chunk[-1] in ".?!" else OTHER, terms)
            else:
                for term, stop, comma in _compiled(_TERM).findall(chunk):
                    _add(term or (START if stop else comma or OTHER), terms)
    return terms


def _add(term: str, terms: list[str]) -> None:
    """A quotation mark or a bracket does not keep a sentence from starting."""
    if len(term) > LONGEST_WORD:
        term = OTHER
    if not (term in (START, OTHER) and terms[-1] in (START, term)):
        terms.append(term)


def parts_of(terms: Iterable[str]) -> str:
    """For finding one text in another: its runs of letters, with a space on each side of each."""
    return f" {' '.join(_compiled(_PART).findall(folded(' '.join(terms))))} "


def case_of(spelling: str) -> Case:
    word = spelling.lower()
    if spelling == word:
        return Case.LOWER
    if spelling == titled(word):
        return Case.TITLE
    return Case.UPPER if spelling == word.upper() else Case.MIXED


def titled(word: str) -> str:
    return word[:1].upper() + word[1:]
