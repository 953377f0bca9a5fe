"""Builds the sdist, and from it one system's wheel, into dist/. It prints the wheel's path.

python packaging/build_wheel.py                   # for this machine
python packaging/build_wheel.py windows-x86_64    # or linux-aarch64, or linux-x86_64
"""

import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DIST = ROOT / "dist"
THIS_MACHINE = f"{platform.system()}-{platform.machine()}".lower()


def build_wheel(system: str) -> Path:
    variables = {"KEYTUNE_BUILD_DIR": str(ROOT / "build/native")} | dict(os.environ)
    variables["KEYTUNE_TARGET"] = "" if system == THIS_MACHINE else system
    DIST.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command = [sys.executable, "-m", "build", "--outdir", folder, ROOT]
        subprocess.run(command, env=variables, stdout=sys.stderr, check=True)
        (sdist,) = folder.glob("*.tar.gz")
        (wheel,) = folder.glob("*.whl")
        if system.startswith("linux"):
            wheel = made_manylinux(wheel, system)
        shutil.copy(sdist, DIST)
        return Path(shutil.copy(wheel, DIST))


def made_manylinux(wheel: Path, system: str) -> Path:
    """auditwheel adds OpenMP's library, and gives the tag of the oldest Linux that the wheel runs on."""
    repaired = wheel.parent / "repaired"
    command = [sys.executable, "-m", "auditwheel", "repair", "--wheel-dir", str(repaired), str(wheel)]
    if system != THIS_MACHINE:
        command += ["--ldpaths", f"/usr/{system.removeprefix('linux-')}-linux-gnu/lib"]
    with_patchelf = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    subprocess.run(command, env=os.environ | {"PATH": with_patchelf}, stdout=sys.stderr, check=True)
    (wheel,) = repaired.glob("*manylinux*.whl")
    return wheel


if __name__ == "__main__":
    print(build_wheel(sys.argv[1] if sys.argv[1:] else THIS_MACHINE))
