"""A foreign model's files, read so that every failure names the file."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeVar

from pydantic import BaseModel, ValidationError

from keytune.errors import ModelError
from keytune.settings import explain

_MAX_JSON_BYTES = 64 << 20
_Parsed = TypeVar("_Parsed", bound=BaseModel)


@contextmanager
def reading(path: Path) -> Iterator[BinaryIO]:
    try:
        if path.exists() and not path.is_file():
            raise ModelError(f"{path} is not a regular file.")
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise ModelError(f"Cannot read {path}: {error.strerror}.") from error


def read_bytes(path: Path, start: int, size: int) -> bytes:
    with reading(path) as file:
        file.seek(start)
        data = file.read(size)
    if len(data) != size:
        raise ModelError(f"{path} is cut short. Copy it again.")
    return data


def read_json(path: Path, model: type[_Parsed]) -> _Parsed:
    with reading(path) as file:
        text = file.read(_MAX_JSON_BYTES + 1)
    if len(text) > _MAX_JSON_BYTES:
        raise ModelError(f"{path.name} is over the limit of {_MAX_JSON_BYTES >> 20} MiB.")
    try:
        return model.model_validate_json(text.decode(json.detect_encoding(text), errors="replace"))
    except ValidationError as error:
        raise ModelError(f"{path.name} cannot be used: {explain(error.errors()[:3])}.") from None
