"""Reads GGUF files that nobody has vouched for.

Every count, size and offset is checked against the file and a limit before it is used, since a
failed assertion in ggml aborts the process. Tensor data is read on demand and never mapped, so a
file that changes under us gives an error and not a crash.
"""

import hashlib
import os
import stat
import struct
import threading
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO, Self

from gguf import GGML_QUANT_SIZES

from keytune.errors import ModelError
from keytune.files.container import (
    DEFAULT_ALIGNMENT,
    MAGIC,
    SCALARS,
    TensorInfo,
    TensorType,
    Value,
    ValueType,
)

MAX_HEADER_BYTES = 64 << 20
MAX_KEYS = 4096
MAX_TENSORS = 4096
MAX_STRINGS = 1 << 20
MAX_KEY_BYTES = 1024
MAX_TENSOR_NAME_BYTES = 63
MAX_TEXT_BYTES = 4096
MAX_ALIGNMENT = 1 << 16
CHUNK_WEIGHTS = 1 << 16

_INTEGERS = SCALARS.keys() - {ValueType.FLOAT32, ValueType.FLOAT64, ValueType.BOOL}


class GgufFile:
    """An open GGUF whose structure is sound. Use it as a context manager."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self._position_lock = threading.Lock()
        try:
            if not stat.S_ISREG(self.path.stat().st_mode):
                raise ModelError(f"The model {self.path} is not a regular file.")
            self._file = self.path.open("rb")
        except OSError as error:
            raise ModelError(f"Cannot open the model {self.path}: {error.strerror}.") from error
        try:
            self.size = os.fstat(self._file.fileno()).st_size
            self._read_header(_Header(self._file, self.size))
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._file.close()

    @cached_property
    def sha256(self) -> str:
        with self._position_lock:
            self._file.seek(0)
            return hashlib.file_digest(self._file, "sha256").hexdigest()

    def text(self, key: str, default: str | None = None, limit: int = MAX_TEXT_BYTES) -> str:
        """The limit is in bytes. A text that is split into words takes thirty times its size."""
        if default is not None and key not in self.metadata:
            return default
        value = self._value(key, {ValueType.STRING}, "a string")
        if len(value.encoded) - struct.calcsize("<Q") > limit:
            raise ModelError(f"The model's {key} is over the limit of {limit:,} bytes.")
        return value.text

    def integer(self, key: str, default: int | None = None) -> int:
        if default is not None and key not in self.metadata:
            return default
        return int(self._value(key, _INTEGERS, "a whole number").number)

    def real(self, key: str, default: float | None = None) -> float:
        if default is not None and key not in self.metadata:
            return default
        return self._value(key, {ValueType.FLOAT32, ValueType.FLOAT64}, "a real number").number

    def array(self, key: str, item_type: ValueType) -> Value:
        description = f"an array of {'bytes' if item_type == ValueType.UINT8 else item_type.name}"
        value = self._value(key, {ValueType.ARRAY}, description)
        if value.item_type != item_type:
            raise ModelError(f"The model's {key} must be {description}.")
        return value

    def read(self, name: str, rows: range) -> bytes:
        """Some rows of a tensor, as they are stored. Safe to call from several threads."""
        row_bytes = self.tensors[name].row_bytes
        return self.read_bytes(name, rows.start * row_bytes, len(rows) * row_bytes)

    def read_bytes(self, name: str, start: int, size: int) -> bytes:
        with self._position_lock:
            self._file.seek(self._offsets[name] + start)
            data = self._file.read(size)
        if len(data) != size:
            raise ModelError("The model file was cut short while it was in use.")
        return data

    def chunks(self, name: str) -> Iterator[range]:
        """A tensor's rows in runs of about 256 KiB of float32, so that none is ever held whole."""
        info = self.tensors[name]
        step = max(1, CHUNK_WEIGHTS // info.shape[-1])
        return (range(start, min(start + step, info.rows)) for start in range(0, info.rows, step))

    def _value(self, key: str, types: set[ValueType], description: str) -> Value:
        if key not in self.metadata:
            raise ModelError(f"The model lacks the key {key}.")
        if self.metadata[key].type not in types:
            raise ModelError(f"The model's {key} must be {description}, not {self.metadata[key].type.name}.")
        return self.metadata[key]

    def _read_header(self, header: "_Header") -> None:
        if self.size < len(MAGIC) or header.take(len(MAGIC)) != MAGIC:
            raise ModelError("The model is not a GGUF file: it does not start with 'GGUF'.")
        self.version = header.integer("<I")
        if self.version not in (2, 3):
            raise ModelError(f"GGUF version {self.version} is not supported, only little-endian 2 and 3.")
        tensor_count = header.count(MAX_TENSORS, "tensors")
        key_count = header.count(MAX_KEYS, "keys")

        self.metadata: dict[str, Value] = {}
        for _ in range(key_count):
            key = header.name(MAX_KEY_BYTES)
            if key in self.metadata:
                raise ModelError(f"The model has the key {key!r} twice.")
            self.metadata[key] = header.value(key)

        self.alignment = self.integer("general.alignment", DEFAULT_ALIGNMENT)
        if not 0 < self.alignment <= MAX_ALIGNMENT or self.alignment.bit_count() != 1:
            raise ModelError(f"The model's alignment must be a power of two up to {MAX_ALIGNMENT}.")

        self.tensors: dict[str, TensorInfo] = {}
        offsets: dict[str, int] = {}
        for _ in range(tensor_count):
            info = header.tensor()
            if info.name in self.tensors:
                raise ModelError(f"The model has the tensor {info.name!r} twice.")
            self.tensors[info.name] = info
            offsets[info.name] = header.integer("<Q")

        data_start = len(header.seen) + -len(header.seen) % self.alignment
        self._offsets = {name: data_start + offset for name, offset in offsets.items()}
        self._check_offsets()

    def _check_offsets(self) -> None:
        spans = sorted((at, at + self.tensors[name].nbytes, name) for name, at in self._offsets.items())
        for start, end, name in spans:
            if start % self.alignment:
                raise ModelError(f"The tensor {name!r} is not aligned to {self.alignment} bytes.")
            if end > self.size:
                raise ModelError(
                    f"The model file is truncated: the tensor {name!r} ends at byte {end:,}, "
                    f"the file at {self.size:,}. Copy it again."
                )
        for (_, end, first), (start, _, second) in pairwise(spans):
            if start < end:
                raise ModelError(f"The tensors {first!r} and {second!r} overlap.")


class _Header:
    """A cursor over the header that cannot leave the file or the limits."""

    def __init__(self, file: BinaryIO, file_size: int) -> None:
        self._file = file
        self._file_size = file_size
        self._strings = 0
        self.seen = bytearray()

    def take(self, size: int) -> bytearray:
        start = len(self.seen)
        if start + size > self._file_size:
            raise ModelError("The model file is truncated or damaged: its header runs past the file's end.")
        if start + size > MAX_HEADER_BYTES:
            raise ModelError(f"The model's header is over the limit of {MAX_HEADER_BYTES >> 20} MiB.")
        self.seen += self._file.read(size)
        if len(self.seen) != start + size:
            raise ModelError("The model file was cut short while it was in use.")
        return self.seen[start:]

    def integer(self, code: str) -> int:
        value: int = struct.unpack(code, self.take(struct.calcsize(code)))[0]
        return value

    def count(self, limit: int, what: str) -> int:
        count = self.integer("<Q")
        if count > limit:
            raise ModelError(f"The model claims {count:,} {what}; the limit is {limit:,}.")
        return count

    def name(self, limit: int) -> str:
        name = self.take(self.count(limit, "bytes for a name")).decode(errors="replace")
        if not name or not name.isascii() or not name.isprintable():
            raise ModelError("The model file is damaged: a key or tensor name is not printable ASCII.")
        return name

    def value(self, key: str) -> Value:
        kind = item_kind = self._value_type(key)
        start = len(self.seen)
        count = 1
        if kind == ValueType.ARRAY:
            item_kind = self._value_type(key)
            count = self.integer("<Q")
        if item_kind == ValueType.ARRAY:
            raise ModelError(f"The model's {key!r} is a nested array, which llama.cpp cannot load.")
        if item_kind == ValueType.STRING:
            self._strings += count
            if self._strings > MAX_STRINGS:
                raise ModelError(f"The model's header has over {MAX_STRINGS:,} strings, which is the limit.")
            for _ in range(count):
                self.take(self.integer("<Q"))
        else:
            self.take(count * struct.calcsize(SCALARS[item_kind]))
        return Value(kind, bytes(self.seen[start:]))

    def tensor(self) -> TensorInfo:
        name = self.name(MAX_TENSOR_NAME_BYTES)
        if not 1 <= (axes := self.integer("<I")) <= 4:
            raise ModelError(f"The tensor {name!r} has {axes} axes; GGUF allows 1 to 4.")
        shape = tuple(reversed([self.integer("<Q") for _ in range(axes)]))
        code = self.integer("<I")
        if code not in GGML_QUANT_SIZES:
            raise ModelError(f"The tensor {name!r} has the unknown type {code}.")
        kind = TensorType(code)
        if 0 in shape or shape[-1] % GGML_QUANT_SIZES[kind][0]:
            raise ModelError(f"The tensor {name!r} has the shape {shape}, which {kind.name} cannot hold.")
        return TensorInfo(name, kind, shape)

    def _value_type(self, key: str) -> ValueType:
        code = self.integer("<I")
        if code not in list(ValueType):
            raise ModelError(f"The model's {key!r} has the unknown type {code}.")
        return ValueType(code)
