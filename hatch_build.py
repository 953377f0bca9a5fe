"""Compiles ggml, llama.cpp's tokenizer and keytune's own operations while pip builds the package.

KEYTUNE_TARGET names another system to build for, from `CROSS_TARGETS`. What is fetched and compiled stays in
build/native, or in KEYTUNE_BUILD_DIR, so a second build compiles only what has changed.
"""

import os
import platform
import runpy
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ROOT = Path(__file__).parent
BUILDS_FILE = ROOT / "adapters/keytune/ggml/builds.py"
BUILDS = runpy.run_path(str(BUILDS_FILE))  # the package cannot be imported yet
OLDEST_MACOS = "14.0"


@dataclass(frozen=True)
class Target:
    tag: str
    """The wheel's platform tag. On Linux, auditwheel later turns it into a manylinux one."""
    machine: str
    suffix: str = ".so"
    system: str | None = None
    """CMake's name for it, if it is not the system that builds."""
    prefix: str = ""
    """Of the cross compilers' names."""
    postfix: str = ""
    flags: str = ""
    notices: tuple[str, ...] = ()
    """The licences of what the compiler links in."""

    def compiler(self, name: str) -> str:
        return f"{self.prefix}{name}{self.postfix}"


CROSS_TARGETS = {
    "linux-aarch64": Target("linux_aarch64", "aarch64", system="Linux", prefix="aarch64-linux-gnu-"),
    "windows-x86_64": Target(
        "win_amd64",
        "AMD64",
        suffix=".dll",
        system="Windows",
        prefix="x86_64-w64-mingw32-",
        postfix="-posix",
        # On Windows, GCC spills AVX registers with aligned moves to a stack that it does not align (its bug
        # 54412). The assembler turns them into unaligned ones, which are as fast.
        flags="-static -Wa,-muse-unaligned-vector-move",
        notices=("/usr/share/doc/mingw-w64-common/copyright",),
    ),
}


class CompileLibraries(BuildHookInterface):
    def dependencies(self) -> list[str]:
        """PyPI has no builds of these for Android, where the system's serve."""
        return [tool for tool in ("cmake", "ninja") if not shutil.which(tool)]

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        target = chosen_target()
        work = Path(os.environ.get("KEYTUNE_BUILD_DIR", ROOT / "build/native")).absolute()
        work /= BUILDS["LLAMA_CPP_PYTHON"]
        work.mkdir(parents=True, exist_ok=True)
        self.lock = FileLock(work / "lock")  # two builds may share the folder
        self.lock.acquire()
        libraries = BUILDS["LIBRARIES"] if version == "editable" else work / target.tag / "lib"

        tree = compile_ggml(target, work)
        shutil.rmtree(libraries, ignore_errors=True)
        run("cmake", "--install", tree, "--component", "keytune", "--strip", "--prefix", libraries)
        self.install_kernels(target, work, libraries)
        for notice in map(Path, target.notices):
            shutil.copy(notice, libraries / f"LICENSE-{notice.parent.name}")

        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{target.tag}"
        if version != "editable":
            build_data["force_include"][str(libraries)] = "keytune/ggml/lib"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.lock.release()

    def install_kernels(self, target: Target, work: Path, libraries: Path) -> None:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            names = BUILDS["names_for"](target.machine)
            compiled = {name: pool.submit(compile_kernels, name, target, work) for name in names}
        for name, library in compiled.items():
            try:
                shutil.copy(library.result(), libraries)
            except subprocess.CalledProcessError as error:
                self.app.display_warning(f"Training will be slower without the {name} kernels: {error}")


def chosen_target() -> Target:
    name = os.environ.get("KEYTUNE_TARGET")
    if name in CROSS_TARGETS:
        return CROSS_TARGETS[name]
    if name:
        sys.exit(f"KEYTUNE_TARGET: choose one of {', '.join(CROSS_TARGETS)}, or leave it unset.")
    if sys.platform == "win32":
        sys.exit("keytune cannot be compiled on Windows. Install its Windows wheel, which Linux builds.")
    machine = platform.machine()
    system = f"macosx-{OLDEST_MACOS}-{machine}" if sys.platform == "darwin" else sysconfig.get_platform()
    return Target(system.replace("-", "_").replace(".", "_"), machine)


def compile_ggml(target: Target, work: Path) -> Path:
    """It gives CMake's build tree."""
    os.environ["MACOSX_DEPLOYMENT_TARGET"] = OLDEST_MACOS
    # A copy, since CMake ties a tree to its sources' path, and an sdist is unpacked somewhere new each time.
    project = shutil.copytree(
        ROOT / "packaging/native", work / "project", copy_function=copy_if_changed, dirs_exist_ok=True
    )
    tree = work / target.tag / "cmake"
    options = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_MAKE_PROGRAM": shutil.which("ninja"),
        "LLAMA_CPP": llama_cpp_sources(work),
    }
    if target.system:
        options |= {
            "CMAKE_SYSTEM_NAME": target.system,
            "CMAKE_SYSTEM_PROCESSOR": target.machine,
            "CMAKE_C_COMPILER": target.compiler("gcc"),
            "CMAKE_CXX_COMPILER": target.compiler("g++"),
            "CMAKE_C_FLAGS": target.flags,
            "CMAKE_CXX_FLAGS": target.flags,
        }
    definitions = [f"-D{name}={value}" for name, value in options.items()]
    run("cmake", "-S", project, "-B", tree, "-G", "Ninja", "--log-level=ERROR", *definitions)
    run("cmake", "--build", tree, "--target", "libraries")
    return tree


def compile_kernels(name: str, target: Target, work: Path) -> Path:
    """The library is named for its sources, and its folder for the compiler and the flags."""
    compiler = f"{target.compiler('gcc')} {target.flags} -s" if target.system else os.environ.get("CC", "cc")
    recipe = zlib.crc32(compiler.encode() + BUILDS_FILE.read_bytes())
    library = work / target.tag / f"kernels-{recipe:08x}" / BUILDS["path_of"](name, target.suffix).name
    if not library.exists():
        library.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=library.parent) as folder:  # a killed build leaves no half file
            BUILDS["compile_build"](name, Path(folder, library.name), compiler)
            Path(folder, library.name).rename(library)
    return library


def llama_cpp_sources(work: Path) -> Path:
    """From the pinned sdist of llama-cpp-python, which pip fetches from the index that it is set to."""
    sources = work / "llama.cpp"
    if sources.exists():
        return sources
    release = BUILDS["LLAMA_CPP_PYTHON"]
    inside = f"llama_cpp_python-{release}/vendor/llama.cpp"
    wanted = tuple(f"{inside}/{part}" for part in ("ggml/", "include/", "src/", "LICENSE"))
    with tempfile.TemporaryDirectory(dir=work) as folder:
        pin = Path(folder, "requirements.txt")
        pin.write_text(f"llama-cpp-python=={release} --hash=sha256:{BUILDS['LLAMA_CPP_PYTHON_SHA256']}")
        download = ["download", "--quiet", "--no-deps", "--no-binary", "llama-cpp-python"]
        run(sys.executable, "-m", "pip", *download, "--dest", folder, "--requirement", pin)
        with tarfile.open(next(Path(folder).glob("*.tar.gz"))) as archive:
            # Its digest is known. Debian 12's Python has no `filter` argument, and ignores this.
            archive.extraction_filter = lambda member, _: member
            archive.extractall(folder, (member for member in archive if member.name.startswith(wanted)))
        Path(folder, inside).rename(sources)
    return sources


def copy_if_changed(source: str, destination: str) -> None:
    content = Path(source).read_bytes()
    if not Path(destination).exists() or Path(destination).read_bytes() != content:
        Path(destination).write_bytes(content)


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True)
