"""The trial under Wine and qemu, which is needed only when packaging or native code has changed.

    python packaging/trial.py run      # the emulated tests, then ARM's and Windows' archives
    python packaging/trial.py check    # fails, and says what has changed, if they must run again

A trial that passes writes a digest of all that it rests on into `RECORD`, which is committed. So any clone
can tell whether a trial is due. The version is part of the record, so each release needs a trial of its own.
"""

import hashlib
import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
RECORD = "packaging/tried.json"
SOURCES = "hatch_build.py", "packaging", "adapters/keytune/ggml", "tests/support/native"
SETTINGS = (
    "build-system",
    "project.dependencies",
    "project.requires-python",
    "project.scripts",
    "project.version",
    "tool.hatch",
)
"""Of pyproject.toml."""
TOOLS = "aarch64-linux-gnu-g++", "qemu-aarch64", "x86_64-w64-mingw32-g++-posix", "wine", "micromamba"
TARGETS = "test-emulated", "try-linux-aarch64", "try-windows-x86_64"


def digests() -> dict[str, str]:
    """A source or a setting that is gone is an error, so that none drops out of the record unseen."""
    listed = subprocess.check_output(["git", "ls-files", "-z", "--error-unmatch", *SOURCES], cwd=ROOT)
    names = set(listed.decode().split("\0")) - {"", RECORD, "packaging/README.md"}
    contents = {name: (ROOT / name).read_bytes() for name in names}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    for setting in SETTINGS:
        value = project
        for key in setting.split("."):
            value = value[key]
        contents[f"pyproject.toml: {setting}"] = json.dumps(value, sort_keys=True).encode()
    return {name: hashlib.sha256(contents[name]).hexdigest()[:16] for name in sorted(contents)}


def check() -> None:
    now = digests()
    tried = json.loads((ROOT / RECORD).read_text()) if (ROOT / RECORD).exists() else {}
    changed = sorted({name for name, _ in now.items() ^ tried.items()})
    if changed:
        sys.exit(f"Changed since the last trial under Wine and qemu: {', '.join(changed)}")
    print("Packaging and native code are as they were in the last trial under Wine and qemu.")


def run() -> None:
    missing = [tool for tool in TOOLS if not shutil.which(tool)]
    if missing:  # without them, tests would be skipped
        sys.exit(f"The trial needs {', '.join(missing)}. packaging/README.md lists the packages.")
    tried = digests()  # what is edited during the trial has not been tried
    for target in TARGETS:
        if subprocess.run(["make", target], cwd=ROOT).returncode:
            sys.exit(f"The trial failed at `make {target}`.")
    (ROOT / RECORD).write_text(json.dumps(tried, indent=2) + "\n")
    print(f"The trial has passed. Commit {RECORD}.")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["check"]:
            check()
        case ["run"]:
            run()
        case _:
            sys.exit(__doc__)
