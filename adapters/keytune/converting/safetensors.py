"""Reading and writing safetensors files, in F32, F16 or BF16, which NumPy alone cannot all hold."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, BinaryIO, NamedTuple

from pydantic import BaseModel, Field, NonNegativeInt, TypeAdapter, ValidationError

from keytune.converting.reading import read_bytes
from keytune.errors import ModelError
from keytune.files.container import TensorInfo, TensorType
from keytune.ggml.formats import Floats, dequantise

_MAX_HEADER_BYTES = 16 << 20
_SIZE_BYTES = 8


class _Entry(BaseModel):
    dtype: str
    shape: tuple[NonNegativeInt, ...]
    data_offsets: tuple[NonNegativeInt, NonNegativeInt]


_HEADER = TypeAdapter(dict[str, Annotated[_Entry | dict[str, str], Field(union_mode="left_to_right")]])


class StoredTensor(NamedTuple):
    name: str
    dtype: str
    shape: tuple[int, ...]
    path: Path
    start: int
    size: int

    def require(self, shape: tuple[int, ...]) -> None:
        """It can be read once this has passed."""
        if self.dtype not in ("F32", "F16", "BF16"):
            raise ModelError(
                f"The tensor {self.name} is {self.dtype[:20]!r}; only F32, F16 and BF16 can be converted."
            )
        if self.shape != shape or self.size != TensorInfo(self.name, TensorType[self.dtype], shape).nbytes:
            raise ModelError(
                f"The tensor {self.name} does not have the shape {shape}, which the model needs."
            )

    def read(self) -> Floats:
        data = read_bytes(self.path, self.start, self.size)
        return dequantise(data, TensorType[self.dtype], self.shape[-1]).reshape(self.shape)


def tensors_in(path: Path) -> dict[str, StoredTensor]:
    damaged = ModelError(f"{path.name} is damaged, or not a safetensors file. Download it again.")
    size = int.from_bytes(read_bytes(path, 0, _SIZE_BYTES), "little")
    if size > _MAX_HEADER_BYTES:
        raise damaged
    try:
        header = _HEADER.validate_json(read_bytes(path, _SIZE_BYTES, size))
    except ValidationError:
        raise damaged from None
    tensors = {}
    for name, entry in header.items():
        if isinstance(entry, _Entry):
            start, end = (_SIZE_BYTES + size + offset for offset in entry.data_offsets)
            if max(start, end) > path.stat().st_size:
                raise damaged
            tensors[name] = StoredTensor(name, entry.dtype, entry.shape, path, start, end - start)
    return tensors


def write_safetensors(out: BinaryIO, arrays: Mapping[str, Floats]) -> None:
    header: dict[str, object] = {"__metadata__": {"format": "pt"}}
    end = 0
    for name, array in arrays.items():
        header[name] = {"dtype": "F32", "shape": array.shape, "data_offsets": (end, end + array.nbytes)}
        end += array.nbytes
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % _SIZE_BYTES)
    out.write(len(text).to_bytes(_SIZE_BYTES, "little") + text)
    out.writelines(array.tobytes() for array in arrays.values())
