"""Where an output will go, checked before the work starts.

Every job follows one rule: it replaces an existing file only with something judged against that file, or when
it is forced to. It never replaces one of its own inputs.
"""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from keytune.errors import DestinationError
from keytune.files.draft import check_writable, real_path, remove_abandoned, reserved

Force = bool | Collection[str | os.PathLike[str]]
"""Whether a job may replace any of its outputs, or else the ones that it may."""

HOW_TO_FORCE = "--force (in Python, force=True)"


@contextmanager
def destination(path: Path, force: Force, inputs: Iterable[Path] = ()) -> Iterator[None]:
    """For a job that judges nothing against the file that is there."""
    require_apart(path, inputs)
    with claimed(path):
        require_room(path, 0)
        require_free(path, force)
        yield


@contextmanager
def claimed(*paths: Path | None) -> Iterator[None]:
    """Within the block, any other job that would write to one of the paths is refused."""
    with ExitStack() as stack:
        for path in {real_path(path): path for path in paths if path}.values():
            with _explained(path):
                try:
                    stack.enter_context(reserved(path))
                except BlockingIOError:
                    raise in_use(path) from None
        yield


def in_use(path: Path) -> DestinationError:
    return DestinationError(f"Another run is writing {path}. Wait for it to end, or choose another name.")


def require_room(path: Path, size: int) -> None:
    with _explained(path):
        if path.exists() and not path.is_file():
            raise DestinationError(f"Cannot write {path}: it is a folder or a device. Give a file's name.")
        folder = real_path(path).parent
        check_writable(folder)
        remove_abandoned(folder)
        free = shutil.disk_usage(folder).free
    if free < size:
        raise DestinationError(f"Cannot write {path}: it needs {size:,} bytes and {free:,} are free.")


def require_free(path: Path, force: Force) -> None:
    if is_kept(path, force):
        raise DestinationError(
            f"{path} exists, and the result cannot be judged against it, so it is kept. "
            f"Choose another name, or replace it with {HOW_TO_FORCE}."
        )


def require_apart(path: Path, inputs: Iterable[Path]) -> None:
    if any(same_file(path, each) for each in inputs):
        raise DestinationError(f"{path} is one of this job's inputs, so it is kept. Choose another name.")


def is_kept(path: Path, force: Force) -> bool:
    """Whether there is something to lose at the path, which the caller has not given up."""
    if force is True or any(same_file(path, Path(forced)) for forced in force or ()):
        return False
    with _explained(path):
        return path.is_file() and path.stat().st_size > 0


def same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except OSError:
        return real_path(first) == real_path(second)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DestinationError(f"Cannot write {path}: {error.strerror}.") from error
