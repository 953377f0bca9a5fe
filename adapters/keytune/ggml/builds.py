"""Where the compiled libraries are, and how the C files in `ops` are compiled for each instruction set.

The installer runs this file alone.
"""

import os
import shlex
import subprocess
import sys
import zlib
from pathlib import Path

LLAMA_CPP_PYTHON = "0.3.38"
"""The release whose ggml is compiled. `library.py` declares its C interface, so no other will do."""
LLAMA_CPP_PYTHON_SHA256 = "0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f"

LIBRARIES = Path(__file__).with_name("lib")
SUFFIX = ".dll" if sys.platform == "win32" else ".so"

_OPS = Path(__file__).with_name("ops")
_COMMON = "-O2 -std=gnu11 -shared -fPIC -fvisibility=hidden -ffp-contract=fast -fno-math-errno"
_AVX2 = "-mavx2 -mfma"
_AVX512 = f"{_AVX2} -mavx512f -mavx512bw -mavx512dq -mavx512vl"
_FAMILIES = {"x86_64": "avx", "amd64": "avx", "aarch64": "neon", "arm64": "neon"}

FLAGS = {
    "avx512-vnni": f"{_AVX512} -mavx512vnni",
    "avx512": _AVX512,
    "avx2-vnni": f"{_AVX2} -mavxvnni",
    "avx2": _AVX2,
    "neon-i8mm": "-march=armv8.2-a+dotprod+i8mm",
    "neon-dot": "-march=armv8.2-a+dotprod",
}


def names_for(machine: str) -> list[str]:
    """The builds for that family of CPUs, best first."""
    family = _FAMILIES.get(machine.lower())
    return [name for name in FLAGS if family and name.startswith(family)]


def path_of(name: str, suffix: str = SUFFIX) -> Path:
    """Named for its sources, since a build of others would misread its arguments."""
    sources = b"".join(path.read_bytes() for path in sorted(_OPS.glob("*.[ch]")))
    return LIBRARIES / f"keytune-kernels-{name}-{zlib.crc32(sources):08x}{suffix}"


def compile_build(name: str, output: Path, compiler: str | None = None) -> None:
    command = shlex.split(f"{compiler or os.environ.get('CC', 'cc')} {_COMMON} {FLAGS[name]}")
    subprocess.run([*command, *sorted(_OPS.glob("*.c")), "-o", output, "-lm"], check=True)
