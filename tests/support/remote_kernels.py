"""Kernels in another process, such as an emulated one. ggml stays here, and the arrays travel."""

import ctypes
import math
import struct

from keytune.ggml.device import Tensor
from keytune.ggml.fused import FusedGraph
from keytune.ggml.library import library

_Operation = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_int, ctypes.c_void_p)


class RemoteKernels:
    def __init__(self, process, monkeypatch):
        self._process, self._operations, self._calls = process, {}, {}
        allocate = FusedGraph._allocate

        def allocate_and_note(graph):
            allocate(graph)
            for fields, arguments in graph._calls:
                self._calls[ctypes.addressof(fields)] = fields.raw, list(_arrays(fields.raw, arguments))

        monkeypatch.setattr(FusedGraph, "_allocate", allocate_and_note)

    def constant(self, name):
        self._send(struct.pack("32sq", name.encode(), 0))
        return struct.unpack("q", self._process.stdout.read(8))[0]

    def address(self, name):
        operation = _Operation(lambda _, thread, threads, fields: thread or self._run(name, threads, fields))
        return ctypes.cast(self._operations.setdefault(name, operation), ctypes.c_void_p).value

    def _run(self, name, threads, address):
        fields, arrays = self._calls[address]
        before = [ctypes.string_at(pointer, size) for _, pointer, size in arrays]
        parts = (
            struct.pack("qq", at, size) + data for (at, _, size), data in zip(arrays, before, strict=True)
        )
        self._send(
            struct.pack("32s3q", name.encode(), threads, len(fields), len(arrays)) + fields + b"".join(parts)
        )
        for (_, pointer, size), old in zip(arrays, before, strict=True):
            new = self._process.stdout.read(size)
            assert len(new) == size, f"{name} crashed"
            if new != old:
                ctypes.memmove(pointer, new, size)

    def _send(self, data):
        self._process.stdin.write(data)
        self._process.stdin.flush()


def _arrays(fields, arguments):
    """Each one's place in the fields, its address and its size."""
    at = 0
    for argument in arguments:
        if isinstance(argument, int | float):
            at += 8
            continue
        pointer, *sides = struct.unpack_from("3q", fields, at)
        if pointer:
            is_tensor = isinstance(argument, Tensor)
            yield at, pointer, library().ggml_nbytes(argument.pointer) if is_tensor else 4 * math.prod(sides)
        at += 24
