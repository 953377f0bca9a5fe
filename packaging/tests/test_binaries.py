"""What the compiled libraries ask of the system that they land on."""

import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

OBJDUMP = "x86_64-w64-mingw32-objdump"
ALIGNED_ON_THE_STACK = re.compile(r"vmov(?:aps|apd|dqa\d*) (?=.*%[yz]mm).*\(%r[sb]p")


def test_auditwheel_confirms_the_wheels_tag(package):
    if "manylinux" not in package:
        pytest.skip("is for Linux's wheels")
    shown = subprocess.check_output([sys.executable, "-m", "auditwheel", "show", "--json", package])
    assert json.loads(shown)["overall_tag"] in Path(package).name


def test_windows_libraries_need_no_aligned_stack_and_no_compilers_runtime(package):
    """A misaligned spill crashes only in some calls, so running them would not show it."""
    if not package.endswith(".zip") or sys.platform != "linux":
        pytest.skip("is for Windows' archive, with MinGW's tools")
    with zipfile.ZipFile(package) as archive:
        libraries = [
            archive.extract(name) for name in archive.namelist() if re.search(r"/keytune-.*dll$", name)
        ]
    assert len(libraries) == 9
    for library in libraries:
        listing = subprocess.check_output([OBJDUMP, "-dp", "--no-show-raw-insn", library], text=True)
        assert not ALIGNED_ON_THE_STACK.findall(listing), library
        assert set(re.findall(r"DLL Name: (\S+)", listing)) <= {"KERNEL32.dll", "ADVAPI32.dll", "msvcrt.dll"}
