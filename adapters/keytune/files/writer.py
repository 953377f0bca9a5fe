"""Writes a GGUF in a chosen version, streaming its tensors.

`gguf.GGUFWriter` writes version 3 only and re-encodes values; a keyboard model must keep both.
"""

import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import BinaryIO

from keytune.files.container import DEFAULT_ALIGNMENT, MAGIC, TensorInfo, Value


def write_gguf(
    out: BinaryIO,
    metadata: Mapping[str, Value],
    tensors: Sequence[TensorInfo],
    data_of: Callable[[TensorInfo], Iterable[bytes]],
    *,
    version: int = 3,
    alignment: int = DEFAULT_ALIGNMENT,
) -> dict[str, int]:
    """It gives the place of each key's value."""
    places = {}
    out.write(MAGIC + struct.pack("<IQQ", version, len(tensors), len(metadata)))
    for key, value in metadata.items():
        out.write(Value.string(key).encoded + struct.pack("<I", value.type))
        places[key] = out.tell()
        out.write(value.encoded)
    offset = 0
    for info in tensors:
        axes = len(info.shape)
        out.write(Value.string(info.name).encoded)
        out.write(struct.pack(f"<I{axes}QIQ", axes, *reversed(info.shape), info.type, offset))
        offset += info.nbytes + -info.nbytes % alignment
    out.write(bytes(-out.tell() % alignment))
    for info in tensors:
        out.writelines(data_of(info))
        out.write(bytes(-out.tell() % alignment))
    return places
