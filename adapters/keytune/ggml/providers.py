"""Where ggml comes from: keytune's own builds for the CPU, or a llama-cpp-python that was built for a GPU."""

import ctypes
import os
import re
import sys
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec
from pathlib import Path

from keytune.errors import KeytuneError
from keytune.ggml.builds import LIBRARIES, LLAMA_CPP_PYTHON, SUFFIX

_GPU_BACK_END = re.compile(r"(lib)?ggml-(cuda|hip|metal|musa|sycl|vulkan)\.")
"""The pinned release's OpenCL and WebGPU have no backward operations, so they can train nothing."""


def bundled(name: str) -> ctypes.CDLL:
    """One of the libraries that were compiled with the package."""
    try:
        return _load(LIBRARIES / f"{name}{SUFFIX}")
    except OSError as error:
        raise KeytuneError(f"Cannot load {name}: {error}. Install keytune again.") from error


def bundled_ggml() -> ctypes.CDLL:
    """Each family of CPUs has a build, which scores how well it suits this one: 0 if it cannot run."""
    builds = [bundled(path.stem) for path in LIBRARIES.glob(f"keytune-ggml-*{SUFFIX}")]
    if not builds:
        raise KeytuneError(f"There is no ggml in {LIBRARIES}. Install keytune again.")
    best = max(builds, key=lambda build: build.ggml_backend_score())
    if not best.ggml_backend_score():
        raise KeytuneError("This processor is too old for keytune, which needs SSE 4.2.")
    return best


def gpu_ggml_folder() -> Path | None:
    """The libraries of the installed llama-cpp-python, if it is the pinned release and has a GPU back end.

    Its Python module is not imported: we use none of it, and it refuses to load on Android.
    """
    spec = find_spec("llama_cpp")
    if spec is None or spec.origin is None:
        return None
    folder = Path(spec.origin).parent / "lib"
    if not any(_GPU_BACK_END.match(path.name) for path in folder.glob("*")):
        return None
    try:
        return folder if version("llama-cpp-python") == LLAMA_CPP_PYTHON else None
    except PackageNotFoundError:
        return None


def llama_cpp_ggml(folder: Path) -> list[ctypes.CDLL]:
    """The handles that between them have all of its ggml's functions."""
    if sys.platform == "win32":
        names = ["ggml-base.dll", "ggml.dll"]
    else:
        # It holds each library under three names, and opening ggml by another than the linked one would
        # load a second copy. libllama's handle finds the symbols of the one that it links.
        names = ["libllama.dylib" if sys.platform == "darwin" else "libllama.so"]
    return [_load(folder / name) for name in names]


def _load(path: Path) -> ctypes.CDLL:
    # OpenMP's threads wait for each other thousands of times a step. By default they spin for
    # milliseconds, which makes a step many times slower once another program takes one of the cores.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "300")
    return ctypes.CDLL(str(path))
