"""One spelling for text that reads the same, for comparing it and never for learning it."""

import re
import unicodedata

# The soft hyphen, joiners, direction marks, variation selectors, the byte order mark and halves of emoji.
_INVISIBLE = re.compile(
    r"[\xad\u034f\u061c\u200b-\u200f\u202a-\u202e\u2060-\u2069\ud800-\udfff\ufe00-\ufe0f\ufeff]"
)
# Normalising takes quadratic time in a run of accents, so a long run is broken up, as in UAX 15.
_LONG_RUN = re.compile(r"[\W\uff9e\uff9f]{30}")
_ACCENT = re.compile(r"[\u0300-\u036f]")


def plain(text: str) -> str:
    """In NFKC, without invisible marks, and with single spaces between its words."""
    if not text.isascii():
        text = _LONG_RUN.sub("\\g<0>\u034f", _INVISIBLE.sub("", text))
        text = unicodedata.normalize("NFKC", text).replace("\u034f", "")
        text = text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return " ".join(text.split())


def folded(text: str) -> str:
    """Plain, and without letter case. Turkish has two letters i, whose capitals cross ours."""
    return plain(plain(text).casefold().replace("i\u0307", "i").replace("\u0131", "i"))


def without_accents(text: str) -> str:
    """Those of Latin, Greek and Cyrillic. Other marks, such as Hindi's virama, are part of a spelling."""
    return _ACCENT.sub("", unicodedata.normalize("NFD", text))


def without_marks(text: str) -> str:
    """Of any script, Arabic's vowels too. It suits a search that had better find too much."""
    if text.isascii():
        return text
    return "".join(c for c in unicodedata.normalize("NFD", text) if not unicodedata.combining(c))
