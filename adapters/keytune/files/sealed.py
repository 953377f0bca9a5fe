"""A text and some vectors in a GGUF, with a digest that shows any damage."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from keytune.errors import ModelError
from keytune.files.container import TensorInfo, TensorType, Value
from keytune.files.draft import replacing
from keytune.files.reader import GgufFile
from keytune.files.writer import write_gguf

_TEXT = "keytune.text"
_DIGEST = "keytune.sha256"
_MAX_TEXT_BYTES = 1 << 20
_PIECE_SIZE = 1 << 20
_TYPES = {TensorType.F32: np.float32, TensorType.F64: np.float64, TensorType.I32: np.int32}


class Piece(Protocol):
    """An array, or something that becomes one when asked, so that all need not be in memory at once."""

    @property
    def size(self) -> int: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def __array__(self) -> NDArray[Any]: ...


Vectors = Mapping[str, Sequence[Piece]]
"""Each in pieces of one type, which are stored end to end."""


class VectorInFile(NamedTuple):
    """It is read when it is needed, since full training's state is three times the size of its model."""

    path: Path
    name: str
    size: int
    dtype: np.dtype[Any]

    def pieces(self, sizes: Iterable[int]) -> Iterator[NDArray[Any]]:
        start = 0
        with GgufFile(self.path) as file:
            for size in sizes:
                data = file.read_bytes(self.name, start, size * self.dtype.itemsize)
                start += len(data)
                yield np.frombuffer(data, self.dtype)


def write_sealed(path: Path, text: str, vectors: Vectors) -> None:
    vectors = {name: pieces for name, pieces in vectors.items() if any(piece.size for piece in pieces)}
    kinds = {np.dtype(dtype): kind for kind, dtype in _TYPES.items()}
    tensors = [
        TensorInfo(name, kinds[pieces[0].dtype], (sum(piece.size for piece in pieces),))
        for name, pieces in vectors.items()
    ]
    digest = _digest(text, ((name, pieces[0].dtype, pieces) for name, pieces in vectors.items()))
    metadata = {_TEXT: Value.string(text), _DIGEST: Value.string(digest)}
    with replacing(path) as out:
        write_gguf(
            out, metadata, tensors, lambda info: (np.asarray(piece).tobytes() for piece in vectors[info.name])
        )


def open_sealed(path: Path) -> tuple[str, dict[str, VectorInFile]]:
    """Raises `ModelError` unless the file is exactly as it was written."""
    with GgufFile(path) as file:
        text = file.text(_TEXT, limit=_MAX_TEXT_BYTES)
        expected = file.text(_DIGEST)
        vectors = {}
        for name, info in file.tensors.items():
            if info.type not in _TYPES:
                raise ModelError(f"{path} is damaged: {name} has the type {info.type.name}.")
            vectors[name] = VectorInFile(path, name, math.prod(info.shape), np.dtype(_TYPES[info.type]))
    if expected != _digest(text, ((name, each.dtype, _in_pieces(each)) for name, each in vectors.items())):
        raise ModelError(f"{path} is damaged: it does not match its digest.")
    return text, vectors


def read_sealed_text(path: Path) -> str:
    """Unchecked, which spares reading the vectors."""
    with GgufFile(path) as file:
        return file.text(_TEXT, limit=_MAX_TEXT_BYTES)


def _in_pieces(vector: VectorInFile) -> Iterator[NDArray[Any]]:
    return vector.pieces(
        min(_PIECE_SIZE, vector.size - start) for start in range(0, vector.size, _PIECE_SIZE)
    )


def _digest(text: str, vectors: Iterable[tuple[str, np.dtype[Any], Iterable[Piece]]]) -> str:
    digest = hashlib.sha256(text.encode())
    for name, dtype, pieces in vectors:
        digest.update(f"{name} {dtype}".encode())
        for piece in pieces:
            digest.update(np.ascontiguousarray(piece).data)
    return digest.hexdigest()
