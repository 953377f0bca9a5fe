"""Running a test on a chosen build of keytune's own operations, emulated if the CPU cannot run it."""

import ctypes
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest

from keytune.ggml import builds, device
from keytune.ggml.kernels import PORTABLE, Kernels, usable_kernels
from remote_kernels import RemoteKernels

NATIVE = Path(__file__).with_name("native")
ARM_COMPILER, ARM = "aarch64-linux-gnu-gcc", ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
HERE = list(usable_kernels())
ARM_CORES = {"emulated-neon-dot": "cortex-a76", "emulated-neon-i8mm": "max"}
_LACKING_VNNI = [name for name in ("avx512", "avx2") if name in HERE and f"{name}-vnni" not in HERE]
OWN = [*HERE, *ARM_CORES, *(f"emulated-{name}-vnni" for name in _LACKING_VNNI)]


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("builds")

    @cache
    def build(name):
        flags = name.removeprefix("emulated-").removesuffix("-vnni")
        if name not in ARM_CORES:
            builds.compile_build(flags, folder / name, f"cc -include {NATIVE / 'vnni_in_software.h'}")
            return folder / name
        if not (shutil.which(ARM_COMPILER) and shutil.which(ARM[0])):
            pytest.skip("needs Debian's gcc-aarch64-linux-gnu, libc6-dev-arm64-cross and qemu-user")
        builds.compile_build(flags, folder / name, f"{ARM_COMPILER} -Wall -Wextra -Werror")
        subprocess.run([ARM_COMPILER, "-O1", NATIVE / "runner.c", "-o", folder / "runner"], check=True)
        return folder / "runner", folder / name

    return build


@pytest.fixture
def kernels(request, built, monkeypatch):
    if request.param in ARM_CORES:
        command = [*ARM, "-cpu", ARM_CORES[request.param], *built(request.param)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            remote = RemoteKernels(process, monkeypatch)
            monkeypatch.setattr(device, "chosen_kernels", lambda: remote)
            yield
        return
    if request.param.startswith("emulated"):
        emulated = Kernels(request.param, ctypes.CDLL(built(request.param)))
        monkeypatch.setattr(device, "chosen_kernels", lambda: emulated)
    else:
        monkeypatch.setenv("KEYTUNE_KERNELS", request.param)
    yield


def on(*names):
    """For a test that takes the fixture `kernels`."""
    cases = [pytest.param(name, marks=[pytest.mark.emulated] if "emulated" in name else []) for name in names]
    return pytest.mark.parametrize("kernels", cases, indirect=True)


on_other_builds = on(*(name for name in (*OWN, PORTABLE) if name not in HERE[:1]))
"""Every other test has the first."""
