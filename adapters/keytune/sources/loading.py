"""Everyone's messages in a file, a folder or a zip file."""

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import IO

from keytune.errors import InputError
from keytune.sources import limits
from keytune.sources.bundles import DAMAGED, TEXT_SUFFIXES, ZIP_ERRORS, ZIP_START, Member, Unzipper, in_folder
from keytune.sources.formats import GENERAL_FORMATS, HEAD_BYTES, Reader, source_of
from keytune.sources.message import Message
from keytune.sources.parquet import PARQUET_SUFFIX
from keytune.sources.refusals import CLIPBOARD, why_not_read
from keytune.sources.splits import Split, files_of

_BESIDE_CHATS = (
    "it names nobody, and beside an app's chats it may be an attachment. If you wrote it, give it by itself."
)
_KEYBOARDS_OWN = ("clipboard", "futokeyboardsettings_cfg")
"""How the files and folders of a keyboard's backup start. They are never opened."""
_WITHOUT_ATTACHMENTS = (None, *GENERAL_FORMATS, "typing-log")


@dataclass(slots=True)
class LoadedFile:
    name: str
    format: str | None = None
    encoding: str | None = None
    messages: list[Message] = field(default_factory=list)
    people: Mapping[str, str] = field(default_factory=dict)
    sender_column: str | None = None
    title: str = ""
    unused_fields: Sequence[str] = ()
    untyped: int = 0
    problem: str | None = None


class _TooMany(InputError):
    """It ends a whole bundle, where another error leaves out only one file."""


class Loader:
    """It counts the messages of all that it loads against one limit."""

    def __init__(self, readers: Sequence[Reader], split: Split | None = None) -> None:
        """With `split`, it reads only that part of a data set's folder or zip file."""
        self._readers = readers
        self._split = split
        self._room = limits.MAX_EXAMPLES

    def folder(self, folder: Path) -> list[LoadedFile]:
        return self._whole(list(in_folder(folder)), None, str(folder))

    def file(self, file: IO[bytes], name: str) -> list[LoadedFile]:
        head = file.read(HEAD_BYTES)
        if not head.startswith(ZIP_START):
            return [self._single(head, file, name)]
        file = file if file.seekable() else _in_memory(file, head)
        unzipper = Unzipper(file)
        return self._whole(unzipper.members(file, name), unzipper, name)

    def _whole(self, members: list[Member], unzipper: Unzipper | None, name: str) -> list[LoadedFile]:
        members, passed_over = files_of(self._split, members) if self._split else (members, [])
        problem = f"it is not among the data set's `{self._split}` files. To use it, name it too."
        others = [LoadedFile(member.name, problem=problem) for member in passed_over]
        return _readable(self._bundle(members, unzipper), name) + others

    def _single(self, head: bytes, file: IO[bytes], name: str) -> LoadedFile:
        source, encoding = source_of(head, file, PurePath(name).suffix.lower(), self._readers)
        loaded = LoadedFile(
            name,
            source.format,
            encoding,
            people=source.people,
            sender_column=source.sender_column,
            title=source.title,
            unused_fields=source.unused_fields,
        )
        for entry in source.entries:
            if entry:
                loaded.messages.append(entry)
            else:
                loaded.untyped += 1
            if len(loaded.messages) > self._room:
                raise _TooMany(limits.TOO_MANY.format(limits.MAX_EXAMPLES))
        self._room -= len(loaded.messages)
        return loaded

    def _bundle(
        self, members: Iterable[Member], unzipper: Unzipper | None, *, nested: bool = False
    ) -> list[LoadedFile]:
        """`unzipper` is that of the zip file which they are in, if any."""
        own = []
        inner = []
        for member in members:
            try:
                if member.suffix == ".zip" and not nested:
                    inner += self._inner_zip(member, unzipper)
                else:
                    own.append(self._member(member))
            except _TooMany:
                raise
            except InputError as error:
                own.append(LoadedFile(member.name, problem=str(error)))
            except OSError as error:
                own.append(LoadedFile(member.name, problem=f"{error.strerror}."))
            except ZIP_ERRORS:
                own.append(LoadedFile(member.name, problem=DAMAGED))
        return [*_without_attachments(own), *inner]

    def _inner_zip(self, member: Member, unzipper: Unzipper | None) -> list[LoadedFile]:
        with member.open() as file:
            if not unzipper:
                return self.file(file, member.name)
            return self._bundle(unzipper.members(_in_memory(file), member.name), unzipper, nested=True)

    def _member(self, member: Member) -> LoadedFile:
        if any(part.lower().startswith(_KEYBOARDS_OWN) for part in PurePath(member.name).parts[-2:]):
            raise InputError(CLIPBOARD)
        if member.suffix not in (*TEXT_SUFFIXES, PARQUET_SUFFIX):
            raise InputError(why_not_read(member.suffix))
        with member.open() as file:
            return self._single(file.read(HEAD_BYTES), file, member.name)


def _in_memory(file: IO[bytes], head: bytes = b"") -> io.BytesIO:
    data = head + file.read(limits.MAX_FILE_BYTES + 1)
    if len(data) > limits.MAX_FILE_BYTES:
        raise InputError(f"it is over the limit of {limits.MAX_FILE_BYTES >> 20} MiB. Unpack it first.")
    return io.BytesIO(data)


def _without_attachments(files: list[LoadedFile]) -> Iterator[LoadedFile]:
    """An app's export holds the documents that anyone sent, and nothing tells them from the owner's notes."""
    is_export = any(file.format not in _WITHOUT_ATTACHMENTS for file in files)
    for file in files:
        is_anonymous = not any(message.sender or message.sent is not None for message in file.messages)
        if is_export and file.format in GENERAL_FORMATS and file.messages and is_anonymous:
            yield LoadedFile(file.name, problem=_BESIDE_CHATS)
        else:
            yield file


def _readable(files: list[LoadedFile], name: str) -> list[LoadedFile]:
    if any(file.format for file in files):
        return files
    if not files:
        raise InputError("it has no file that could hold messages.")
    first = files[0].name.removeprefix(name).lstrip("/\\")
    raise InputError(f"none of its files can be read. Of {first}: {files[0].problem}")
