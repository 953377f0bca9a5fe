"""Loads ggml, and declares the functions that keytune calls."""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import POINTER, c_bool, c_char_p, c_float, c_int, c_int64, c_size_t, c_uint8, c_void_p
from functools import cache
from types import SimpleNamespace
from typing import Any

from keytune.errors import KeytuneError
from keytune.ggml.providers import bundled_ggml, gpu_ggml_folder, llama_cpp_ggml


class InitParams(ctypes.Structure):
    _fields_ = (("mem_size", c_size_t), ("mem_buffer", c_void_p), ("no_alloc", c_bool))


class TypeTraits(ctypes.Structure):
    _fields_ = (
        ("type_name", c_char_p),
        ("blck_size", c_int64),
        ("blck_size_interleave", c_int64),
        ("type_size", c_size_t),
        ("is_quantized", c_bool),
        ("to_float", ctypes.CFUNCTYPE(None, c_void_p, c_void_p, c_int64)),
        ("from_float_ref", c_void_p),
    )


SetThreads = ctypes.CFUNCTYPE(None, c_void_p, c_int)
_SILENCE = ctypes.CFUNCTYPE(None, c_int, c_void_p, c_void_p)(lambda *_: None)
# A run and a prediction may both be loading, and neither the log nor ggml's list of back ends has a lock.
_LOADING = threading.Lock()

_P = c_void_p
_ROPE = (_P, _P, _P, _P, _P, c_int, c_int, c_int, *[c_float] * 6)

# name: (result, *arguments), as in ggml.h, ggml-alloc.h and ggml-backend.h
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "init": (_P, InitParams),
    "free": (None, _P),
    "log_get": (None, POINTER(_P), POINTER(_P)),
    "log_set": (None, _P, _P),
    "tensor_overhead": (c_size_t,),
    "graph_overhead_custom": (c_size_t, c_size_t, c_bool),
    "new_graph_custom": (_P, _P, c_size_t, c_bool),
    "build_forward_expand": (None, _P, _P),
    "new_tensor": (_P, _P, c_int, c_int, POINTER(c_int64)),
    "nbytes": (c_size_t, _P),
    "set_output": (None, _P),
    "set_param": (None, _P),
    "set_name": (_P, _P, c_char_p),
    "get_name": (c_char_p, _P),
    "get_data": (_P, _P),
    "op_desc": (c_char_p, _P),
    "graph_n_nodes": (c_int, _P),
    "graph_node": (_P, _P, c_int),
    "graph_add_node": (None, _P, _P),
    "graph_clear": (None, _P),
    # number formats
    "get_type_traits": (POINTER(TypeTraits), c_int),
    "quantize_chunk": (c_size_t, c_int, _P, _P, c_int64, c_int64, c_int64, _P),
    # devices and their memory
    "backend_dev_by_name": (_P, c_char_p),
    "backend_dev_count": (c_size_t,),
    "backend_dev_get": (_P, c_size_t),
    "backend_dev_name": (c_char_p, _P),
    "backend_dev_description": (c_char_p, _P),
    "backend_dev_type": (c_int, _P),
    "backend_supports_op": (c_bool, _P, _P),
    "backend_load_all_from_path": (None, c_char_p),
    "backend_init_by_name": (_P, c_char_p, c_char_p),
    "backend_free": (None, _P),
    "backend_get_device": (_P, _P),
    "backend_dev_memory": (None, _P, POINTER(c_size_t), POINTER(c_size_t)),
    "backend_dev_backend_reg": (_P, _P),
    "backend_reg_get_proc_address": (_P, _P, c_char_p),
    "backend_get_default_buffer_type": (_P, _P),
    "backend_alloc_ctx_tensors": (_P, _P, _P),
    "backend_buffer_free": (None, _P),
    "backend_tensor_set": (None, _P, _P, c_size_t, c_size_t),
    "backend_tensor_get": (None, _P, _P, c_size_t, c_size_t),
    "backend_tensor_memset": (None, _P, c_uint8, c_size_t, c_size_t),
    "backend_graph_compute": (c_int, _P, _P),
    "gallocr_new": (_P, _P),
    "gallocr_free": (None, _P),
    "gallocr_reserve": (c_bool, _P, _P),
    "gallocr_get_buffer_size": (c_size_t, _P, c_int),
    "gallocr_alloc_graph": (c_bool, _P, _P),
    # operations
    "reshape_4d": (_P, _P, _P, *[c_int64] * 4),
    "view_2d": (_P, _P, _P, c_int64, c_int64, c_size_t, c_size_t),
    "permute": (_P, _P, _P, *[c_int] * 4),
    "concat": (_P, _P, _P, _P, c_int),
    "cont": (_P, _P, _P),
    "cast": (_P, _P, _P, c_int),
    "cpy": (_P, _P, _P, _P),
    "repeat_back": (_P, _P, _P, _P),
    "get_rows": (_P, _P, _P, _P),
    "get_rows_back": (_P, _P, _P, _P, _P),
    "set_rows": (_P, _P, _P, _P, _P),
    "add": (_P, _P, _P, _P),
    "add_inplace": (_P, _P, _P, _P),
    "sub": (_P, _P, _P, _P),
    "mul": (_P, _P, _P, _P),
    "scale_bias": (_P, _P, _P, c_float, c_float),
    "scale_inplace": (_P, _P, _P, c_float),
    "div": (_P, _P, _P, _P),
    "sqrt": (_P, _P, _P),
    "sum_rows": (_P, _P, _P),
    "step": (_P, _P, _P),
    "sigmoid": (_P, _P, _P),
    "sgn": (_P, _P, _P),
    "sum": (_P, _P, _P),
    "mul_mat": (_P, _P, _P, _P),
    "prec_set_acc": (c_bool, _P, c_int),
    "prec_set_src": (c_bool, _P, c_int, c_int),
    "out_prod": (_P, _P, _P, _P),
    "swiglu_split": (_P, _P, _P, _P),
    "silu_back": (_P, _P, _P, _P),
    "rms_norm": (_P, _P, _P, c_float),
    "rms_norm_back": (_P, _P, _P, _P, c_float),
    "soft_max_ext": (_P, _P, _P, _P, c_float, c_float),
    "soft_max_ext_back": (_P, _P, _P, _P, c_float, c_float),
    "flash_attn_ext": (_P, *[_P] * 5, *[c_float] * 3),
    "rope_ext": _ROPE,
    "rope_ext_back": _ROPE,
    "custom_4d": (_P, _P, c_int, *[c_int64] * 4, _P, c_int, _P, c_int, _P),
    "opt_step_adamw": (_P, *[_P] * 6),
}


@cache
def library() -> SimpleNamespace:
    """ggml's functions, by their C names: those of a llama-cpp-python that has a GPU, or else our own."""
    folder = gpu_ggml_folder()
    if not folder:
        return _declared([bundled_ggml()])
    try:
        lib = _declared(llama_cpp_ggml(folder))
    except OSError as error:
        raise KeytuneError(
            f"Cannot load ggml from llama-cpp-python: {error}. Uninstall that to train on the CPU."
        ) from error
    with silenced(lib):
        # A portable build links no back end, and has each in a file of its own.
        # The folder must be named, or ggml would run any library of the right name in the working directory.
        if not lib.ggml_backend_dev_by_name(b"CPU"):
            lib.ggml_backend_load_all_from_path(str(folder).encode(errors="surrogateescape"))
    return lib


@contextmanager
def silenced(lib: SimpleNamespace) -> Iterator[None]:
    """Whatever is loaded announces itself on stderr. Another user of llama.cpp gets its own log back."""
    log = c_void_p()
    log_data = c_void_p()
    with _LOADING:
        lib.ggml_log_get(log, log_data)
        lib.ggml_log_set(_SILENCE, None)
        try:
            yield
        finally:
            lib.ggml_log_set(log, log_data)


def _declared(handles: list[ctypes.CDLL]) -> SimpleNamespace:
    functions = {}
    for short_name, (result, *arguments) in _SIGNATURES.items():
        name = f"ggml_{short_name}"
        function = next(getattr(handle, name) for handle in handles if hasattr(handle, name))
        function.restype = result
        function.argtypes = arguments
        functions[name] = function
    return SimpleNamespace(**functions)
