"""The base model's tensors on the device, in the types they are stored in. Nothing writes to them."""

import numpy as np

from keytune.errors import ModelError
from keytune.files.reader import GgufFile
from keytune.ggml.device import Device, Tensor
from keytune.ggml.formats import Floats, dequantise


def read_floats(file: GgufFile, name: str, rows: range) -> Floats:
    """Some rows of a tensor, which are known to be finite."""
    info = file.tensors[name]
    return require_finite(dequantise(file.read(name, rows), info.type, info.shape[-1]), name)


def read_whole(file: GgufFile, name: str) -> Floats:
    info = file.tensors[name]
    return read_floats(file, name, range(info.rows)).reshape(info.shape)


def require_finite(values: Floats, name: str) -> Floats:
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
