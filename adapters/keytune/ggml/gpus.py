"""The GPUs that ggml finds, and which of them a run uses."""

import re
from typing import NamedTuple

from keytune.errors import DeviceError, InputError
from keytune.ggml.library import library, silenced

CPU = "CPU"
_DISCRETE = 1  # ggml_backend_dev_type
_INTEGRATED = 2
_PASS_PLACES = 8192
_SOFTWARE = re.compile("llvmpipe|lavapipe|swiftshader|basic render", re.IGNORECASE)
_KNOWN_NAME = re.compile(r"(cuda|vulkan|mtl)\d*")


class Gpu(NamedTuple):
    name: str
    """ggml's, such as CUDA0."""
    description: str
    integrated: bool = False

    @property
    def software(self) -> bool:
        """Such a driver imitates a GPU on the CPU, far slower than the CPU trains by itself."""
        return bool(_SOFTWARE.search(self.description))

    @property
    def pass_places(self) -> int:
        """How many of a step's places it takes at once. With 0, it takes as many as the CPU."""
        return 0 if self.integrated or self.software else _PASS_PLACES

    @property
    def label(self) -> str:
        return f"{self.name} ({self.description})"


def find_gpus() -> list[Gpu]:
    lib = library()
    with silenced(lib):
        return [
            Gpu(
                lib.ggml_backend_dev_name(device).decode(),
                lib.ggml_backend_dev_description(device).decode(errors="replace").strip()[:120],
                kind == _INTEGRATED,
            )
            for device in map(lib.ggml_backend_dev_get, range(lib.ggml_backend_dev_count()))
            if (kind := lib.ggml_backend_dev_type(device)) in (_DISCRETE, _INTEGRATED)
        ]


def chosen_gpu(wanted: str) -> Gpu | None:
    """None for the CPU. `DeviceError` means a proper name whose GPU is missing, so the CPU can stand in."""
    name = wanted.lower().replace("metal", "mtl")
    if name == CPU.lower():
        return None
    gpus = find_gpus()
    if name == "auto":
        return min((gpu for gpu in gpus if not gpu.software), key=lambda gpu: gpu.integrated, default=None)
    for gpu in gpus:
        if name in (gpu.name.lower(), gpu.name.lower().rstrip("0123456789")):
            return gpu
    if _KNOWN_NAME.fullmatch(name):
        raise DeviceError("ggml does not find it")
    raise InputError(f"device: choose one of {', '.join(['auto', 'cpu', *(gpu.name for gpu in gpus)])}.")
