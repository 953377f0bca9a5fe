"""Installs a package outside the checkout, as its user would, and runs its `keytune`: natively, under Wine
or under qemu-user.
"""

import os
import platform
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

PATIENCE = 300  # only a hang takes this long, even in emulation
ON_WINDOWS = sys.platform == "win32"
FOLDER = "my keytune, größer"  # as an owner's folders are called
QEMU = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu", "cortex-a76"]


@dataclass(frozen=True)
class Installation:
    launcher: list
    python: list
    variables: dict = field(default_factory=dict)
    emulator: str | None = None
    double_click: tuple = ("app",)
    """The arguments that open the page. An archive's launcher needs none."""

    def started(self, *arguments, **variables):
        """In the working directory, which also gets its state."""
        return running([*self.launcher, *arguments], self.environment() | variables)

    def run(self, *arguments, status=0, **variables):
        return output_of(self.started(*arguments, **variables), status)

    def run_python(self, code):
        return output_of(running([*self.python, "-I", "-c", code], self.environment()), 0)

    def environment(self):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("KEYTUNE_")}
        return inherited | {"KEYTUNE_HOME": "home", "no_proxy": "127.0.0.1"} | self.variables


@contextmanager
def running(command, variables):
    with subprocess.Popen(
        command,
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,  # Python does not start under Wine if this is a file
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    ) as process:
        process.errors = []
        listener = threading.Thread(target=process.errors.extend, args=[process.stderr], daemon=True)
        listener.start()
        watchdog = threading.Timer(PATIENCE, process.kill)
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()
            listener.join(PATIENCE)
            print(*process.errors, sep="", file=sys.stderr)  # pytest shows it if the test fails


def output_of(starting, status):
    with starting as process:
        printed = process.stdout.read()
        assert process.wait() == status
    return printed


def interrupt(process):
    """As Ctrl-C does in a terminal. Wine turns the signal into Windows' own event."""
    if ON_WINDOWS:
        process.send_signal(signal.CTRL_BREAK_EVENT)
    else:
        os.killpg(process.pid, signal.SIGINT)


@contextmanager
def installed(package, folder):
    if package.endswith(".zip"):
        with windows_archive(package, folder) as installation:
            yield installation
    elif package.endswith(".tar.gz") and "-linux-" in Path(package).name:
        yield linux_archive(package, folder)
    else:
        yield with_pip(package, folder)


def with_pip(package, folder):
    """A wheel, an sdist or a URL. For a wheel, nothing may be compiled."""
    subprocess.run([sys.executable, "-m", "venv", folder / FOLDER], check=True)
    scripts = folder / FOLDER / ("Scripts" if ON_WINDOWS else "bin")
    flags = ["--only-binary", ":all:"] if package.endswith(".whl") else []
    subprocess.run([scripts / "python", "-m", "pip", "install", "--quiet", *flags, package], check=True)
    return Installation([scripts / "keytune"], [scripts / "python"])


def linux_archive(package, folder):
    (folder / FOLDER).mkdir()
    subprocess.run(["tar", "xzf", package, "-C", folder / FOLDER], check=True)
    app = folder / FOLDER / "keytune"
    python = app / "python/bin/python3"
    if platform.machine() in Path(package).name:
        return Installation([app / "keytune"], [python], double_click=())
    # The launcher is a shell script, and would start Python without the emulator.
    return Installation([*QEMU, python, "-I", "-m", "keytune_service"], [*QEMU, python], emulator="qemu")


@contextmanager
def windows_archive(package, folder):
    app = folder / FOLDER
    shutil.unpack_archive(package, app)
    if ON_WINDOWS:
        yield Installation([app / "keytune.exe"], [app / "python/python.exe"], double_click=())
        return
    # It takes the archive's C runtime, which is Microsoft's. Wine 8's own lacks functions that NumPy calls.
    overrides = "ucrtbase,msvcp140=n,b;mscoree=;mshtml=;winemenubuilder.exe=;winedbg.exe="
    variables = {"WINEPREFIX": str(folder / "wine"), "WINEDEBUG": "-all", "WINEDLLOVERRIDES": overrides}
    variables |= {"LC_ALL": "C.UTF-8", "DISPLAY": ""}
    quietly = {"env": os.environ | variables, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    try:
        boot_wine(folder / "wine", quietly)
        subprocess.run(["wine", "winecfg", "/v", "win10"], check=True, timeout=PATIENCE, **quietly)
        library = folder / "wine/drive_c/windows/system32/bcryptprimitives.dll"
        source = Path(__file__).with_name("bcryptprimitives.c")
        subprocess.run(["x86_64-w64-mingw32-gcc-posix", "-shared", source, "-o", library], check=True)
        python = ["wine", app / "python/python.exe"]
        yield Installation(["wine", app / "keytune.exe"], python, variables, "wine", double_click=())
    finally:
        subprocess.run(["wineserver", "--kill"], **quietly)  # the one of this prefix alone


def boot_wine(prefix, options):
    """A new prefix's first start has been seen to fail for no reason of ours, so it gets three tries."""
    log = prefix.with_suffix(".log")
    for _ in range(3):
        prefix.mkdir()
        subprocess.run(["wineserver", "--persistent"], check=True, **options)
        with log.open("w") as errors:
            loudly = {"stderr": errors, "env": options["env"] | {"WINEDEBUG": "fixme-all"}}
            boot = subprocess.run(["wine", "wineboot", "--init"], timeout=PATIENCE, **options | loudly)
        if boot.returncode == 0:
            return
        subprocess.run(["wineserver", "--kill"], **options)
        subprocess.run(["wineserver", "--wait"], timeout=PATIENCE, **options)
        shutil.rmtree(prefix)
    raise RuntimeError(f"Wine does not start: {log.read_text(errors='replace')}")
