"""An adapter as a GGUF that llama.cpp loads as a LoRA, and that a later run can go on from."""

from pathlib import Path
from typing import BinaryIO

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from keytune.engine.adapter import Adapter, Earlier, Factors
from keytune.engine.weights import read_floats
from keytune.errors import ModelError
from keytune.files.container import TensorInfo, TensorType, Value, ValueType
from keytune.files.llama import HEAD, Architecture
from keytune.files.reader import GgufFile
from keytune.files.writer import write_gguf
from keytune.ggml.formats import Floats

_BYTES_PER_ENTRY = 256
_NEW_WORD_ROWS = 400  # more than teaching new words adds to the head's factors
_BOOKMARK = "keytune.bookmark"


class Bookmark(BaseModel):
    """Where the run that made an adapter left off. It holds none of the text."""

    kind: str
    """The base, ranks, alpha and targets. Only a run with the same can go on from it."""
    learned: tuple[int, int]
    runs: int = Field(ge=1, lt=2**20)
    cut_short: bool


def adapter_size(shape: Architecture, rank: int, head_rank: int) -> int:
    """At least as many bytes as an adapter of these ranks will take."""
    return sum(
        4 * (head_rank + _NEW_WORD_ROWS if name == HEAD else rank) * sum(sides) + 2 * _BYTES_PER_ENTRY
        for name, sides in shape.linear_maps().items()
    )


def write_adapter(out: BinaryIO, adapter: Adapter, scale: float, bookmark: Bookmark) -> None:
    """The merge scale goes into alpha, so that llama.cpp at its default strength gives the merged model."""
    metadata = {
        "general.architecture": Value.string("llama"),
        "general.type": Value.string("adapter"),
        "adapter.type": Value.string("lora"),
        "adapter.lora.alpha": Value.of(ValueType.FLOAT32, adapter.alpha * scale),
        _BOOKMARK: Value.string(bookmark.model_dump_json()),
    }
    arrays: dict[str, Floats] = {}
    for name, (a, b) in adapter.factors.items():
        # llama.cpp divides alpha by each pair's own rank.
        arrays |= {f"{name}.lora_a": a, f"{name}.lora_b": b.T * (len(a) / adapter.rank)}
    tensors = [TensorInfo(name, TensorType.F32, array.shape) for name, array in arrays.items()]
    write_gguf(out, metadata, tensors, lambda info: [arrays[info.name].tobytes()])


def read_bookmark(path: Path) -> Bookmark | None:
    with GgufFile(path) as file:
        try:
            return Bookmark.model_validate_json(file.text(_BOOKMARK, ""))
        except ValidationError:
            return None


def read_earlier(
    path: Path, bookmark: Bookmark, shapes: dict[str, tuple[int, int, int]], rank: int
) -> Earlier:
    """`shapes` has the rank, outputs and inputs of each weight's factors. Later rows are new words."""
    factors = {}
    with GgufFile(path) as file:
        for name, (rows, outputs, inputs) in shapes.items():
            a, b = (file.tensors.get(f"{name}.lora_{side}") for side in "ab")
            fits = a and b and a.type == b.type == TensorType.F32 and rows <= a.rows <= rows + _NEW_WORD_ROWS
            if not (a and b and fits and (a.shape, b.shape) == ((a.rows, inputs), (outputs, a.rows))):
                raise ModelError(f"The adapter {path} is damaged: its factors do not fit {name}.")
            stored = read_floats(file, b.name, range(outputs))[:, :rows].T / np.float32(a.rows / rank)
            factors[name] = Factors(read_floats(file, a.name, range(rows)), np.ascontiguousarray(stored))
    return Earlier(factors, bookmark.runs, bookmark.cut_short)
