"""Chooses and loads the build of keytune's own operations that suits this CPU."""

import ctypes
import os
import platform
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from keytune.errors import InputError
from keytune.ggml.builds import names_for, path_of

PORTABLE = "portable"


@dataclass(frozen=True)
class Kernels:
    name: str
    library: ctypes.CDLL

    def address(self, operation: str) -> int | None:
        return ctypes.cast(getattr(self.library, operation), ctypes.c_void_p).value

    def constant(self, name: str) -> int:
        return ctypes.c_int64.in_dll(self.library, name).value


@cache
def usable_kernels() -> dict[str, Kernels]:
    """Those that were compiled and that this CPU can run, best first."""
    usable = {}
    for name in names_for(platform.machine()):
        with suppress(OSError):
            library = ctypes.CDLL(str(path_of(name)))
            if library.runs_here():
                usable[name] = Kernels(name, library)
    return usable


def chosen_kernels() -> Kernels | None:
    """None where ggml's own operations must do."""
    choices: dict[str, Kernels | None] = {**usable_kernels(), PORTABLE: None}
    name = os.environ.get("KEYTUNE_KERNELS") or next(iter(choices))
    if name not in choices:
        raise InputError(f"KEYTUNE_KERNELS: this machine has {', '.join(choices)}, and not {name!r}.")
    return choices[name]


def kernels_name() -> str:
    kernels = chosen_kernels()
    return kernels.name if kernels else PORTABLE
