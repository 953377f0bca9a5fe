"""The type in which each tensor of a written model is stored."""

from gguf import GGML_QUANT_SIZES, GGML_QUANT_VERSION, LlamaFileType

from keytune.errors import InputError
from keytune.files.container import TensorType, Value, ValueType

FILE_TYPES = {
    "f32": LlamaFileType.ALL_F32,
    "f16": LlamaFileType.MOSTLY_F16,
    "q8_0": LlamaFileType.MOSTLY_Q8_0,
    "q6_k": LlamaFileType.MOSTLY_Q6_K,
    "q4_k": LlamaFileType.MOSTLY_Q4_K_S,
}


def require_output_type(name: str) -> None:
    if name not in FILE_TYPES:
        raise InputError(f"output_type: choose one of {', '.join(FILE_TYPES)}.")


def type_metadata(output_type: str | None) -> dict[str, Value]:
    if output_type is None:
        return {}
    return {
        "general.quantization_version": Value.of(ValueType.UINT32, GGML_QUANT_VERSION),
        "general.file_type": Value.of(ValueType.UINT32, FILE_TYPES[output_type]),
    }


def fitting_type(sides: tuple[int, ...], output_type: str, is_head: bool) -> TensorType:
    """The head suffers most from four bits. A row that fills no whole blocks takes the next finer type."""
    if len(sides) == 1:
        return TensorType.F32
    wanted = TensorType.Q6_K if is_head and output_type == "q4_k" else TensorType[output_type.upper()]
    choices = wanted, TensorType.Q8_0, TensorType.F16
    return next(kind for kind in choices if sides[-1] % GGML_QUANT_SIZES[kind][0] == 0)
