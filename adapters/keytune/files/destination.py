"""Where an output will go, checked before the work starts."""

import shutil
from enum import StrEnum
from pathlib import Path

from keytune.errors import DestinationError, ModelError
from keytune.files.container import MAGIC
from keytune.files.draft import check_writable, real_path, remove_abandoned
from keytune.files.reader import GgufFile

RESUME_POINT = "keytune.bookmark"
"""The key that every adapter of keytune's has."""


class Kind(StrEnum):
    """What a file holds, as an error names it."""

    MODEL = "a model"
    ADAPTER = "an adapter"
    CHECKPOINT = "a checkpoint"
    FOREIGN_ADAPTER = "a LoRA that keytune did not write"
    UNKNOWN = "a GGUF that keytune cannot identify"
    NOT_GGUF = "not a GGUF"


# A damaged model or checkpoint is made again. What cannot be read may yet be someone's only LoRA.
_REPLACES = {
    Kind.MODEL: {Kind.MODEL, Kind.UNKNOWN},
    Kind.ADAPTER: {Kind.ADAPTER},
    Kind.CHECKPOINT: {Kind.UNKNOWN},
}


def check_destination(path: Path, size: int, kind: Kind = Kind.MODEL) -> None:
    """Refuse now what would fail after the training, or would overwrite a file of another kind."""
    try:
        if path.exists() and not path.is_file():
            raise DestinationError(f"Cannot write {path}: it is a folder or a device. Give a file's name.")
        found = _kind_of(path) if path.exists() and path.stat().st_size else None
        if found and found not in _REPLACES[kind]:
            raise DestinationError(f"{path} exists and is {found}, so it is kept. Choose another name.")
        folder = real_path(path).parent
        check_writable(folder)
        remove_abandoned(folder)
        free = shutil.disk_usage(folder).free
    except OSError as error:
        raise DestinationError(f"Cannot write {path}: {error.strerror}.") from error
    if free < size:
        raise DestinationError(f"Cannot write {path}: it needs {size:,} bytes and {free:,} are free.")


def same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except OSError:
        return real_path(first) == real_path(second)


def _kind_of(path: Path) -> Kind:
    """A checkpoint has none of the keys that tell, so it is unknown."""
    with path.open("rb") as start:
        if start.read(len(MAGIC)) != MAGIC:
            return Kind.NOT_GGUF
    try:
        with GgufFile(path) as file:
            keys = file.metadata.keys()
    except ModelError:
        return Kind.UNKNOWN
    if RESUME_POINT in keys:
        return Kind.ADAPTER
    if "adapter.type" in keys:
        return Kind.FOREIGN_ADAPTER
    return Kind.MODEL if "general.architecture" in keys else Kind.UNKNOWN
