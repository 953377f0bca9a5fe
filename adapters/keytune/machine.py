"""The cores and the memory that this process may really use, which in a container are not the machine's."""

import math
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

if sys.platform == "win32" or sys.platform == "darwin":
    import psutil  # only there, since it refuses Android

_USUAL_THREADS = 8
_GROUPS = Path("/sys/fs/cgroup")
_OWN_GROUPS = Path("/proc/self/cgroup")
_MEMINFO = Path("/proc/meminfo")
_SYSCTL = Path("/usr/sbin/sysctl")


class _MemoryFiles(NamedTuple):
    """What a version of control groups calls its files."""

    controller: str
    limit: str
    usage: str
    reclaimable: tuple[str, ...]
    """In memory.stat. Its `file` and `cache` would count shared memory, which cannot be dropped."""


_MEMORY_FILES = (
    _MemoryFiles("", "memory.max", "memory.current", ("active_file", "inactive_file", "slab_reclaimable")),
    _MemoryFiles(
        "memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
)


def usable_threads(limit: int | None = None) -> int:
    """ggml's threads wait for each other, so more of them than cores only slows it."""
    quotas = [*_limits("", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    limit = limit or min(_USUAL_THREADS, _performance_cores() or _USUAL_THREADS)
    return min(limit, _allowed_cores(), *(math.ceil(quota / period) for quota, period in quotas))


def usable_memory() -> int:
    """The bytes that it could have if nothing else ran."""
    limits = (size for files in _MEMORY_FILES for (size,) in _limits(files.controller, files.limit))
    return min([_installed_memory(), *limits])


def available_memory() -> int:
    """The bytes that it can take now, on top of what it holds, without swapping or being killed."""
    return max(0, min([_available_on_machine(), *_available_in_groups()]))


def _allowed_cores() -> int:
    if sys.platform == "win32":
        return len(psutil.Process().cpu_affinity())
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _performance_cores() -> int:
    """A Mac's, whose efficiency cores would keep the others waiting. 0 elsewhere, and before macOS 12."""
    if sys.platform == "darwin":
        answer = subprocess.run([_SYSCTL, "-n", "hw.perflevel0.logicalcpu"], capture_output=True, check=False)
        return int(answer.stdout or 0)
    return 0


def _installed_memory() -> int:
    if sys.platform == "win32":
        return psutil.virtual_memory().total
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def _available_on_machine() -> int:
    if sys.platform == "win32" or sys.platform == "darwin":
        return psutil.virtual_memory().available
    kibibytes = _statistics(_MEMINFO).get("MemAvailable:")
    return _installed_memory() if kibibytes is None else kibibytes << 10  # a sandbox may hide it


def _available_in_groups() -> Iterator[int]:
    """A group's usage includes the files that it has cached, which make way for a program."""
    for files in _MEMORY_FILES:
        for folder in _group_folders(files.controller):
            numbers = _numbers(folder, files.limit, files.usage)
            if numbers:
                limit, usage = numbers
                statistics = _statistics(folder / "memory.stat")
                yield limit - usage + sum(statistics.get(name, 0) for name in files.reclaimable)


def _limits(controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in those files, for each control group above the process that sets a limit."""
    return filter(None, (_numbers(folder, *files) for folder in _group_folders(controller)))


def _group_folders(controller: str) -> Iterator[Path]:
    """Of the process's control group and those above it. Version 2 has one controller, with no name."""
    with suppress(OSError):
        for _, controllers, group in (line.split(":", 2) for line in _OWN_GROUPS.read_text().splitlines()):
            if controller in controllers.split(","):
                for folder in (Path(group), *Path(group).parents):
                    yield _GROUPS / controller / folder.relative_to("/")


def _numbers(folder: Path, *files: str) -> list[int]:
    """Empty if a file is missing, or says "max" or -1."""
    with suppress(OSError):
        words = [word for file in files for word in (folder / file).read_text().split()]
        if all(map(str.isdecimal, words)):
            return [*map(int, words)]
    return []


def _statistics(path: Path) -> dict[str, int]:
    """Of a file with a name and a number on each line."""
    with suppress(OSError, ValueError):
        return {name: int(number) for name, number, *_ in map(str.split, path.read_text().splitlines())}
    return {}
