"""A ggml device and the tensors that live on it.

Everything goes through ggml's back-end interface, and no host code touches a tensor's memory, so
the same graphs can run on any device that has their operations.
"""

import ctypes
import math
from contextlib import ExitStack
from copy import copy
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from keytune.errors import MemoryShortage, TrainingError
from keytune.files.container import TensorType
from keytune.ggml.formats import Floats
from keytune.ggml.gpus import CPU
from keytune.ggml.kernels import chosen_kernels
from keytune.ggml.library import InitParams, SetThreads, library
from keytune.heap import return_freed_memory
from keytune.machine import available_memory


@dataclass(frozen=True, slots=True)
class Tensor:
    """A ggml tensor. The shape is in NumPy's order, which is the reverse of ggml's."""

    pointer: int
    shape: tuple[int, ...]
    dtype: ClassVar = np.dtype(np.float32)
    """Of what `read` gives."""
    value_bytes: ClassVar = 4

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def write(self, data: bytes | NDArray[Any], offset: int = 0) -> None:
        """Copy in bytes, or an array of the tensor's own type, at an offset in bytes."""
        source = np.frombuffer(data, np.uint8) if isinstance(data, bytes) else np.ascontiguousarray(data)
        if offset + source.nbytes > library().ggml_nbytes(self.pointer):
            raise ValueError(f"{source.nbytes} bytes at {offset} overrun a tensor of the shape {self.shape}")
        library().ggml_backend_tensor_set(self.pointer, source.ctypes.data, offset, source.nbytes)

    def read(self) -> Floats:
        return self.read_into(np.empty(self.shape, np.float32))

    def read_rows(self, rows: range) -> Floats:
        values = np.empty((len(rows), self.shape[-1]), np.float32)
        return self.read_into(values, rows.start * self.shape[-1] * values.itemsize)

    def read_into(self, values: NDArray[Any], offset: int = 0) -> NDArray[Any]:
        """Fill a contiguous array, from an offset in bytes."""
        library().ggml_backend_tensor_get(self.pointer, values.ctypes.data, offset, values.nbytes)
        return values

    def __array__(self, *_: object, **__: object) -> Floats:
        return self.read()

    def clear(self) -> None:
        library().ggml_backend_tensor_memset(self.pointer, 0, 0, library().ggml_nbytes(self.pointer))


class Halves(Tensor):
    """A bfloat16 tensor that is read and written whole, as float32."""

    value_bytes: ClassVar = 2

    def write(self, data: bytes | NDArray[Any], offset: int = 0) -> None:
        super().write((np.asarray(data, np.float32).view(np.uint32) >> 16).astype(np.uint16), offset)

    def read(self) -> Floats:
        return (self.read_into(np.empty(self.shape, np.uint16)).astype(np.uint32) << 16).view(np.float32)


class Device:
    """A back end by its ggml name. Closing it frees every tensor and graph made on it."""

    def __init__(self, threads: int, name: str = CPU, *, stock: bool = False, exact: bool = False) -> None:
        """With `stock`, even the CPU uses only ggml's operations.

        With `exact`, a GPU that would round the factors of a float32 product refuses it.
        """
        lib = library()
        self.name = name
        self.threads = threads
        self.exact = exact
        self.kernels = chosen_kernels() if name == CPU and not stock else None
        self.backend: int = lib.ggml_backend_init_by_name(name.encode(), None)
        if not self.backend:
            raise TrainingError(f"ggml cannot start the device {name}.")
        self.resources = ExitStack()
        self.resources.callback(lib.ggml_backend_free, self.backend)
        registry = lib.ggml_backend_dev_backend_reg(lib.ggml_backend_get_device(self.backend))
        set_threads = lib.ggml_backend_reg_get_proc_address(registry, b"ggml_backend_set_n_threads")
        if set_threads:
            SetThreads(set_threads)(self.backend, threads)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.resources.close()
        return_freed_memory()

    def part(self) -> Self:
        """The same back end, for tensors and graphs that can be freed before the rest."""
        part = copy(self)
        part.resources = self.resources.enter_context(ExitStack())
        return part

    def supports(self, operation: Tensor) -> bool:
        return bool(library().ggml_backend_supports_op(self.backend, operation.pointer))

    def free_memory(self) -> int:
        """In bytes."""
        if self.name == CPU:  # ggml would count all the machine's memory as free
            return available_memory()
        lib = library()
        free = ctypes.c_size_t()
        total = ctypes.c_size_t()
        lib.ggml_backend_dev_memory(lib.ggml_backend_get_device(self.backend), free, total)
        return free.value

    def tensor(self, shape: tuple[int, ...], kind: TensorType = TensorType.F32) -> Tensor:
        """A tensor that outlives graphs: a weight, an input or optimiser state. Its values are unset."""
        lib = library()
        context = lib.ggml_init(InitParams(lib.ggml_tensor_overhead(), None, True))
        self.resources.callback(lib.ggml_free, context)
        pointer = lib.ggml_new_tensor(context, kind, len(shape), (ctypes.c_int64 * len(shape))(*shape[::-1]))
        buffer = lib.ggml_backend_alloc_ctx_tensors(context, self.backend)
        if not buffer:
            raise MemoryShortage("There is not enough memory for this model and these settings.")
        self.resources.callback(lib.ggml_backend_buffer_free, buffer)
        return Tensor(pointer, shape)

    def holding(self, values: Floats) -> Tensor:
        tensor = self.tensor(values.shape)
        tensor.write(values)
        return tensor

    def zeros(self, shape: tuple[int, ...], kind: TensorType = TensorType.F32) -> Tensor:
        tensor = self.tensor(shape, kind)
        tensor.clear()
        return tensor


class Count:
    """A number of rows, which a graph reads anew at each run."""

    def __init__(self, device: Device) -> None:
        self.tensor = device.zeros((1,), TensorType.I32)

    def set(self, rows: int) -> None:
        self.tensor.write(np.array([max(0, rows)], np.int32))
