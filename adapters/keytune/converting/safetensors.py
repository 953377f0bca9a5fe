"""The tensors of a safetensors file, each read when it is needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from keytune.converting.reading import read_bytes
from keytune.errors import ModelError
from keytune.ggml.formats import Floats

_MAX_HEADER_BYTES = 16 << 20


class StoredTensor(NamedTuple):
    name: str
    dtype: str
    shape: tuple[int, ...]
    path: Path

    def require(self, shape: tuple[int, ...]) -> None:
        """It can be read once this has passed."""
        if self.dtype not in ("F32", "F16", "BF16"):
            raise ModelError(
                f"The tensor {self.name} is {self.dtype!r}; only F32, F16 and BF16 can be converted."
            )
        if self.shape != shape:
            raise ModelError(
                f"The tensor {self.name} does not have the shape {shape}, which the model needs."
            )

    def read(self) -> Floats:
        import ml_dtypes  # noqa: F401  (it gives NumPy a type for BF16)

        with _opened(self.path) as file:
            return np.asarray(file.get_tensor(self.name), np.float32)


def tensors_in(path: Path) -> dict[str, StoredTensor]:
    with _opened(path) as file:
        found = {name: file.get_slice(name) for name in file.offset_keys()}
        return {
            name: StoredTensor(name, tensor.get_dtype(), tuple(tensor.get_shape()), path)
            for name, tensor in found.items()
        }


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    from safetensors import SafetensorError, safe_open

    damaged = ModelError(f"{path.name} is damaged, or not a safetensors file. Download it again.")
    if int.from_bytes(read_bytes(path, 0, 8), "little") > _MAX_HEADER_BYTES:
        raise damaged
    try:
        # Mapped, a tensor would count twice in the process's memory.
        with safe_open(path, "numpy", backend="pread") as file:
            yield file
    except (SafetensorError, OSError):
        raise damaged from None
