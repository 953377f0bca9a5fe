"""Packs a wheel with its dependencies and a Python, for someone who has none. It prints the archive's path.

    python packaging/build_archive.py dist/keytune-0.2.0-py3-none-win_amd64.whl

It runs on Linux, for any of the systems. Python is conda-forge's, which works from any folder.
"""

import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from elftools.elf.elffile import ELFFile

PYTHON = "3.12"
LAUNCHERS = Path(__file__).with_name("launchers")
ROOT = Path(__file__).resolve().parents[1]

# Of the standard library: mostly what is large, or needs a library that nothing else does.
_UNUSED = shutil.ignore_patterns(
    *("__pycache__", "site-packages", "test", "config-3*", "ensurepip", "idlelib", "lib2to3", "pydoc_data"),
    *("tkinter", "turtledemo", "_tkinter*", "_test*", "xx*", "readline.*", "_curses*", "nis.*", "_crypt.*"),
    "_wmi.*",  # `platform` does without it, and its queries can stall
)
_WINDOWS_RUNTIME = (
    "python.exe",
    "python3*.dll",
    "vcruntime140*.dll",
    "msvcp140.dll",
    "ucrtbase.dll",
    "zlib.dll",
)
_WINDOWS_LIBRARIES = ("ffi-*.dll", "lib*.dll", "sqlite3.dll")


@dataclass(frozen=True)
class System:
    name: str
    conda_platform: str
    uv_platform: str


_SYSTEMS = {
    "win_amd64": System("windows-x86_64", "win-64", "x86_64-pc-windows-msvc"),
    "x86_64": System("linux-x86_64", "linux-64", "x86_64-manylinux_2_35"),
    "aarch64": System("linux-aarch64", "linux-aarch64", "aarch64-manylinux_2_35"),
}


def build_archive(wheel: Path) -> Path:
    system = next(system for ending, system in _SYSTEMS.items() if wheel.stem.endswith(ending))
    version = wheel.name.split("-")[1]
    archive = wheel.with_name(f"keytune-{version}-{system.name}")
    with tempfile.TemporaryDirectory() as folder:
        conda = Path(folder, "conda")
        app = Path(folder, "keytune")
        fetch_python(system, conda)
        copy_licences(conda, app / "licences")
        shutil.copy(LAUNCHERS / "README.txt", app)
        if system.conda_platform == "win-64":
            install(wheel, system, lay_out_windows(conda, app))
            # Windows extracts a zip into a folder of its name, so this one has none inside.
            return Path(shutil.make_archive(str(archive), "zip", app))
        install(wheel, system, lay_out_linux(conda, app, system))
        return pack_tar(app, archive.with_name(f"{archive.name}.tar.gz"))


def fetch_python(system: System, conda: Path) -> None:
    run(
        *("micromamba", "create", "--yes", "--quiet", "--no-pyc", "--prefix", conda),
        *("--relocate-prefix", "/opt/keytune", "--platform", system.conda_platform),
        *("--override-channels", "--channel", "conda-forge", f"python={PYTHON}"),
    )


def lay_out_windows(conda: Path, app: Path) -> Path:
    """It gives the folder for packages."""
    python = app / "python"
    for name in ("Lib", "DLLs"):
        shutil.copytree(conda / name, python / name, ignore=_UNUSED)
    for path in matching(conda, _WINDOWS_RUNTIME):
        shutil.copy(path, python)
    for path in matching(conda / "Library/bin", _WINDOWS_LIBRARIES):
        shutil.copy(path, python / "DLLs")  # beside the modules that need them, and so not on PATH
    compiler = ["x86_64-w64-mingw32-gcc-posix", "-Os", "-s", "-municode", "-Wall", "-Wextra", "-Werror"]
    run(*compiler, LAUNCHERS / "windows.c", "-o", app / "keytune.exe")
    return python / "Lib/site-packages"


def lay_out_linux(conda: Path, app: Path, system: System) -> Path:
    """It gives the folder for packages."""
    python = app / "python"
    standard_library = python / f"lib/python{PYTHON}"
    shutil.copytree(conda / f"lib/python{PYTHON}", standard_library, ignore=_UNUSED)
    (python / "bin").mkdir()
    binaries = [Path(shutil.copy(conda / "bin/python3", python / "bin"))]
    binaries += standard_library.glob("lib-dynload/*.so")
    for binary in binaries:  # the list grows, by what they link
        for name in needed_by(binary):
            if (conda / "lib" / name).exists() and not (python / "lib" / name).exists():
                binaries.append(Path(shutil.copy(conda / "lib" / name, python / "lib")))
    run(f"{system.name.removeprefix('linux-')}-linux-gnu-strip", *binaries)
    shutil.copy(LAUNCHERS / "linux.sh", app / "keytune")
    (app / "keytune").chmod(0o755)
    return standard_library / "site-packages"


def install(wheel: Path, system: System, packages: Path) -> None:
    """Unlike pip, uv chooses the dependencies for another system than its own."""
    run(
        *(sys.executable, "-m", "uv", "pip", "install", "--quiet", "--only-binary", ":all:"),
        *("--python", sys.executable, "--python-version", PYTHON, "--python-platform", system.uv_platform),
        *("--link-mode", "copy", "--target", packages, wheel),
    )
    shutil.rmtree(packages / "bin")  # they name this machine's Python
    for path in matching(packages, ("keytune-*.dist-info/direct_url.json", "keytune-*.dist-info/uv_*")):
        path.unlink()
    for tests in list(packages.glob("numpy/**/tests")):
        shutil.rmtree(tests)


def copy_licences(conda: Path, licences: Path) -> None:
    """Those of Python and its libraries. Each package has its own in its .dist-info."""
    licences.mkdir(parents=True)
    for name in ("LICENSE", "CREDITS.md"):
        shutil.copy(ROOT / name, licences)
    for path in conda.glob("conda-meta/*.json"):
        package = json.loads(path.read_text())
        texts = Path(package["extracted_package_dir"], "info/licenses")
        if texts.exists():
            shutil.copytree(texts, licences / package["name"])


def pack_tar(app: Path, archive: Path) -> Path:
    def of_nobody(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid = member.gid = 0
        member.uname = member.gname = ""
        member.mode &= 0o755
        return member

    with tarfile.open(archive, "w:gz", compresslevel=6) as tar:
        tar.add(app, app.name, filter=of_nobody)
    return archive


def needed_by(binary: Path) -> list[str]:
    with binary.open("rb") as file:
        (dynamic,) = ELFFile(file).iter_segments("PT_DYNAMIC")
        return [tag.needed for tag in dynamic.iter_tags("DT_NEEDED")]


def matching(folder: Path, patterns: tuple[str, ...]) -> Iterator[Path]:
    for pattern in patterns:
        yield from folder.glob(pattern)


def run(*command: str | Path) -> None:
    subprocess.run(command, stdout=sys.stderr, check=True)


if __name__ == "__main__":
    print(build_archive(Path(sys.argv[1]).resolve()))
