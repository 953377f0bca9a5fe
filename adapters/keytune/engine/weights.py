"""The base model's tensors on the device, in the types they are stored in. Nothing writes to them."""

from concurrent.futures import ThreadPoolExecutor
from functools import reduce

import numpy as np
from gguf import GGML_QUANT_SIZES

from keytune.errors import ModelError
from keytune.files.container import TensorInfo, TensorType
from keytune.files.reader import GgufFile
from keytune.ggml.device import Device, Tensor
from keytune.ggml.formats import Floats, dequantise, quantise
from keytune.ggml.graph import Graph

_BLOCK = GGML_QUANT_SIZES[TensorType.Q6_K][0]


def read_floats(file: GgufFile, name: str, rows: range) -> Floats:
    """Some rows of a tensor, which are known to be finite."""
    info = file.tensors[name]
    values = dequantise(file.read(name, rows), info.type, info.shape[-1])
    if not np.isfinite(values).all():
        raise ModelError(f"The model is damaged: the tensor {name} holds values that are not finite.")
    return values


def check_values(file: GgufFile, name: str) -> None:
    for rows in file.chunks(name):
        read_floats(file, name, rows)


def load(device: Device, file: GgufFile, name: str) -> Tensor:
    check_values(file, name)
    info = file.tensors[name]
    tensor = device.tensor(info.shape, info.type)
    for rows in file.chunks(name):
        tensor.write(file.read(name, rows), rows.start * info.row_bytes)
    return tensor


class Transposed:
    """A copy of Wᵀ, so that dX = dY @ W runs on ggml's fast product and not on `out_prod`.

    A float W keeps its type. A quantised one is rounded again to Q6_K, whose kernel is the fastest
    of those precise enough. Its blocks run along W's outputs, so the outputs left over after the
    last whole block go in a second, float16 piece.
    """

    def __init__(self, device: Device, file: GgufFile, name: str) -> None:
        info = file.tensors[name]
        if GGML_QUANT_SIZES[info.type][0] == 1:
            pieces = [(range(info.rows), info.type)]
        else:
            whole = info.rows - info.rows % _BLOCK
            pieces = [(range(whole), TensorType.Q6_K), (range(whole, info.rows), TensorType.F16)]
        self._pieces = [(rows, _transpose(device, file, info, rows, kind)) for rows, kind in pieces if rows]

    def pull_back(self, g: Graph, dy: Tensor) -> Tensor:
        """dy [tokens, outputs] @ W"""
        return reduce(g.add, (g.product(g.columns(dy, rows), piece) for rows, piece in self._pieces))


def _transpose(device: Device, file: GgufFile, info: TensorInfo, rows: range, kind: TensorType) -> Tensor:
    inputs = info.shape[-1]

    def band(start: int) -> np.ndarray:
        values = read_floats(file, info.name, range(start, min(start + _BLOCK, rows.stop)))
        return np.frombuffer(quantise(values.T, kind), np.uint8).reshape(inputs, -1)

    with ThreadPoolExecutor(device.threads) as pool:
        data = np.hstack(list(pool.map(band, rows[::_BLOCK])))
    tensor = device.tensor((inputs, len(rows)), kind)
    tensor.write(data)
    return tensor
