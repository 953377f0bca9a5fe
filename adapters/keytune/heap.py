"""Telling glibc's heap to give back what is freed, and where large pages pay. Elsewhere it does nothing."""

import ctypes
import sys
from functools import cache

_M_ARENA_MAX = -8
_MADV_HUGEPAGE = 14
_LARGE_PAGE = 2 << 20


def share_one_heap() -> None:
    """Before any thread starts. glibc gives each a heap of its own, whose top it then never trims."""
    glibc = _glibc()
    if glibc:
        glibc.mallopt(_M_ARENA_MAX, 1)


def return_freed_memory() -> None:
    glibc = _glibc()
    if glibc:
        glibc.malloc_trim(0)


def use_large_pages(start: int, stop: int) -> None:
    """For the whole ones between two addresses, before they are first written. It is only a wish."""
    start += -start % _LARGE_PAGE
    stop -= stop % _LARGE_PAGE
    glibc = _glibc()
    if glibc and start < stop:
        glibc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(stop - start), _MADV_HUGEPAGE)


@cache
def _glibc() -> ctypes.CDLL | None:
    if sys.platform == "win32":
        return None
    libc = ctypes.CDLL(None)
    return libc if hasattr(libc, "malloc_trim") else None
