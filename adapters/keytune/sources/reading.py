"""Taking one person's examples from their files."""

import io
import os
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path

from keytune.data.example import Correction, Example, final_text
from keytune.errors import InputError, SenderError
from keytune.sources.formats import CHAT_READERS, MESSAGE_READERS
from keytune.sources.loading import LoadedFile, Loader
from keytune.sources.people import Chat, chats_of
from keytune.sources.records.columns import Columns
from keytune.sources.records.data_sets import read_columns
from keytune.sources.refusals import errors_naming
from keytune.sources.senders import EVERYONE, NOBODY, Choice, Owner
from keytune.sources.splits import Split
from keytune.sources.times import date_order, unix_times

Names = str | Iterable[str] | None
_LISTED = 50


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
    """Messages by other people, or not marked as sent."""
    untyped: int
    """Notices, attachments, reactions and the like."""
    problem: str | None
    """Why the whole file was left out."""
    repeated: int = 0
    """Messages that an earlier file has too, with the same time."""
    sender_column: str | None = None
    """The column whose recurring values were taken for the senders, though its name is unknown."""
    other_party: str | None = None
    """The sender whom the chat is named after."""
    unused_fields: list[str] = field(default_factory=list)
    """Those of a data set that were not read, since others were named as its prompt and its answer."""


class SenderQuestion(SenderError):
    """It is not clear who the owner is, in some of the files."""

    def __init__(self, message: str, senders: dict[str, int], files: list[FileSummary]) -> None:
        super().__init__(message, senders)
        self.files = files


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
    path: str | os.PathLike[str],
    *,
    sender: Names = None,
    chats: bool = False,
    prompt_field: Names = None,
    answer_field: str | None = None,
    split: Split = "train",
) -> list[Example | Correction]:
    """The examples in a file, a folder or a zip file, or in standard input for `-`. See `parse_examples`.

    Args:
        split: which to read of the `train`, `valid` and `test` files in a folder or zip file.
    """
    return read_files(
        [path], sender=sender, chats=chats, prompt_field=prompt_field, answer_field=answer_field, split=split
    ).examples


def read_files(
    paths: Iterable[str | os.PathLike[str]],
    *,
    sender: Names = None,
    chats: bool = False,
    prompt_field: Names = None,
    answer_field: str | None = None,
    split: Split = "train",
) -> Parsed:
    """Like `read_examples` for several paths, and with a summary of each file."""
    loader = _loader(sender, chats, prompt_field, answer_field, split)
    files = []
    names = []
    for path in map(Path, paths):
        name = "standard input" if str(path) == "-" else str(path)
        with errors_naming(name):
            files += _load(loader, path, name)
        names.append(name)
    return _select(files, sender, names[0] if len(names) == 1 else "these files")


def parse_examples(
    data: bytes,
    *,
    sender: Names = None,
    name: str | None = None,
    chats: bool = False,
    prompt_field: Names = None,
    answer_field: str | None = None,
) -> Parsed:
    """The examples in a file's bytes, in the file's order.

    Args:
        sender: whose messages to take: a name, or all that one person goes by. `NAME in FILE` holds for
            one file alone. A file that marks what was sent gives that, and one that names nobody is taken
            whole.
        name: the file's, for errors. Its suffix counts only where the content leaves doubt.
        chats: read a data set's JSON as conversations and documents, for a model that is no keyboard's.
            With a `sender`, that one's messages are taken as ever.
        prompt_field: the field or column that holds a data set's prompts. Several are joined with a blank
            line. It implies `chats`, as does `answer_field`.
        answer_field: the one that holds its answers.

    Raises:
        SenderError: it is not clear which sender is meant, or nothing is by a chosen one.
    """
    name = name or "the file"
    with errors_naming(name):
        files = _loader(sender, chats, prompt_field, answer_field).file(io.BytesIO(data), name)
    return _select(files, sender, name)


def _loader(
    sender: Names, chats: bool, prompt_field: Names, answer_field: str | None, split: Split = "train"
) -> Loader:
    if not (prompt_field or answer_field):
        return Loader(CHAT_READERS, split) if chats and not sender else Loader(MESSAGE_READERS)
    if sender:
        raise InputError("A data set has no senders. Give either a sender or its fields, and not both.")
    return Loader([partial(read_columns, Columns(_listed(prompt_field), answer_field or ""))], split)


def _listed(names: Names) -> list[str]:
    return [name for name in ([names] if isinstance(names, str) else names or ()) if name]


def _load(loader: Loader, path: Path, name: str) -> list[LoadedFile]:
    if str(path) == "-":
        return loader.file(sys.stdin.buffer, name)
    if path.is_dir():
        return loader.folder(path)
    with path.open("rb") as file:
        return loader.file(file, name)


def _select(files: Sequence[LoadedFile], sender: Names, where: str) -> Parsed:
    names = _listed(sender)
    chats = chats_of(files)
    choice = Choice(names, chats)
    owners = choice.owners()
    examples: list[Example | Correction] = []
    summaries = []
    everyone = Counter[str]()
    copies = _Copies()
    for chat, owner in zip(chats, owners, strict=True):
        own = _own_examples(chat, owner)
        new = copies.new_among(own) if len(chats) > 1 else own
        examples += new
        summaries.append(_summary(chat, owner, len(own), len(new)))
        everyone.update(chat.senders)
    senders = dict(everyone.most_common())
    unclear = [summary for summary, owner in zip(summaries, owners, strict=True) if owner.doubt]
    if unclear and not names:
        raise SenderQuestion(_question(unclear, senders, where), senders, summaries)
    if unclear:
        question = f"It is not clear who you are in {unclear[0].name}: {unclear[0].problem}"
        raise SenderQuestion(question, senders, summaries)
    missing = choice.missing() if senders else []
    if missing and not examples:
        wanted = " or ".join(map(repr, missing))
        raise SenderError(f"There is no sender {wanted} in {where}. {_choose_from(senders)}", senders)
    formats = {summary.format for summary in summaries if summary.format}
    return Parsed(examples, senders, formats.pop() if len(formats) == 1 else "mixed", summaries, missing)


def _own_examples(chat: Chat, owner: Owner) -> list[Example | Correction]:
    names = owner.names if chat.senders else {""}
    own = [
        message
        for message, name in zip(chat.file.messages, chat.names, strict=True)
        if (name in names if message.sent is None else message.sent)
    ]
    order = date_order(message.stamp for message in chat.file.messages if own)
    times = unix_times([message.stamp for message in own], order)
    return [
        message.example if time is None else replace(message.example, time=time)
        for message, time in zip(own, times, strict=True)
    ]


class _Copies:
    """One chat may be in several files: in two formats, unpacked beside its zip file, or exported twice."""

    def __init__(self) -> None:
        self._seen = Counter[tuple[str, float]]()

    def new_among(self, examples: list[Example | Correction]) -> list[Example | Correction]:
        """Of one file. Some formats have no seconds, so a copy has the same text and minute."""
        here = Counter[tuple[str, float]]()
        new = []
        for example in examples:
            if example.time is not None:
                key = final_text(example), example.time // 60
                here[key] += 1
                if here[key] <= self._seen[key]:
                    continue
                self._seen[key] += 1
            new.append(example)
        return new


def _summary(chat: Chat, owner: Owner, own: int, used: int) -> FileSummary:
    file = chat.file
    is_passed_over = chat.senders and not owner.names
    return FileSummary(
        name=file.name,
        format=file.format,
        encoding=file.encoding,
        senders=dict(chat.senders),
        chosen=[sender for sender in chat.senders if sender in owner.names],
        marks_sent=chat.marks_sent,
        used=used,
        others=len(file.messages) - own,
        untyped=file.untyped,
        problem=owner.doubt
        or ("none of its messages is by a chosen sender." if is_passed_over else file.problem),
        repeated=own - used,
        sender_column=file.sender_column,
        other_party=chat.other_party,
        unused_fields=list(file.unused_fields),
    )


def _question(files: Sequence[FileSummary], senders: dict[str, int], where: str) -> str:
    """For when no sender was chosen."""
    guessed = next((file for file in files if file.sender_column), None)
    if guessed:
        return (
            f"The column `{guessed.sender_column}` of {guessed.name} seems to say who wrote each message. "
            f"{_choose_from(senders)} If you wrote them all, choose {EVERYONE!r}."
        )
    if len(senders) == 1:
        return (
            f"Only one person wrote in {files[0].name}, who may be the other side of the chat. "
            f"{_choose_from(senders)} If that is not you, choose {NOBODY!r}."
        )
    return f"There are several senders in {where}. {_choose_from(senders)}"


def _choose_from(senders: dict[str, int]) -> str:
    listed = ", ".join(f"{name!r} ({count:,})" for name, count in islice(senders.items(), _LISTED))
    more = f" and {len(senders) - _LISTED:,} more" if len(senders) > _LISTED else ""
    return f"Choose the sender from: {listed}{more}."
