"""The C heap, which keeps what is freed unless it is told to give it back."""

import ctypes

_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Before any thread starts. glibc gives each a heap of its own, whose top it then never trims."""
    libc = ctypes.CDLL(None)
    if hasattr(libc, "malloc_trim"):
        libc.mallopt(_M_ARENA_MAX, 1)


def return_freed_memory() -> None:
    """Only glibc needs it, and only glibc has it."""
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
    if trim:
        trim(0)
