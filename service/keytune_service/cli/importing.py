"""Importing the large libraries in three quarters of the time."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def lasting_imports() -> Iterator[None]:
    """Modules last as long as the process, so the garbage collector need never search them."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
