"""Writes base + scale * adapter, in the base's own GGUF version and keys."""

import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import BinaryIO

import numpy as np

from keytune.engine.adapter import Adapter, blend
from keytune.engine.weights import read_floats
from keytune.errors import TrainingError
from keytune.export.rounding import quantise_changed
from keytune.files.architecture import EMBEDDING, HEAD
from keytune.files.container import TensorInfo, Value
from keytune.files.output_types import tensor_types, type_metadata
from keytune.files.writer import write_gguf
from keytune.ggml.formats import dequantise, quantise
from keytune.model import Model

_SLACK = 1 << 16  # for the longer history, the run's record, and padding
_DISK_BYTES_A_SECOND = 200e6


def written_tensors(model: Model, adapts_head: bool, output_type: str | None) -> list[TensorInfo]:
    """The keyboard mixes the embeddings' rows to feed taps, so a tied head that changes is untied."""
    shape = model.shape
    tensors = list(model.file.tensors.values())
    if shape.tied and adapts_head:
        tensors.append(replace(model.file.tensors[EMBEDDING], name=HEAD))
        shape = replace(shape, tied=False)
    if output_type is None:
        return tensors
    types = tensor_types(shape, output_type)
    return [replace(info, type=types.get(info.name, info.type)) for info in tensors]


def merged_size(model: Model, adapts_head: bool, output_type: str | None = None) -> int:
    """At least as many bytes as the merged file will take."""
    tensors = written_tensors(model, adapts_head, output_type)
    growth = sum(info.nbytes for info in tensors) - sum(info.nbytes for info in model.file.tensors.values())
    return model.file.size + growth + len(tensors) * model.file.alignment + _SLACK


def write_merged(
    out: BinaryIO,
    model: Model,
    adapter: Adapter,
    scale: float,
    metadata: Mapping[str, Value],
    output_type: str | None,
    threads: int,
    check_cancel: Callable[[], None],
) -> dict[str, int]:
    """It gives each key's place in the file. What keeps its values and its type is copied byte for byte."""
    file = model.file
    tensors = written_tensors(model, adapter.changes(HEAD), output_type)

    def merged_rows(info: TensorInfo, rows: range) -> bytes:
        check_cancel()
        return _merged_rows(model, adapter, scale, info, rows)

    def data_of(info: TensorInfo) -> Iterator[bytes]:
        chunks = file.chunks(model.shape.stored_name(info.name))
        if _is_new(model, adapter, info):
            return pool.map(partial(merged_rows, info), chunks)
        return map(partial(file.read, info.name), chunks)

    keys = {**file.metadata, **type_metadata(output_type), **metadata}
    with ThreadPoolExecutor(threads) as pool:
        return write_gguf(out, keys, tensors, data_of, version=file.version, alignment=file.alignment)


def merge_seconds(model: Model, adapter: Adapter, output_type: str | None, threads: int) -> float:
    """About how long `write_merged` takes here, from one chunk of each type and rank of tensor.

    A fresh adapter leaves each block its scales. A trained one may need new ones, so they are timed too.
    """
    rates: dict[object, float] = {}
    tensors = written_tensors(model, adapter.changes(HEAD), output_type)
    seconds = sum(info.nbytes for info in tensors) / _DISK_BYTES_A_SECOND
    for info in (info for info in tensors if _is_new(model, adapter, info)):
        source = model.file.tensors[model.shape.stored_name(info.name)]
        chunks = list(model.file.chunks(source.name))
        factors = adapter.factors.get(info.name)
        kind = source.type, info.type, adapter.changes(info.name), factors and len(factors.a)
        if kind not in rates:
            start = time.perf_counter()
            _merged_rows(model, adapter, 1, info, chunks[0])
            if adapter.changes(info.name):
                quantise(read_floats(model.file, source.name, chunks[0]), info.type)
            rates[kind] = (time.perf_counter() - start) / (len(chunks[0]) * info.shape[-1])
        seconds += rates[kind] * info.rows * info.shape[-1] / min(threads, len(chunks))
    return seconds


def _is_new(model: Model, adapter: Adapter, info: TensorInfo) -> bool:
    return adapter.changes(info.name) or info != model.file.tensors[info.name]


def _merged_rows(model: Model, adapter: Adapter, scale: float, info: TensorInfo, rows: range) -> bytes:
    source = model.file.tensors[model.shape.stored_name(info.name)]
    values = base = read_floats(model.file, source.name, rows)
    some = slice(rows.start, rows.stop)
    if info.name in adapter.whole:
        values = blend(values, np.atleast_2d(adapter.whole[info.name])[some], scale)
    factors = adapter.factors.get(info.name)
    if factors:
        # einsum keeps off BLAS, whose own threads would fight with the pool's.
        values = values + np.einsum("ro,ri->oi", factors.b[:, some] * (scale * adapter.gain), factors.a)
    if np.isfinite(values).all():
        if adapter.changes(info.name):
            stored = model.file.read(source.name, rows) if source.type == info.type else None
            data = quantise_changed(values, base, stored, info.type)
        else:
            data = quantise(values, info.type)
        if np.isfinite(dequantise(data, info.type, info.shape[-1])).all():
            return data
    raise TrainingError(f"The merged {info.name} overflows {info.type.name}. Lower the learning rate.")
