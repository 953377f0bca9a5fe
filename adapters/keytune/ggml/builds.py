"""The C files in `ops` are compiled once for each instruction set. The installer runs this file alone."""

import os
import platform
import shlex
import subprocess
import zlib
from pathlib import Path

_OPS = Path(__file__).with_name("ops")
_COMMON = "-O2 -std=gnu11 -shared -fPIC -fvisibility=hidden -ffp-contract=fast -fno-math-errno"
_AVX2 = "-mavx2 -mfma"
_AVX512 = f"{_AVX2} -mavx512f -mavx512bw -mavx512dq -mavx512vl"

FLAGS = {
    "avx512-vnni": f"{_AVX512} -mavx512vnni",
    "avx512": _AVX512,
    "avx2": _AVX2,
    "neon-dot": "-march=armv8.2-a+dotprod",
}


def names_here() -> list[str]:
    """The builds for this machine's family, best first."""
    family = {"x86_64": "avx", "amd64": "avx", "aarch64": "neon", "arm64": "neon"}.get(platform.machine())
    return [name for name in FLAGS if family and name.startswith(family)]


def path_of(name: str) -> Path:
    """Named for its sources, since a build of others would misread its arguments."""
    sources = b"".join(path.read_bytes() for path in sorted(_OPS.glob("*.[ch]")))
    return _OPS / f"{name}-{zlib.crc32(sources):08x}.so"


def compile_build(name: str, output: Path, compiler: str | None = None) -> None:
    for older in output.parent.glob(f"{name}-{'?' * 8}.so"):
        older.unlink()
    command = shlex.split(f"{compiler or os.environ.get('CC', 'cc')} {_COMMON} {FLAGS[name]}")
    subprocess.run([*command, *sorted(_OPS.glob("*.c")), "-o", output, "-lm"], check=True)
