"""What a GPU needs of the stock graphs, checked without one.

ggml-cuda says that it supports a product whatever its rows' alignment, and then aborts or misreads them.
The rules here are from its quantize.cu, mmvf.cu, mmf.cuh and out-prod.cu, with cuBLAS's least row stride.
"""

import ctypes
from contextlib import contextmanager
from ctypes import POINTER, c_int, c_int32, c_int64, c_size_t, c_void_p
from itertools import takewhile

import pytest
from gguf import GGML_QUANT_SIZES

import keytune
from engine_driver import BOS, CONTEXT, ROWS, busy_adapter, moved_weights, torch_gradients
from factory import quantised, random_llama
from keytune.data.batch import Batch
from keytune.engine import targets
from keytune.engine.learner import Learner, StepConfig
from keytune.engine.network import Network
from keytune.engine.passes import GradientPass
from keytune.engine.tiled import Rounding
from keytune.files.container import TensorType
from keytune.ggml.device import Device
from keytune.ggml.graph import Graph
from keytune.ggml.library import library
from keytune.model import open_model
from references import cosine

FLAT = {"SILU_BACK", "SOFT_MAX", "SOFT_MAX_BACK", "RMS_NORM_BACK", "REPEAT_BACK", "GET_ROWS_BACK"}
FLAT |= {"SUM", "OPT_STEP_ADAMW"}
"""Their kernels ignore the strides."""


class Node(ctypes.Structure):
    """The start of ggml.h's ggml_tensor."""

    @property
    def is_contiguous(self):
        block, size = GGML_QUANT_SIZES[self.type]
        stride = size
        for length, own in zip([self.ne[0] // block, *self.ne[1:]], self.nb, strict=True):
            if length > 1 and own != stride:
                return False
            stride *= length
        return True

    def has_rows_aligned_to(self, size):
        return not any(place % size for place in (self.view_offs, *self.nb[1:]))


Node._fields_ = (
    *(("type", c_int), ("buffer", c_void_p), ("ne", c_int64 * 4), ("nb", c_size_t * 4), ("op", c_int)),
    *(("op_params", c_int32 * 16), ("flags", c_int32), ("src", POINTER(Node) * 10)),
    *(("view_src", c_void_p), ("view_offs", c_size_t)),
)


def operations_of(graph):
    """Each one's name and inputs."""
    lib = library()
    for place in range(lib.ggml_graph_n_nodes(graph._graph)):
        pointer = lib.ggml_graph_node(graph._graph, place)
        inputs = [each.contents for each in takewhile(bool, Node.from_address(pointer).src)]
        yield lib.ggml_op_desc(pointer).decode(), inputs


def suits_cuda(name, inputs):
    if name == "MUL_MAT":
        w, x = inputs
        if GGML_QUANT_SIZES[w.type][0] > 1:
            return x.has_rows_aligned_to(16)  # its quantiser loads a float4
        return w.ne[0] % 2 == 1 or x.has_rows_aligned_to(8)  # a float2, unless cuBLAS takes over
    if name == "OUT_PROD":
        y = inputs[1]
        along, across = (1, 0) if y.nb[0] > y.nb[1] else (0, 1)
        return y.nb[along] == 4 and y.nb[across] >= 4 * y.ne[along]
    return name not in FLAT or all(each.is_contiguous for each in inputs)


@contextmanager
def as_on_a_gpu(path, adapter):
    with open_model(path) as model, Device(1, stock=True) as device:
        device.name = "CUDA0"  # which decides how the transposed weights are stored
        yield Network(device, model.file, model.shape, adapter, Rounding.QUANTISED)


def assert_suits_cuda(path, adapter, **options):
    with as_on_a_gpu(path, adapter) as network:
        learner = Learner(network, StepConfig(rows=3, context=51, anchored=True, **options))
        operations = [each for graph in learner.graphs for each in operations_of(graph)]
        assert {name for name, _ in operations} >= {"MUL_MAT", "SILU_BACK", "SOFT_MAX_BACK"}
        assert [(name, inputs[-1].ne[:]) for name, inputs in operations if not suits_cuda(name, inputs)] == []


def odd_model(folder, spare_tokens):
    """The outputs of its head, attn_k and attn_v fill no whole blocks."""
    shape = {"heads": 16, "kv_heads": 1, "head_size": 34, "layers": 1, "spare_tokens": spare_tokens}
    return quantised(random_llama(folder / "base.gguf", **shape), "Q8_0")


@pytest.mark.parametrize("spare_tokens", [0, 1, 2, 3, 4])
def test_a_quantised_head_of_any_size_suits_cuda(tmp_path, monkeypatch, spare_tokens):
    monkeypatch.setattr(targets, "_LARGE_VOCABULARY", 4098)  # past which the places go through it in slices
    path = odd_model(tmp_path, spare_tokens)
    assert_suits_cuda(path, busy_adapter(path))


@pytest.mark.parametrize("optimiser", ["adamw", "muon"])
@pytest.mark.parametrize("rank", [1, 3, 25, None])
def test_odd_ranks_and_widths_suit_cuda(models, rank, optimiser):
    path = models("odd")
    adapter = busy_adapter(path, rank=rank) if rank else moved_weights(path)
    assert_suits_cuda(path, adapter, optimiser=optimiser, half_state=True, recompute=True)


@pytest.mark.parametrize(("spare_tokens", "rank"), [(1, 4), (34, 1)])
def test_the_gradients_of_odd_sizes_are_autograds(tmp_path, spare_tokens, rank):
    path = odd_model(tmp_path, spare_tokens)
    adapter = busy_adapter(path, rank=rank)
    with as_on_a_gpu(path, adapter) as network:
        GradientPass(network, len(ROWS), CONTEXT).run(Batch.of(ROWS, CONTEXT, BOS))
        gradients = [parameter.gradient.read() for parameter in network.parameters]
    assert min(map(cosine, gradients, torch_gradients(path, adapter, ROWS)[1])) > 0.99


def test_a_graph_may_take_most_of_a_cards_memory_and_no_more(monkeypatch):
    def run_on_a_card_of(mebibytes):
        with Device(1) as device:
            g = Graph(device, 4)
            g.output(g.widen(device.zeros((3 << 18,), TensorType.F16)))  # 3 MiB

            def free():
                return (mebibytes << 20) - library().ggml_gallocr_get_buffer_size(g._allocator, 0)

            monkeypatch.setattr(device, "free_memory", free)
            g.run()

    run_on_a_card_of(4)
    with pytest.raises(keytune.MemoryShortage):
        run_on_a_card_of(2)
