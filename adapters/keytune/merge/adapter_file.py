"""Writes an adapter as a GGUF that llama.cpp loads as a LoRA."""

from typing import BinaryIO

from keytune.engine.adapter import Adapter
from keytune.files.container import TensorInfo, TensorType, Value, ValueType
from keytune.files.llama import HEAD, Architecture
from keytune.files.writer import write_gguf
from keytune.ggml.formats import Floats

_BYTES_PER_ENTRY = 256
_NEW_WORD_ROWS = 400  # more than teaching new words adds to the head's factors


def adapter_size(shape: Architecture, rank: int, head_rank: int) -> int:
    """At least as many bytes as an adapter of these ranks will take."""
    return sum(
        4 * (head_rank + _NEW_WORD_ROWS if name == HEAD else rank) * sum(sides) + 2 * _BYTES_PER_ENTRY
        for name, sides in shape.linear_maps().items()
    )


def write_adapter(out: BinaryIO, adapter: Adapter, scale: float) -> None:
    """The merge scale goes into alpha, so that llama.cpp at its default strength gives the merged model."""
    metadata = {
        "general.architecture": Value.string("llama"),
        "general.type": Value.string("adapter"),
        "adapter.type": Value.string("lora"),
        "adapter.lora.alpha": Value.of(ValueType.FLOAT32, adapter.alpha * scale),
    }
    arrays: dict[str, Floats] = {}
    for name, (a, b) in adapter.factors.items():
        # llama.cpp divides alpha by each pair's own rank.
        arrays |= {f"{name}.lora_a": a, f"{name}.lora_b": b.T * (len(a) / adapter.rank)}
    tensors = [TensorInfo(name, TensorType.F32, array.shape) for name, array in arrays.items()]
    write_gguf(out, metadata, tensors, lambda info: [arrays[info.name].tobytes()])
