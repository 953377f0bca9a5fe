"""What a GGUF file is made of, shared by the reader and the writer."""

import math
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from gguf import GGML_QUANT_SIZES
from gguf import GGMLQuantizationType as TensorType
from gguf import GGUFValueType as ValueType

__all__ = ["DEFAULT_ALIGNMENT", "MAGIC", "SCALARS", "TensorInfo", "TensorType", "Value", "ValueType"]

MAGIC = b"GGUF"
DEFAULT_ALIGNMENT = 32
SCALARS = {
    ValueType.UINT8: "<B",
    ValueType.INT8: "<b",
    ValueType.UINT16: "<H",
    ValueType.INT16: "<h",
    ValueType.UINT32: "<I",
    ValueType.INT32: "<i",
    ValueType.UINT64: "<Q",
    ValueType.INT64: "<q",
    ValueType.FLOAT32: "<f",
    ValueType.FLOAT64: "<d",
    ValueType.BOOL: "<?",
}


@dataclass(frozen=True)
class Value:
    """A metadata value, kept as its bytes in the file so that it is copied exactly."""

    type: ValueType
    encoded: bytes

    @classmethod
    def of(cls, type: ValueType, number: float) -> Self:
        return cls(type, struct.pack(SCALARS[type], number))

    @classmethod
    def string(cls, text: str | bytes) -> Self:
        raw = text.encode() if isinstance(text, str) else text
        return cls(ValueType.STRING, struct.pack("<Q", len(raw)) + raw)

    @classmethod
    def array(cls, type: ValueType, numbers: Sequence[float]) -> Self:
        return cls(
            ValueType.ARRAY, struct.pack(f"<IQ{len(numbers)}{SCALARS[type][1]}", type, len(numbers), *numbers)
        )

    @classmethod
    def strings(cls, texts: Sequence[bytes]) -> Self:
        items = b"".join(cls.string(text).encoded for text in texts)
        return cls(ValueType.ARRAY, struct.pack("<IQ", ValueType.STRING, len(texts)) + items)

    @property
    def number(self) -> float:
        value: float = struct.unpack(SCALARS[self.type], self.encoded)[0]
        return value

    @property
    def text(self) -> str:
        return self.encoded[8:].decode(errors="replace")

    @property
    def item_type(self) -> ValueType:
        return ValueType(struct.unpack_from("<I", self.encoded)[0])

    @property
    def item_count(self) -> int:
        count: int = struct.unpack_from("<Q", self.encoded, 4)[0]
        return count

    @property
    def item_bytes(self) -> bytes:
        return self.encoded[12:]

    def item_strings(self) -> Iterator[bytes]:
        at = 12
        for _ in range(self.item_count):
            start = at + 8
            at = start + struct.unpack_from("<Q", self.encoded, at)[0]
            yield self.encoded[start:at]


@dataclass(frozen=True)
class TensorInfo:
    """A tensor's entry in the table. The shape is in NumPy's order: the last axis is a row."""

    name: str
    type: TensorType
    shape: tuple[int, ...]

    @property
    def rows(self) -> int:
        return math.prod(self.shape[:-1])

    @property
    def quantised(self) -> bool:
        return GGML_QUANT_SIZES[self.type][0] > 1

    @property
    def row_bytes(self) -> int:
        block, size = GGML_QUANT_SIZES[self.type]
        return self.shape[-1] // block * size

    @property
    def nbytes(self) -> int:
        return self.rows * self.row_bytes
