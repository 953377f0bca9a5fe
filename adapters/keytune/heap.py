"""The C heap, which keeps what is freed unless it is told to give it back. Only glibc's needs telling."""

import ctypes
import sys

_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Before any thread starts. glibc gives each a heap of its own, whose top it then never trims."""
    glibc = _glibc()
    if glibc:
        glibc.mallopt(_M_ARENA_MAX, 1)


def return_freed_memory() -> None:
    glibc = _glibc()
    if glibc:
        glibc.malloc_trim(0)


def _glibc() -> ctypes.CDLL | None:
    if sys.platform == "win32":
        return None
    libc = ctypes.CDLL(None)
    return libc if hasattr(libc, "malloc_trim") else None
