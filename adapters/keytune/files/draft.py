"""Files that are either whole or absent: written under a hidden name, and then renamed.

A killed process cannot clean up. So a draft is locked for as long as its maker lives, and whoever next
writes to the folder deletes those that are not.
"""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from keytune.errors import WriteError

TEMPORARY_PREFIX = ".keytune-"
_SUFFIX = ".tmp"


class Draft:
    """A temporary file beside its destination. Only its owner can read it. Closing it leaves no trace."""

    def __init__(self, destination: Path) -> None:
        self._destination = destination
        with _explained(destination):
            self.path, self._lock = _claim(real_path(destination).parent, _new_file)

    @contextmanager
    def writing(self) -> Iterator[BinaryIO]:
        with _explained(self._destination), self.path.open("r+b") as out:
            yield out
            out.flush()
            os.fsync(out.fileno())

    def publish(self) -> None:
        rename(self.path, self._destination)

    def close(self) -> None:
        self.path.unlink(missing_ok=True)
        os.close(self._lock)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that becomes `path` when the block ends well."""
    with closing(Draft(path)) as draft:
        with draft.writing() as out:
            yield out
        draft.publish()


@contextmanager
def scratch_folder(beside: Path) -> Iterator[Path]:
    """For large files. The system's own temporary folder is often in memory."""
    with _explained(beside):
        path, lock = _claim(real_path(beside).parent, _new_folder)
    try:
        yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)
        os.close(lock)


def rename(source: Path, destination: Path) -> None:
    target = real_path(destination)
    with _explained(destination):
        source.replace(target)
    # Until its folder is on disk too, a power cut can undo the renaming. Not every file system can do it.
    with suppress(OSError), _opened(target.parent) as folder:
        os.fsync(folder)


def remove_abandoned(folder: Path) -> None:
    for path in folder.glob(f"{TEMPORARY_PREFIX}*{_SUFFIX}"):
        with suppress(OSError), _opened(path) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()


def real_path(path: Path) -> Path:
    # Unlike Path.resolve before Python 3.13, this does not raise on a loop of links.
    return Path(os.path.realpath(path))


def _claim(folder: Path, create: Callable[[Path], Path]) -> tuple[Path, int]:
    """A new file or folder, and the descriptor that holds its lock."""
    remove_abandoned(folder)
    while True:  # before it is locked, another process may take it for abandoned
        path = create(folder)
        with suppress(FileNotFoundError), _opened(path) as descriptor:
            with suppress(OSError):  # on a file system without locks, nobody can delete it either
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            if path.exists():
                return path, os.dup(descriptor)


def _new_file(folder: Path) -> Path:
    descriptor, name = tempfile.mkstemp(_SUFFIX, TEMPORARY_PREFIX, folder)
    os.close(descriptor)
    return Path(name)


def _new_folder(folder: Path) -> Path:
    return Path(tempfile.mkdtemp(_SUFFIX, TEMPORARY_PREFIX, folder))


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def _explained(destination: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WriteError(f"Cannot write {destination}: {error.strerror}.") from error
