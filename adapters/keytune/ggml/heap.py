"""The C heap, which keeps what is freed unless it is told to give it back."""

import ctypes


def return_freed_memory() -> None:
    """Only glibc needs it, and only glibc has it."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
