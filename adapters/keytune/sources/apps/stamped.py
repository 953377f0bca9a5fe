"""Chats as text, where each message starts with a head that has its time."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from keytune.sources.quotations import chat_start
from keytune.sources.stamps import DATE, SPACE

TOP = 1 << 16
"""The characters by which a format is recognised."""

_WEEKDAY = r"[^\d\s,-]{1,12}"
DAY = rf"(?:{_WEEKDAY}[,.]{SPACE})?(?P<day>{DATE})[.일日]?(?:{SPACE}?{_WEEKDAY})?"
"""A date with its weekday, above that day's messages."""


def starts_like(text: str, head: re.Pattern[str]) -> bool:
    """Whether it starts with a head, or has many under a title."""
    top = [line for line in text[:TOP].split("\n") if line.strip()][:40]
    heads = [bool(head.match(line)) for line in top]
    return any(heads[:1]) or (sum(heads) >= max(2, len(top) / 3) and comes_first(text, head))


def comes_first(text: str, head: re.Pattern[str]) -> bool:
    """Heads below one of another layout were pasted into a message."""
    first = head.search(text, 0, TOP)
    return first is not None and chat_start(text[: first.start()]) is None


def split_at(text: str, head: re.Pattern[str]) -> Iterator[tuple[re.Match[str], str]]:
    """Each head, with the text up to the next."""
    ends = chain((found.start() for found in islice(head.finditer(text), 1, None)), [len(text)])
    for found, end in zip(head.finditer(text), ends, strict=False):
        yield found, text[found.end() : end]


def split_by_day(text: str, head: re.Pattern[str]) -> Iterator[tuple[str, str, str]]:
    """Each message's `name`, time and text. A head has a whole `stamp`, a `day`, or a `clock` on that day."""
    day = ""
    for found, body in split_at(text, head):
        parts = found.groupdict("")
        day = parts.get("day") or day
        stamp = f"{day} {parts['clock']}" if parts.get("clock") else parts.get("stamp")
        if stamp:
            yield parts["name"], stamp, body


def unquoted(cell: str) -> str:
    """Without the quotes that CSV puts around it."""
    cell = cell.strip()
    return cell[1:-1].replace('""', '"') if cell.startswith('"') and cell.endswith('"') else cell
