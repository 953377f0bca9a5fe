"""The cores and the memory that this process may really use, which in a container are not the machine's."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

if sys.platform == "win32":
    import psutil  # only there, since it refuses Android

_GROUPS = Path("/sys/fs/cgroup")
_OWN_GROUPS = Path("/proc/self/cgroup")


def usable_threads(limit: int | None = None) -> int:
    """ggml's threads wait for each other, so more of them than cores only slows it."""
    quotas = [*_limits("", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min(limit or 8, _allowed_cores(), *(math.ceil(quota / period) for quota, period in quotas))


def usable_memory() -> int:
    limits = [*_limits("", "memory.max"), *_limits("memory", "memory.limit_in_bytes")]
    return min([_installed_memory(), *(size for (size,) in limits)])


def _allowed_cores() -> int:
    if sys.platform == "win32":
        return len(psutil.Process().cpu_affinity())
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _installed_memory() -> int:
    if sys.platform == "win32":
        return psutil.virtual_memory().total
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def _limits(controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in those files, for each control group above the process that sets a limit.

    Version 2 has one tree, whose controller has no name.
    """
    with suppress(OSError):
        for _, controllers, group in (line.split(":", 2) for line in _OWN_GROUPS.read_text().splitlines()):
            for folder in (Path(group), *Path(group).parents) if controller in controllers.split(",") else ():
                with suppress(OSError):
                    place = _GROUPS / controller / folder.relative_to("/")
                    words = [word for file in files for word in (place / file).read_text().split()]
                    if all(map(str.isdecimal, words)):  # none is "max" or -1
                        yield [*map(int, words)]
