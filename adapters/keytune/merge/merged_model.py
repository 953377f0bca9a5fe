"""Writes base + scale * adapter, in the base's own tensor types, GGUF version and keys."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import BinaryIO

import numpy as np

from keytune.engine.adapter import Adapter
from keytune.engine.weights import read_floats
from keytune.errors import TrainingError
from keytune.files.container import TensorInfo
from keytune.files.keyboard import Lineage
from keytune.files.llama import EMBEDDING, HEAD
from keytune.files.writer import write_gguf
from keytune.ggml.formats import dequantise, quantise
from keytune.model import Model

_SLACK = 1 << 16  # for the longer history, and padding
_DISK_BYTES_A_SECOND = 200e6


def merged_size(model: Model, adapts_head: bool) -> int:
    """At least as many bytes as the merged file will take."""
    untied = model.file.tensors[EMBEDDING].nbytes if adapts_head and model.shape.tied else 0
    return model.file.size + untied + _SLACK


def write_merged(
    out: BinaryIO,
    model: Model,
    adapter: Adapter,
    scale: float,
    lineage: Lineage,
    *,
    threads: int,
    check_cancel: Callable[[], None],
) -> None:
    """Tensors without an adapter are copied byte for byte.

    The embeddings must not change, since the keyboard mixes their rows to feed taps. A tied head
    with an adapter therefore becomes a tensor of its own.
    """
    file = model.file
    tensors = list(file.tensors.values())
    if model.shape.tied and HEAD in adapter.factors:
        tensors.append(replace(file.tensors[EMBEDDING], name=HEAD))

    def merged_rows(info: TensorInfo, rows: range) -> bytes:
        check_cancel()
        return _merged_rows(model, adapter, scale, info, rows)

    def data_of(info: TensorInfo) -> Iterator[bytes]:
        chunks = file.chunks(model.shape.stored_name(info.name))
        if info.name in adapter.factors:
            return pool.map(partial(merged_rows, info), chunks)
        return map(partial(file.read, info.name), chunks)

    metadata = file.metadata | lineage.metadata()
    with ThreadPoolExecutor(threads) as pool:
        write_gguf(out, metadata, tensors, data_of, version=file.version, alignment=file.alignment)


def merge_seconds(model: Model, adapter: Adapter, threads: int) -> float:
    """About how long `write_merged` takes here, from one chunk of each type and rank of tensor."""
    rates: dict[object, float] = {}
    seconds = model.file.size / _DISK_BYTES_A_SECOND
    for name, (a, _) in adapter.factors.items():
        stored = model.shape.stored_name(name)
        info, chunks = replace(model.file.tensors[stored], name=name), list(model.file.chunks(stored))
        if (kind := (info.type, len(a))) not in rates:
            start = time.perf_counter()
            _merged_rows(model, adapter, 1, info, chunks[0])
            rates[kind] = (time.perf_counter() - start) / (len(chunks[0]) * info.shape[-1])
        seconds += rates[kind] * info.rows * info.shape[-1] / min(threads, len(chunks))
    return seconds


def _merged_rows(model: Model, adapter: Adapter, scale: float, info: TensorInfo, rows: range) -> bytes:
    a, b = adapter.factors[info.name]
    values = read_floats(model.file, model.shape.stored_name(info.name), rows)
    # einsum keeps off BLAS, whose own threads would fight with the pool's.
    values += np.einsum("ro,ri->oi", b[:, rows.start : rows.stop] * (scale * adapter.gain), a)
    if np.isfinite(values).all():
        data = quantise(values, info.type)
        if np.isfinite(dequantise(data, info.type, info.shape[-1])).all():
            return data
    raise TrainingError(f"The merged {info.name} overflows {info.type.name}. Lower the learning rate.")
