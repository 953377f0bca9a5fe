"""The files in a folder or a zip file."""

import io
import mimetypes
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, NamedTuple

from keytune.errors import InputError
from keytune.sources import limits
from keytune.sources.refusals import AS_TEXT

ZIP_START = b"PK\3\4"
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OverflowError, RuntimeError)
DAMAGED = "it is a damaged or encrypted zip file. Export it again."
TEXT_SUFFIXES = ("", ".txt", ".text", ".md", ".log", ".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".xml")
_MEDIA_SUFFIXES = (".webp", ".heic", ".opus", ".m4a", ".ogg", ".amr", ".tgs", ".was", ".webm")
_OFFICE_FOLDERS = ("word/", "xl/", "ppt/", "META-INF/")
_BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # zipfile bounds its output for these alone
_ENTRY_START = b"PK\1\2"  # of each file in a zip file's directory
_CHUNK = 1 << 20


class Member(NamedTuple):
    name: str
    """With the path of its folder or zip file."""
    open: Callable[[], IO[bytes]]

    @property
    def suffix(self) -> str:
        return PurePath(self.name).suffix.lower()

    @contextmanager
    def unpacking(self) -> Iterator[IO[bytes]]:
        """Open, and with a clear error if it proves damaged as it is read."""
        try:
            with self.open() as packed:
                yield packed
        except ZIP_ERRORS:
            raise InputError(DAMAGED) from None


def in_folder(folder: Path) -> Iterator[Member]:
    """At any depth, and without following links to other folders."""
    for path in sorted(folder.rglob("*")):
        if path.is_file() and _may_hold_messages(path.relative_to(folder)):
            yield Member(str(path), partial(_open, path))


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")


class Unzipper:
    """Opens a zip file, and those directly inside it, with one allowance for all their text and files."""

    def __init__(self, file: IO[bytes]) -> None:
        # Pictures in a backup hardly shrink, so they pass. Text that shrinks a thousandfold does not.
        self._allowance = max(limits.MAX_FILE_BYTES, 2 * file.seek(0, io.SEEK_END))
        self._files_left = limits.MAX_FILES

    def members(self, file: IO[bytes], name: str) -> list[Member]:
        try:
            archive = zipfile.ZipFile(_CountingFile(file, self._files_left))
        except _TooManyFiles:
            raise InputError(
                f"a zip file may hold {limits.MAX_FILES:,} files in all, and it has more. "
                "Export it without media."
            ) from None
        except (*ZIP_ERRORS, ValueError):
            raise InputError(DAMAGED) from None
        archive.fp = file  # the directory is read, so there is no more to count
        self._files_left -= len(archive.infolist())
        if any(path.startswith(_OFFICE_FOLDERS) for path in archive.namelist()):
            raise InputError(f"it is an office document. {AS_TEXT}")
        files = (info for info in archive.infolist() if not info.filename.endswith("/"))
        wanted = [info for info in files if _may_hold_messages(PurePosixPath(info.filename))]
        wanted.sort(key=lambda info: info.filename)
        return [Member(f"{name}/{info.filename}", partial(self._open, archive, info)) for info in wanted]

    def _open(self, archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> IO[bytes]:
        if info.compress_type not in _BOUNDED_METHODS:
            raise InputError("it is packed by an unusual method. Unpack the zip file first.")
        if info.file_size > self._allowance:
            raise InputError(
                f"it takes its zip file over the limit of {limits.MAX_FILE_BYTES >> 20} MiB of text. "
                "Unpack the zip file first."
            )
        self._allowance -= info.file_size
        try:
            return archive.open(info)
        except (*ZIP_ERRORS, ValueError):
            raise InputError(DAMAGED) from None


class _TooManyFiles(Exception):
    pass


class _CountingFile:
    """Counts the entries of a zip file's directory, which zipfile reads in one call before it parses any.

    The number that a zip file states will not do: zipfile ignores it, and some writers let it wrap at 65,536.
    """

    def __init__(self, file: IO[bytes], max_entries: int) -> None:
        self._file = file
        self._max_entries = max_entries

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def tell(self) -> int:
        return self._file.tell()

    def read(self, size: int = -1) -> bytes:
        if size < 0:  # the last 64 KiB, which say where the directory is
            return self._file.read()
        chunks = []
        entries = 0
        while chunk := self._file.read(min(size, _CHUNK)):
            entries += chunk.count(_ENTRY_START)
            if entries > self._max_entries:
                raise _TooManyFiles
            chunks.append(chunk)
            size -= len(chunk)
        return b"".join(chunks)


def _may_hold_messages(path: PurePath) -> bool:
    """Not if it is hidden, a picture or a recording."""
    if any(part.startswith((".", "__MACOSX")) for part in path.parts):
        return False
    suffix = path.suffix.lower()
    kind = mimetypes.types_map.get(suffix, "")
    return suffix not in _MEDIA_SUFFIXES and not kind.startswith(("image/", "audio/", "video/"))
