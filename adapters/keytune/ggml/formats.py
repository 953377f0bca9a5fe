"""Between float32 and ggml's stored formats, with ggml's own routines."""

import numpy as np
from gguf import GGML_QUANT_SIZES
from numpy.typing import NDArray

from keytune.files.container import TensorInfo, TensorType
from keytune.ggml.library import library

Floats = NDArray[np.float32]


def dequantise(data: bytes, kind: TensorType, columns: int) -> Floats:
    """Stored rows as a new [rows, columns] array."""
    if kind == TensorType.F32:
        return np.frombuffer(data, np.float32).reshape(-1, columns).copy()
    block, size = GGML_QUANT_SIZES[kind]
    values = np.empty(len(data) // size * block, np.float32)
    library().ggml_get_type_traits(kind).contents.to_float(data, values.ctypes.data, values.size)
    return values.reshape(-1, columns)


def quantise(values: Floats, kind: TensorType) -> bytes:
    """Finite [rows, columns] values as stored rows. The columns must fill whole blocks."""
    values = np.ascontiguousarray(values, np.float32)
    rows, columns = values.shape
    if columns % GGML_QUANT_SIZES[kind][0]:
        raise ValueError(f"{columns} columns do not fill whole {kind.name} blocks")
    data = np.empty(TensorInfo("", kind, values.shape).nbytes, np.uint8)
    library().ggml_quantize_chunk(kind, values.ctypes.data, data.ctypes.data, 0, rows, columns, None)
    return data.tobytes()
