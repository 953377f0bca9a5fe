"""What every format's reader yields."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from keytune.data.example import Correction, Example
from keytune.errors import InputError
from keytune.sources import limits
from keytune.sources.quotations import without_quotations
from keytune.text.lines import split_lines

# Direction marks, byte order marks, NUL and halves of emoji. Joiners stay: they are part of the spelling.
_UNTYPED = re.compile(r"[\0\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufeff]")
_LINE_ENDS = "\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"


class Message(NamedTuple):
    example: Example | Correction
    sender: str = ""
    stamp: str = ""
    """The time as the file spells it. Only the whole file tells which number is the month."""
    account: str = ""
    """The sender's id, which stays the same where their name changes or is missing."""
    sent: bool | None = None
    """Whether the owner sent it or received it, if the file says so. The sender then does not count."""


class Source(NamedTuple):
    format: str
    entries: Iterator[Message | None]
    """None stands for something that nobody typed, such as a notice or an attachment."""
    people: Mapping[str, str] = {}
    """Names by account, where an export lists them apart from its messages."""
    sender_column: str | None = None
    """The column whose values were taken for senders, if its name does not say that they are."""
    title: str = ""
    """That of a chat of two, where the app puts the other party's name in it."""
    unused_fields: Sequence[str] = ()
    """Those of a data set beside the ones that were named."""


def message_of(
    text: str, sender: str = "", stamp: str = "", *, account: str = "", sent: bool | None = None
) -> Message | None:
    typed = without_quotations(as_typed(text))
    return Message(Example(typed), sender, stamp, account, sent) if typed else None


def as_typed(text: str) -> str:
    """Without blank lines, or the marks that programs add."""
    most = limits.MAX_MESSAGE_LINES
    if len(text) > most and sum(map(text.count, _LINE_ENDS)) > most:
        raise InputError(f"one of its messages has over {most:,} lines. Remove that one.")
    return "\n".join(split_lines(_UNTYPED.sub("", text)))
