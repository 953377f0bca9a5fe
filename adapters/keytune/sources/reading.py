"""Telling a file's format from its content, and taking one person's examples from it."""

import os
import re
import sys
from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path, PurePath

from keytune.data.example import Correction, Example
from keytune.data.folding import folded, plain
from keytune.errors import InputError, SenderError
from keytune.sources.decoding import text_of
from keytune.sources.json_file import read_json
from keytune.sources.message import Message, Source, as_typed
from keytune.sources.table import read_table
from keytune.sources.times import unix_times
from keytune.sources.whatsapp import read_whatsapp

MAX_FILE_BYTES = 64 << 20
MAX_EXAMPLES = 2_000_000  # a file of one-letter lines would take a hundred times its size in memory
_LISTED_SENDERS = 50


@dataclass(frozen=True, slots=True)
class Parsed:
    examples: list[Example | Correction]
    senders: dict[str, int]
    """Everyone's number of messages, the largest first. Empty if the file names nobody."""
    format: str
    """`text`, `csv`, `json`, `jsonl`, `typing-log`, `whatsapp` or `telegram`."""


def read_examples(path: str | os.PathLike[str], *, sender: str | None = None) -> list[Example | Correction]:
    """The examples in a file, or in standard input for `-`. See `parse_examples`."""
    piped = os.fspath(path) == "-"
    name = "standard input" if piped else os.fspath(path)
    try:
        with nullcontext(sys.stdin.buffer) if piped else Path(path).open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from error
    return parse_examples(data, sender=sender, name=name).examples


def parse_examples(data: bytes, *, sender: str | None = None, name: str | None = None) -> Parsed:
    """The examples in a file's bytes, in the file's order.

    Args:
        sender: whose messages to take. A file that names nobody is taken whole.
        name: the file's, for errors. Its suffix counts only where the content leaves doubt.

    Raises:
        SenderError: the file has several senders and none was chosen, or it lacks the chosen one.
    """
    name = name or "the file"
    try:
        source = _source(text_of(data, MAX_FILE_BYTES), PurePath(name).suffix.lower())
        entries = list(islice(source.entries, MAX_EXAMPLES + 1))
        if len(entries) > MAX_EXAMPLES:
            raise InputError(f"it has over {MAX_EXAMPLES:,} messages. Keep the newest of them.")
        times = unix_times(entries)
    except InputError as error:
        raise InputError(f"Cannot read {name}: {error}") from None
    senders, spellings = _choose(Counter(entry.sender for entry in entries), sender, name)
    examples = [
        entry.example if time is None else replace(entry.example, time=time)
        for entry, time in zip(entries, times, strict=True)
        if entry.sender in spellings
    ]
    return Parsed(examples, senders, source.format)


def _source(text: str, suffix: str) -> Source:
    return read_whatsapp(text) or read_json(text, suffix) or read_table(text, suffix) or _read_plain(text)


def _read_plain(text: str) -> Source:
    lines = (line for match in re.finditer(".+", text) for line in as_typed(match[0]).splitlines())
    return Source("text", (Message(Example(line)) for line in lines))


def _choose(counts: Counter[str], choice: str | None, name: str) -> tuple[dict[str, int], set[str]]:
    """The messages by sender, and the ways in which the file spells the chosen one."""
    people: dict[str, list[str]] = {}
    for spelling, _ in counts.most_common():
        key = folded(spelling)
        if key:
            people.setdefault(key, []).append(spelling)
    if not people:
        return {}, set(counts)
    totals = Counter({plain(same[0]): sum(counts[one] for one in same) for same in people.values()})
    senders = dict(totals.most_common())
    if not choice and len(people) == 1:
        choice = next(iter(senders))
    if choice and (chosen := people.get(folded(choice))):
        return senders, set(chosen)
    listed = ", ".join(f"{person!r} ({count:,})" for person, count in totals.most_common(_LISTED_SENDERS))
    more = f" and {len(senders) - _LISTED_SENDERS:,} more" if len(senders) > _LISTED_SENDERS else ""
    problem = f"There is no sender {choice!r}" if choice else "There are several senders"
    raise SenderError(f"{problem} in {name}. Choose the sender from: {listed}{more}.", senders)
