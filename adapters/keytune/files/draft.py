"""Files that are either whole or absent: written under a hidden name, and then renamed.

A killed process cannot clean up. So a draft is locked for as long as its maker lives, and whoever next
writes to the folder deletes those that are not.
"""

import hashlib
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_exponential

from keytune.errors import WriteError
from keytune.files.system import flush_to_disk, locked, replace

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
            flush_to_disk(out.fileno())

    def publish(self) -> None:
        rename(self.path, self._destination)

    def close(self) -> None:
        with self._lock:
            self.path.unlink(missing_ok=True)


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
        lock.close()


@contextmanager
def reserved(path: Path) -> Iterator[None]:
    """Hold a path that need not exist, by a locked file beside it. `BlockingIOError` if it is held."""
    marker = hidden_beside(path, _SUFFIX)
    with _reserve(marker):
        try:
            yield
        finally:
            marker.unlink(missing_ok=True)


# Whoever looks for abandoned files holds each for a moment.
@retry(
    retry=retry_if_exception_type(BlockingIOError),
    stop=stop_after_attempt(4),
    wait=wait_exponential(0.02, exp_base=4),
    reraise=True,
)
def _reserve(marker: Path) -> ExitStack:
    os.close(os.open(marker, os.O_CREAT | os.O_RDONLY | getattr(os, "O_NOFOLLOW", 0), 0o600))
    lock = _lock(marker)
    if not lock:
        raise BlockingIOError(f"{marker} is in use.")
    return lock


def hidden_beside(path: Path, suffix: str) -> Path:
    """The same name for as long as the path means the same file."""
    path = real_path(path)
    digest = hashlib.sha256(os.fsencode(path.name)).hexdigest()
    return path.parent / f"{TEMPORARY_PREFIX}{digest[:24]}{suffix}"


def rename(source: Path, destination: Path) -> None:
    with _explained(destination):
        replace(source, real_path(destination))


def check_writable(folder: Path) -> None:
    """Raises `OSError`. On Windows, `tempfile` would instead try other names for hours."""
    path = _new_path(folder)
    _new_file(path)
    path.unlink(missing_ok=True)


def remove_abandoned(folder: Path) -> None:
    for path in folder.glob(f"{TEMPORARY_PREFIX}*{_SUFFIX}"):
        with suppress(OSError), locked(path):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()


def real_path(path: Path) -> Path:
    # Unlike Path.resolve before Python 3.13, this does not raise on a loop of links.
    return Path(os.path.realpath(path))


def _claim(folder: Path, create: Callable[[Path], None]) -> tuple[Path, ExitStack]:
    """A new file or folder, and what holds its lock."""
    remove_abandoned(folder)
    while True:  # before it is locked, another process may take it for abandoned
        path = _new_path(folder)
        create(path)
        lock = _lock(path)
        if lock:
            return path, lock


def _lock(path: Path) -> ExitStack | None:
    """What holds its lock. None if another has it, or has deleted it."""
    lock = ExitStack()
    try:
        lock.enter_context(locked(path))
    except (BlockingIOError, FileNotFoundError):
        return None
    except OSError:
        pass  # the file system has no locks, and then nobody can delete it either
    if path.exists():
        return lock
    lock.close()
    return None


def _new_path(folder: Path) -> Path:
    return folder / f"{TEMPORARY_PREFIX}{secrets.token_hex(8)}{_SUFFIX}"


def _new_file(path: Path) -> None:
    path.touch(mode=0o600, exist_ok=False)


def _new_folder(path: Path) -> None:
    path.mkdir(mode=0o700)


@contextmanager
def _explained(destination: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WriteError(f"Cannot write {destination}: {error.strerror}.") from error
