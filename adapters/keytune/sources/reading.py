"""Taking one person's examples from their files."""

import io
import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from keytune.data.example import Correction, Example
from keytune.errors import InputError
from keytune.sources.formats import CHAT_READERS, MESSAGE_READERS
from keytune.sources.loading import LoadedFile, Loader
from keytune.sources.senders import Senders, sender_error
from keytune.sources.times import date_order, unix_times

Choice = str | Iterable[str] | None


@dataclass(frozen=True, slots=True)
class FileSummary:
    """What became of one file. It holds none of its messages."""

    name: str
    format: str | None
    """Null if it was not read."""
    encoding: str | None
    senders: dict[str, int]
    """Everyone's number of messages, the largest first. Empty if it names nobody, or marks what was sent."""
    chosen: list[str]
    """The senders whose messages were taken."""
    marks_sent: bool
    """It says which messages its owner sent, and those were taken."""
    used: int
    """Messages taken."""
    others: int
    """Messages by other people."""
    untyped: int
    """Notices, attachments, reactions and the like."""
    problem: str | None
    """Why the whole file was left out."""


@dataclass(frozen=True, slots=True)
class Parsed:
    examples: list[Example | Correction]
    senders: dict[str, int]
    """Everyone's number of messages, the largest first. Empty if the files name nobody."""
    format: str
    """Such as `text`, `csv`, `json`, `whatsapp` or `chats`; `mixed` for files of several formats."""
    files: list[FileSummary] = field(default_factory=list)
    """In the order of their examples."""
    missing: list[str] = field(default_factory=list)
    """The chosen senders that no file has."""


def read_examples(
    path: str | os.PathLike[str], *, sender: Choice = None, chats: bool = False
) -> list[Example | Correction]:
    """The examples in a file, a folder or a zip file, or in standard input for `-`. See `parse_examples`."""
    return read_files([path], sender=sender, chats=chats).examples


def read_files(
    paths: Iterable[str | os.PathLike[str]], *, sender: Choice = None, chats: bool = False
) -> Parsed:
    """Like `read_examples` for several paths, and with a summary of each file."""
    loader = _loader(sender, chats)
    groups = []
    for path in map(Path, paths):
        name = "standard input" if str(path) == "-" else str(path)
        with _named(name):
            groups.append((name, _load(loader, path, name)))
    return _select(groups, sender)


def parse_examples(
    data: bytes, *, sender: Choice = None, name: str | None = None, chats: bool = False
) -> Parsed:
    """The examples in a file's bytes, in the file's order.

    Args:
        sender: whose messages to take: a name, or all that one person goes by. A file that marks what
            was sent gives that, and one that names nobody is taken whole.
        name: the file's, for errors. Its suffix counts only where the content leaves doubt.
        chats: read a data set's JSON as conversations and documents, for a model that is no keyboard's.
            With a `sender`, that one's messages are taken as ever.

    Raises:
        SenderError: there are several senders and none was chosen, or nothing is by a chosen one.
    """
    name = name or "the file"
    with _named(name):
        files = _loader(sender, chats).file(io.BytesIO(data), name)
    return _select([(name, files)], sender)


def _loader(sender: Choice, chats: bool) -> Loader:
    return Loader(CHAT_READERS if chats and not sender else MESSAGE_READERS)


@contextmanager
def _named(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from error
    except InputError as error:
        raise InputError(f"Cannot read {name}: {error}") from None


def _load(loader: Loader, path: Path, name: str) -> list[LoadedFile]:
    if str(path) == "-":
        return loader.file(sys.stdin.buffer, name)
    if path.is_dir():
        return loader.folder(path)
    with path.open("rb") as file:
        return loader.file(file, name)


def _select(groups: Sequence[tuple[str, list[LoadedFile]]], choice: Choice) -> Parsed:
    """A group is the files of one path. With no choice, each group may have one sender."""
    choices = [name for name in ([choice] if isinstance(choice, str) else choice or ()) if name]
    people = Senders([file for _, files in groups for file in files])
    chosen = people.matching(choices) if choices else None
    examples: list[Example | Correction] = []
    summaries = []
    everyone = Counter[str]()
    for name, files in groups:
        in_group = Counter(sender for file in files for sender in people.of(file.messages) if sender)
        if not choices and len(in_group) > 1:
            raise sender_error(in_group, choices, name)
        everyone.update(in_group)
        for file in files:
            taken, summary = _take(file, people.of(file.messages), chosen)
            examples += taken
            summaries.append(summary)
    if everyone and not examples:
        raise sender_error(everyone, choices, groups[0][0] if len(groups) == 1 else "these files")
    formats = {summary.format for summary in summaries if summary.format}
    kind = formats.pop() if len(formats) == 1 else "mixed"
    missing = [name for name in choices if everyone and not people.matching([name])]
    return Parsed(examples, dict(everyone.most_common()), kind, summaries, missing)


def _take(
    file: LoadedFile, names: list[str], chosen: set[str] | None
) -> tuple[list[Example | Correction], FileSummary]:
    senders = dict(Counter(filter(None, names)).most_common())
    taken = [sender for sender in senders if chosen is None or sender in chosen]
    own_names = set(taken) if senders else {""}
    own = [
        message
        for message, name in zip(file.messages, names, strict=True)
        if (name in own_names if message.sent is None else message.sent)
    ]
    order = date_order(message.stamp for message in file.messages if own)
    times = unix_times([message.stamp for message in own], order)
    examples = [
        message.example if time is None else replace(message.example, time=time)
        for message, time in zip(own, times, strict=True)
    ]
    problem = "none of its messages is by a chosen sender." if senders and not taken else file.problem
    return examples, FileSummary(
        name=file.name,
        format=file.format,
        encoding=file.encoding,
        senders=senders,
        chosen=taken,
        marks_sent=any(message.sent is not None for message in file.messages),
        used=len(own),
        others=len(file.messages) - len(own),
        untyped=file.untyped,
        problem=problem,
    )
