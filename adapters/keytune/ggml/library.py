"""Loads the ggml and the llama.cpp inside llama-cpp-python, and declares the functions that keytune calls."""

import ctypes
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import POINTER, c_bool, c_char_p, c_float, c_int, c_int64, c_size_t, c_uint8, c_void_p
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from keytune.errors import KeytuneError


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


class ModelParams(ctypes.Structure):
    _fields_ = (
        ("devices", c_void_p),
        ("tensor_buft_overrides", c_void_p),
        *((name, c_int) for name in ("n_gpu_layers", "split_mode", "load_mode", "lazy_mode", "main_gpu")),
        *((name, c_void_p) for name in ("tensor_split", "progress", "progress_data", "kv_overrides")),
        ("vocab_only", c_bool),
        ("other_switches", c_bool * 5),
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
    "sgn": (_P, _P, _P),
    "sum": (_P, _P, _P),
    "mul_mat": (_P, _P, _P, _P),
    "prec_set_acc": (c_bool, _P, c_int),
    "out_prod": (_P, _P, _P, _P),
    "swiglu_split": (_P, _P, _P, _P),
    "silu_back": (_P, _P, _P, _P),
    "rms_norm": (_P, _P, _P, c_float),
    "rms_norm_back": (_P, _P, _P, _P, c_float),
    "soft_max_ext": (_P, _P, _P, _P, c_float, c_float),
    "soft_max_ext_back": (_P, _P, _P, _P, c_float, c_float),
    "rope_ext": _ROPE,
    "rope_ext_back": _ROPE,
    "custom_4d": (_P, _P, c_int, *[c_int64] * 4, _P, c_int, _P, c_int, _P),
    "opt_step_adamw": (_P, *[_P] * 6),
}
# and as in llama.h
_LLAMA_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "log_get": (None, POINTER(_P), POINTER(_P)),
    "log_set": (None, _P, _P),
    "model_default_params": (ModelParams,),
    "model_load_from_file": (_P, c_char_p, ModelParams),
    "model_free": (None, _P),
    "model_get_vocab": (_P, _P),
    "tokenize": (c_int, _P, c_char_p, c_int, _P, c_int, c_bool, c_bool),
    "token_to_piece": (c_int, _P, c_int, _P, c_int, c_int, c_bool),
}


@cache
def library() -> ctypes.CDLL:
    """libllama, whose handle finds the symbols of the one ggml that it links.

    The package holds each library under three names, and opening ggml by another than the linked
    one would load a second copy. Its Python module is not imported: we use none of it, and it
    refuses to load on Android.
    """
    spec = find_spec("llama_cpp")
    if spec is None or spec.origin is None:
        raise KeytuneError("llama-cpp-python is not installed. Install keytune again with pip.")
    folder = Path(spec.origin).parent / "lib"
    name = "libllama.dylib" if sys.platform == "darwin" else "libllama.so"
    # OpenMP's threads wait for each other thousands of times a step. By default they spin for
    # milliseconds, which makes a step many times slower once another program takes one of the cores.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "300")
    try:
        handle = ctypes.CDLL(str(folder / name))
        for prefix, signatures in ("ggml", _SIGNATURES), ("llama", _LLAMA_SIGNATURES):
            for short_name, (result, *arguments) in signatures.items():
                function = getattr(handle, f"{prefix}_{short_name}")
                function.restype = result
                function.argtypes = arguments
    except (OSError, AttributeError) as error:
        raise KeytuneError(f"Cannot load ggml from llama-cpp-python: {error}") from error
    with silenced(handle):
        # A portable build links no back end. It has one for each family of CPUs, and ggml picks the best.
        # The folder must be named, or ggml would run any library of the right name in the working directory.
        if not handle.ggml_backend_dev_by_name(b"CPU"):
            handle.ggml_backend_load_all_from_path(os.fsencode(folder))
    return handle


@contextmanager
def silenced(handle: ctypes.CDLL) -> Iterator[None]:
    """Whatever is loaded announces itself on stderr. Another user of llama.cpp gets its own log back."""
    log = c_void_p()
    log_data = c_void_p()
    with _LOADING:
        handle.llama_log_get(log, log_data)
        handle.llama_log_set(_SILENCE, None)
        try:
            yield
        finally:
            handle.llama_log_set(log, log_data)
