"""Locking, renaming and flushing a file, which each operating system does in its own way."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import lock_descriptor
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_exponential

_BUSY_SECONDS = 3


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold a file or a folder, until the block or the process ends. `BlockingIOError` if another holds it."""
    with ExitStack() as stack:
        if sys.platform == "win32":
            # Windows renames no file that is open, and opens no folder. So the lock is on a file beside it.
            marker = path.with_name(f"{path.name}.lock")
            descriptor = os.open(marker, os.O_RDWR | os.O_CREAT)
            stack.callback(_remove_unless_open, marker)
        else:
            descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        stack.callback(os.close, descriptor)
        if not lock_descriptor(descriptor, blocking=False):
            raise BlockingIOError(f"{path} is in use.")
        if sys.platform != "win32" and not os.path.samestat(os.fstat(descriptor), path.lstat()):
            raise BlockingIOError(f"{path} was made anew while it was being locked.")
        yield


def replace(source: Path, target: Path) -> None:
    """Rename, so that not even a power cut undoes it."""
    if sys.platform == "win32":
        # It fails while either file is open, and a virus scanner opens each new one for a moment.
        Retrying(
            retry=retry_if_exception_type(PermissionError),
            stop=stop_after_delay(_BUSY_SECONDS),
            wait=wait_exponential(0.01, max=0.5),
            reraise=True,
        )(source.replace, target)
    else:
        source.replace(target)
        with suppress(OSError), ExitStack() as stack:  # not every file system can flush a folder
            folder = os.open(target.parent, os.O_RDONLY)
            stack.callback(os.close, folder)
            flush_to_disk(folder)


def flush_to_disk(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":  # where that leaves the data in the drive's cache
        import fcntl

        with suppress(OSError):  # a network drive cannot
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def _remove_unless_open(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
