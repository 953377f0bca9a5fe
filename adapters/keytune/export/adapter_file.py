"""An adapter as a GGUF that llama.cpp loads as a LoRA, and that a later run can go on from.

After full training it holds whole tensors, under a type that llama.cpp refuses.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from keytune.engine.adapter import MAX_RANK, Adapter, AdapterConfig, Factors, factor_shapes, whole_shapes
from keytune.engine.weights import read_floats, read_whole
from keytune.errors import ModelError
from keytune.export.resume_point import RESUME_POINT, ResumePoint
from keytune.files.architecture import MATRIX_TYPES, Architecture
from keytune.files.container import TensorInfo, TensorType, Value, ValueType
from keytune.files.families import Family
from keytune.files.reader import GgufFile
from keytune.files.writer import write_gguf
from keytune.ggml.formats import Floats

_ALPHA = "adapter.lora.alpha"
_MAX_ALPHA = 1e6
_BYTES_PER_ENTRY = 256
_RELEASED_WORD_ROWS = 400  # 0.1.0 added up to this many to the head's factors. 0.1.1 added up to the width


def adapter_size(shape: Architecture, config: AdapterConfig) -> int:
    """At least as many bytes as such an adapter will take."""
    return 4 * config.size(shape) + 2 * _BYTES_PER_ENTRY * len(shape.tensors())


def write_adapter(
    out: BinaryIO, adapter: Adapter, family: Family, scale: float, resume_point: ResumePoint
) -> None:
    """The merge scale goes into alpha, so that llama.cpp at its default strength gives the merged model."""
    metadata = {
        "general.architecture": Value.string(family.name),
        "general.type": Value.string("adapter"),
        "adapter.type": Value.string("full" if adapter.whole else "lora"),
        _ALPHA: Value.of(ValueType.FLOAT32, adapter.alpha * scale),
        RESUME_POINT: Value.string(resume_point.model_dump_json()),
    }
    arrays = dict(adapter.whole)
    for name, a, b in adapter.stored_factors():
        arrays |= {f"{name}.lora_a": a, f"{name}.lora_b": b}
    tensors = [TensorInfo(name, TensorType.F32, array.shape) for name, array in arrays.items()]
    write_gguf(out, metadata, tensors, lambda info: [arrays[info.name].tobytes()])


def read_lora(path: Path, shape: Architecture) -> Adapter:
    """Any LoRA for llama.cpp, as that applies it at its default strength."""
    with GgufFile(path) as file:
        if file.text("adapter.type", "") != "lora":
            raise ModelError(
                f"{path} is not a LoRA. Give the file that `tune --adapter` wrote, or PEFT's folder."
            )
        if file.text("general.architecture") != shape.family.name:
            raise ModelError(f"The adapter {path} was made for another family than {shape.family.title}.")
        alpha = file.real(_ALPHA, 0.0)
        if not 0 <= alpha <= _MAX_ALPHA:
            raise ModelError(f"The adapter {path} is damaged: its alpha is {alpha}.")
        left = dict(file.tensors)
        updates = {}
        for name, (outputs, inputs) in shape.linear_maps().items():
            a, b = (left.pop(f"{name}.lora_{part}", None) for part in "ab")
            if a is None and b is None:
                continue
            fits = a and b and {a.type, b.type} <= set(MATRIX_TYPES) and a.rows <= MAX_RANK
            if not (a and b and fits and (a.shape, b.shape) == ((a.rows, inputs), (outputs, a.rows))):
                raise ModelError(f"The adapter {path} does not fit this model's {name}. Is it another's?")
            factors = Factors(read_whole(file, a.name), read_whole(file, b.name).T)
            updates[name] = factors, alpha / a.rows if alpha else 1.0
    if left:
        raise ModelError(f"The adapter's {min(left)} is no LoRA on a linear map of this model.")
    return Adapter.of_updates(updates)


def read_parameters(path: Path, shape: Architecture, config: AdapterConfig) -> list[Floats]:
    """As they were trained: without the merge scale."""
    read = _tensors if config.full else _factors
    with GgufFile(path) as file:
        return list(read(file, shape, config))


def read_scale(path: Path, config: AdapterConfig) -> float:
    """At which it was merged."""
    with GgufFile(path) as file:
        return round(file.real(_ALPHA) / (1 if config.full else config.alpha), 6)


def _tensors(file: GgufFile, shape: Architecture, config: AdapterConfig) -> Iterator[Floats]:
    for name, sides in whole_shapes(shape, config.targets).items():
        if file.tensors.get(name) != TensorInfo(name, TensorType.F32, sides):
            raise ModelError(f"The adapter {file.path} is damaged: its {name} does not fit.")
        yield read_whole(file, name)


def _factors(file: GgufFile, shape: Architecture, config: AdapterConfig) -> Iterator[Floats]:
    """Rows past the rank are the new words of 0.1.0 or 0.1.1, which the next run teaches again."""
    shapes = factor_shapes(shape, config.targets, config.rank, config.head_rank)
    for name, (rows, outputs, inputs) in shapes.items():
        a = file.tensors.get(f"{name}.lora_a")
        b = file.tensors.get(f"{name}.lora_b")
        most = rows + max(_RELEASED_WORD_ROWS, inputs)
        fits = a and b and a.type == b.type == TensorType.F32 and rows <= a.rows <= most
        if not (a and b and fits and (a.shape, b.shape) == ((a.rows, inputs), (outputs, a.rows))):
            raise ModelError(f"The adapter {file.path} is damaged: its factors do not fit {name}.")
        yield read_floats(file, a.name, range(rows))
        yield np.ascontiguousarray(read_whole(file, b.name)[:, :rows].T / np.float32(a.rows / config.rank))
