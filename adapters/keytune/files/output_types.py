"""The type in which each tensor of a written model is stored."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from gguf import GGML_QUANT_SIZES, GGML_QUANT_VERSION, LlamaFileType

from keytune.errors import InputError
from keytune.files.architecture import HEAD, Architecture
from keytune.files.container import TensorType, Value, ValueType
from keytune.files.families.llama import LLAMA
from keytune.files.families.qwen import QWEN_2

_LAYERS_OF_70B = 80


class _Mix(NamedTuple):
    file_type: LlamaFileType
    usual: TensorType
    finer: Callable[[Architecture], Mapping[str, TensorType]] = lambda _: {}
    """The matrices that get more bits."""
    fallbacks: Mapping[TensorType, TensorType] = {}
    """For rows that fill no whole blocks of a type. By default they take Q8_0, and failing that F16."""


def _finer_head(shape: Architecture) -> dict[str, TensorType]:
    """The head suffers most from four bits. If it is tied, it takes the embeddings with it."""
    return {shape.stored_name(HEAD): TensorType.Q6_K}


def _finer_in_q4_k_m(shape: Architecture) -> dict[str, TensorType]:
    """Also attn_v and ffn_down, in the first and last eighth of the layers, and in every third between."""
    finer = _finer_head(shape)
    middle = range(shape.layers // 8, shape.layers * 7 // 8)
    for layer in range(shape.layers):
        if layer not in middle or layer in middle[2::3]:
            finer[f"blk.{layer}.attn_v.weight"] = finer[f"blk.{layer}.ffn_down.weight"] = TensorType.Q6_K
        elif _counts_as_70b(shape):
            finer[f"blk.{layer}.attn_v.weight"] = TensorType.Q5_K
    return finer


def _counts_as_70b(shape: Architecture) -> bool:
    """To llama.cpp, which tells a model's size by its layers."""
    is_grouped_llama = shape.family.name == LLAMA.name and shape.kv_heads < shape.heads
    return shape.layers == _LAYERS_OF_70B and (is_grouped_llama or shape.family.name == QWEN_2.name)


# q4_0 and q4_k_m are as llama-quantize makes them without an importance matrix. q4_k is keytune's own mix.
OUTPUT_TYPES = {
    "f32": _Mix(LlamaFileType.ALL_F32, TensorType.F32),
    "f16": _Mix(LlamaFileType.MOSTLY_F16, TensorType.F16),
    "q8_0": _Mix(LlamaFileType.MOSTLY_Q8_0, TensorType.Q8_0),
    "q6_k": _Mix(LlamaFileType.MOSTLY_Q6_K, TensorType.Q6_K),
    "q4_k_m": _Mix(
        LlamaFileType.MOSTLY_Q4_K_M,
        TensorType.Q4_K,
        _finer_in_q4_k_m,
        {TensorType.Q4_K: TensorType.Q5_0, TensorType.Q5_K: TensorType.Q5_1},
    ),
    "q4_k": _Mix(LlamaFileType.MOSTLY_Q4_K_S, TensorType.Q4_K, _finer_head),
    "q4_0": _Mix(LlamaFileType.MOSTLY_Q4_0, TensorType.Q4_0, _finer_head),
}


def require_output_type(name: str) -> None:
    if name not in OUTPUT_TYPES:
        raise InputError(f"output_type: choose one of {', '.join(OUTPUT_TYPES)}.")


def type_metadata(output_type: str | None) -> dict[str, Value]:
    if output_type is None:
        return {}
    return {
        "general.quantization_version": Value.of(ValueType.UINT32, GGML_QUANT_VERSION),
        "general.file_type": Value.of(ValueType.UINT32, OUTPUT_TYPES[output_type].file_type),
    }


def tensor_types(shape: Architecture, output_type: str) -> dict[str, TensorType]:
    """For each of `shape.tensors()`."""
    mix = OUTPUT_TYPES[output_type]
    finer = mix.finer(shape)

    def fitting(wanted: TensorType, columns: int) -> TensorType:
        choices = wanted, mix.fallbacks.get(wanted, TensorType.Q8_0), TensorType.F16
        return next(kind for kind in choices if columns % GGML_QUANT_SIZES[kind][0] == 0)

    return {
        name: TensorType.F32 if len(sides) == 1 else fitting(finer.get(name, mix.usual), sides[-1])
        for name, sides in shape.tensors().items()
    }
