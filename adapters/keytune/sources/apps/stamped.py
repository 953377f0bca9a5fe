"""Chats as text, where each message starts with a head that has its time."""

import re
from collections.abc import Iterator
from itertools import chain, islice

TOP = 1 << 16
"""The characters by which a format is recognised."""

# Arabic puts direction marks between the numbers, and Japanese and Taiwanese dates an era before them.
DATE = r"[^\W\d]{0,2}\d{1,4}\u200f?[./年년-] ?\d\d?\u200f?[./月월-] ?\d{1,4}"
CLOCK = r"\d\d?(?:[:.]|\sh\s)\d\d(?:[:.]\d\d|\smin\s\d\d\ss)?"
GAP = r"[^\d\n\]:]"  # a comma, a kind of space, or a word such as PM


def starts_like(text: str, head: re.Pattern[str]) -> bool:
    """Whether it starts with a head, or has many under a title."""
    top = [line for line in text[:TOP].split("\n") if line.strip()][:40]
    heads = [bool(head.match(line)) for line in top]
    return any(heads[:1]) or sum(heads) >= max(2, len(top) / 3)


def split_at(text: str, head: re.Pattern[str]) -> Iterator[tuple[re.Match[str], str]]:
    """Each head, with the text up to the next."""
    ends = chain((found.start() for found in islice(head.finditer(text), 1, None)), [len(text)])
    for found, end in zip(head.finditer(text), ends, strict=False):
        yield found, text[found.end() : end]
