"""What every format's reader yields."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from keytune.data.example import Correction, Example
from keytune.data.lines import split_lines

# Direction marks, byte order marks, NUL and halves of emoji. Joiners stay: they are part of the spelling.
_UNTYPED = re.compile(r"[\0\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufeff]")


class Message(NamedTuple):
    example: Example | Correction
    sender: str = ""
    stamp: str = ""
    """The time as the file spells it. Only the whole file tells which number is the month."""
    place: str = ""
    """Such as `line 3`, for an error, which must not quote the text."""


class Source(NamedTuple):
    format: str
    entries: Iterator[Message]


def as_typed(text: str) -> str:
    """Without blank lines, or the marks that programs add."""
    return "\n".join(split_lines(_UNTYPED.sub("", text)))
