"""Output files: checked before the work starts, and either whole or absent after it."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from keytune.errors import DestinationError, WriteError
from keytune.files.container import MAGIC

TEMPORARY_PREFIX = ".keytune-"


def check_destination(path: Path, size: int) -> None:
    """Refuse now what would fail after the training."""
    try:
        if path.exists() and not path.is_file():
            raise DestinationError(f"Cannot write {path}: it is a folder or a device. Give a file's name.")
        if path.exists() and _start_of(path) not in (b"", MAGIC):
            raise DestinationError(f"{path} exists and is not a GGUF, so it is kept. Choose another name.")
        folder = _real(path).parent
        tempfile.TemporaryFile(dir=folder).close()
        free = shutil.disk_usage(folder).free
    except OSError as error:
        raise DestinationError(f"Cannot write {path}: {error.strerror}.") from error
    if free < size:
        raise DestinationError(f"Cannot write {path}: it needs {size:,} bytes and {free:,} are free.")


def same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except OSError:
        return _real(first) == _real(second)


class Draft:
    """A temporary file beside its destination. Only its owner can read it. Closing it leaves no trace."""

    def __init__(self, destination: Path) -> None:
        self._destination, self._target = destination, _real(destination)
        with self._explained():
            descriptor, name = tempfile.mkstemp(
                dir=self._target.parent, prefix=TEMPORARY_PREFIX, suffix=".tmp"
            )
            os.close(descriptor)
        self.path = Path(name)

    @contextmanager
    def writing(self) -> Iterator[BinaryIO]:
        with self._explained(), self.path.open("r+b") as out:
            yield out
            out.flush()
            os.fsync(out.fileno())

    def publish(self) -> None:
        with self._explained():
            self.path.replace(self._target)
        # Until its folder is on disk too, a power cut can undo the renaming. Not every file system can do it.
        with suppress(OSError):
            folder = os.open(self._target.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def close(self) -> None:
        self.path.unlink(missing_ok=True)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise WriteError(f"Cannot write {self._destination}: {error.strerror}.") from error


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that becomes `path` when the block ends well."""
    with closing(Draft(path)) as draft:
        with draft.writing() as out:
            yield out
        draft.publish()


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(len(MAGIC))


def _real(path: Path) -> Path:
    # Unlike Path.resolve before Python 3.13, this does not raise on a loop of links.
    return Path(os.path.realpath(path))
