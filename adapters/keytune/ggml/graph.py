"""A ggml graph, written like straight-line array code.

Operations run in the order they are written, so one that works in place is as safe as it reads.
ggml's allocator reuses a result's memory as soon as its last reader has run.
"""

import time
from collections import Counter
from contextlib import ExitStack
from typing import NamedTuple

from keytune.errors import MemoryShortage, TrainingError
from keytune.files.container import TensorType
from keytune.ggml.device import Device, Tensor
from keytune.ggml.library import InitParams, library

_FLOAT_BYTES = 4
_ROW_ALIGNMENT = 16  # bytes. ggml-cuda's products load four floats at a time, and do not check where
_FLOAT32 = 10  # GGML_PREC_F32
_ROPE_HALVES = 2  # GGML_ROPE_TYPE_NEOX
_THIN = 24  # columns, past which copying into a transpose pays


class Rope(NamedTuple):
    base: float
    factors: Tensor | None
    """By which each pair turns slower."""
    halves: bool = False
    """Whether the pairs are from the two halves of a head, and not neighbours."""


class Graph:
    """Up to `capacity` operations on float32 values. Build it once, then `run` it as often as needed."""

    def __init__(self, device: Device, capacity: int) -> None:
        lib = self._lib = library()
        self._device = device
        self._room = capacity
        size = capacity * lib.ggml_tensor_overhead() + lib.ggml_graph_overhead_custom(capacity, False)
        self._context = lib.ggml_init(InitParams(size, None, True))
        self._graph = lib.ggml_new_graph_custom(self._context, capacity, False)
        self._allocator = lib.ggml_gallocr_new(lib.ggml_backend_get_default_buffer_type(device.backend))
        self._allocated = self._closed = False
        self._wholes: dict[Tensor, Tensor] = {}
        device.resources.callback(self.close)

    def close(self) -> None:
        """Give its memory back before the device does."""
        if not self._closed:
            self._closed = True
            self._lib.ggml_gallocr_free(self._allocator)
            self._lib.ggml_free(self._context)

    def run(self) -> None:
        """Compute every operation. The GIL is released meanwhile."""
        if self._closed:
            raise ValueError("the graph is closed")
        if not self._allocated:
            self._allocate()
            self._allocated = True
        status = self._lib.ggml_backend_graph_compute(self._device.backend, self._graph)
        if status:
            raise TrainingError(f"ggml could not compute a step (status {status}).")

    def profile(self) -> Counter[str]:
        """Run each operation alone, and give the seconds by its kind. The graph must have been run."""
        lib = self._lib
        seconds = Counter[str]()
        with ExitStack() as stack:
            context = lib.ggml_init(InitParams(lib.ggml_graph_overhead_custom(1, False), None, True))
            stack.callback(lib.ggml_free, context)
            single = lib.ggml_new_graph_custom(context, 1, False)
            for place in range(lib.ggml_graph_n_nodes(self._graph)):
                lib.ggml_graph_clear(single)
                lib.ggml_graph_add_node(single, node := lib.ggml_graph_node(self._graph, place))
                start = time.perf_counter()
                kind = lib.ggml_op_desc(node)
                lib.ggml_backend_graph_compute(self._device.backend, single)
                name = lib.ggml_get_name(node) if kind == b"CUSTOM" else kind
                seconds[name.decode()] += time.perf_counter() - start  # type: ignore[assignment]
        return seconds

    def output(self, x: Tensor) -> Tensor:
        """Keep a result for reading after the run. Of views, only a `part` can be kept."""
        self._lib.ggml_build_forward_expand(self._graph, x.pointer)
        self._lib.ggml_set_output(self._wholes.get(x, x).pointer)
        return x

    def _allocate(self) -> None:
        lib = self._lib
        allocator = self._allocator
        free = self._device.free_memory()  # before the graph takes its share of a GPU's
        fits = (
            lib.ggml_gallocr_reserve(allocator, self._graph)
            # The system grants memory that it does not have, and kills the process that then uses it.
            and lib.ggml_gallocr_get_buffer_size(allocator, 0) <= free
            and lib.ggml_gallocr_alloc_graph(allocator, self._graph)
        )
        if not fits:
            raise MemoryShortage("There is not enough free memory for a step. Lower the context.")

    def _op(self, name: str, shape: tuple[int, ...], *arguments: object) -> Tensor:
        result = self._offered(name, shape, *arguments)
        if not result:
            raise TrainingError(f"The device lacks ggml's operation {name}.")
        return result

    def _offered(self, name: str, shape: tuple[int, ...], *arguments: object) -> Tensor | None:
        """None if the device cannot do it. Metal lacks most derivatives, which are then composed."""
        result = self._lazy(name, shape, *arguments)
        if not self._device.supports(result):
            return None
        self._lib.ggml_build_forward_expand(self._graph, result.pointer)
        return result

    def _lazy(self, name: str, shape: tuple[int, ...], *arguments: object) -> Tensor:
        """It joins the graph with its first reader. An unread view would hold its memory for ever."""
        self._room -= 1
        if self._room < 0:
            raise ValueError("the graph's capacity is used up")
        values = (argument.pointer if isinstance(argument, Tensor) else argument for argument in arguments)
        return Tensor(getattr(self._lib, f"ggml_{name}")(self._context, *values), shape)

    # Shapes

    def reshape(self, x: Tensor, *shape: int) -> Tensor:
        return self._op("reshape_4d", shape, x, *shape[::-1], *[1] * (4 - len(shape)))

    def columns(self, x: Tensor, columns: range) -> Tensor:
        """x[:, columns]. It is a view, unless that would leave its rows unaligned."""
        rows, width = x.shape
        if len(columns) == width:
            return x
        stride = width * _FLOAT_BYTES
        offset = columns.start * _FLOAT_BYTES
        view = self._op("view_2d", (rows, len(columns)), x, len(columns), rows, stride, offset)
        return self.copy(view) if stride % _ROW_ALIGNMENT or offset % _ROW_ALIGNMENT else view

    def rows(self, x: Tensor, rows: range) -> Tensor:
        """A view of x[rows], for a matrix or a vector."""
        if len(rows) == x.shape[0]:
            return x
        if len(x.shape) == 1:
            return self.reshape(self.part(x, (1, len(rows)), rows.start), len(rows))
        return self.part(x, (len(rows), x.shape[1]), rows.start * x.shape[1])

    def stack(self, upper: Tensor, lower: Tensor) -> Tensor:
        return self._op("concat", (upper.shape[0] + lower.shape[0], upper.shape[1]), upper, lower, 1)

    def part(self, x: Tensor, shape: tuple[int, ...], start: int) -> Tensor:
        """A view of some of x's values as a matrix."""
        rows, columns = shape
        view = self._lazy("view_2d", shape, x, columns, rows, columns * x.value_bytes, start * x.value_bytes)
        self._wholes[view] = self._wholes.get(x, x)
        return view

    def copy(self, x: Tensor) -> Tensor:
        return self._op("cont", x.shape, x)

    def widen(self, x: Tensor) -> Tensor:
        """A copy in float32."""
        return self._op("cast", x.shape, x, TensorType.F32)

    def halve(self, x: Tensor) -> Tensor:
        """A copy in float16."""
        return self._op("cast", x.shape, x, TensorType.F16)

    def assign(self, target: Tensor, x: Tensor) -> None:
        """target = x, rounded to the target's type."""
        self._op("cpy", x.shape, x, target)

    def swap(self, x: Tensor, first: int, second: int) -> Tensor:
        """A copy with two axes exchanged. Axes count from the end: -1 is the last."""
        shape = list(x.shape)
        order = [0, 1, 2, 3]
        shape[first], shape[second] = shape[second], shape[first]
        order[~first], order[~second] = order[~second], order[~first]
        return self.copy(self._op("permute", tuple(shape), x, *order))

    def transpose(self, x: Tensor) -> Tensor:
        return self.swap(x, -1, -2)

    def take(self, table: Tensor, indices: Tensor) -> Tensor:
        """table[indices] as float32, whatever the table's type."""
        return self._op("get_rows", (*indices.shape, table.shape[-1]), table, indices)

    def put(self, table: Tensor, indices: Tensor, rows: Tensor) -> Tensor:
        """table[indices] = rows, in place."""
        return self._op("set_rows", table.shape, table, rows, indices)

    # Arithmetic. The second operand is broadcast.

    def add(self, x: Tensor, y: Tensor) -> Tensor:
        return self._op("add", x.shape, x, y)

    def accumulate(self, total: Tensor, y: Tensor) -> None:
        """total += y"""
        self._op("add_inplace", total.shape, total, y)

    def subtract(self, x: Tensor, y: Tensor) -> Tensor:
        return self._op("sub", x.shape, x, y)

    def multiply(self, x: Tensor, y: Tensor) -> Tensor:
        return self._op("mul", x.shape, x, y)

    def scale(self, x: Tensor, factor: float, plus: float = 0.0) -> Tensor:
        return self._op("scale_bias", x.shape, x, factor, plus)

    def clear(self, x: Tensor) -> None:
        """x = 0, if it is finite."""
        self._op("scale_inplace", x.shape, x, 0.0)

    def row_sums(self, x: Tensor) -> Tensor:
        return self._op("sum_rows", (*x.shape[:-1], 1), x)

    def sign(self, x: Tensor) -> Tensor:
        return self._op("sgn", x.shape, x)

    def step(self, x: Tensor) -> Tensor:
        """1 where x > 0, and else 0."""
        return self._op("step", x.shape, x)

    def dot(self, x: Tensor, y: Tensor) -> Tensor:
        return self._op("sum", (1,), self.multiply(x, y))

    def accumulate_rows(self, total: Tensor, rows: Tensor) -> None:
        """total += the sum of the rows"""
        sums = self._offered("repeat_back", total.shape, rows, total)
        self.accumulate(total, sums or self.reshape(self.row_sums(self.transpose(rows)), *total.shape))

    def accumulate_at(self, table: Tensor, indices: Tensor, rows: Tensor) -> None:
        """table[indices] += rows, also where an index comes twice."""
        self.accumulate(table, self._op("get_rows_back", table.shape, rows, indices, table))

    def product(self, x: Tensor, w: Tensor) -> Tensor:
        """x @ wᵀ, which is ggml's fast product. `w` may be quantised."""
        y = self._op("mul_mat", (*x.shape[:-1], w.shape[-2]), w, x)
        self._lib.ggml_prec_set_acc(y.pointer, _FLOAT32)  # a GPU would add up in float16
        if self._device.exact:
            self._lib.ggml_prec_set_src(y.pointer, _FLOAT32, 1)  # and round x to TF32 or float16
            if not self._device.supports(y):
                raise TrainingError("It multiplies in less than float32, which `exact` rules out.")
        return y

    def thin_product(self, x: Tensor, w: Tensor) -> Tensor:
        """x @ w, for an x with few columns. `product` is slow on rows that short."""
        # ggml-cuda cannot tell that a single column is transposed, and gives cuBLAS a stride that it refuses.
        is_thin = 1 < x.shape[-1] <= _THIN
        thin = is_thin and self._out_prod(self._lazy("permute", x.shape[::-1], x, 1, 0, 2, 3), w)
        return thin or self.product(x, self.transpose(w))

    def outer(self, x: Tensor, y: Tensor) -> Tensor:
        """xᵀ @ y, for an x with few columns. It is slow, but copying y into its transpose is slower."""
        thin = x.shape[-1] <= _THIN and self._out_prod(x, y)
        return thin or self.product(self.transpose(x), self.transpose(y))

    def _out_prod(self, x: Tensor, y: Tensor) -> Tensor | None:
        return self._offered("out_prod", (x.shape[-1], y.shape[-1]), y, x)

    # The network's functions, each with its derivative

    def swiglu(self, gate: Tensor, x: Tensor) -> Tensor:
        """silu(gate) * x"""
        return self._op("swiglu_split", x.shape, gate, x)

    def sigmoid(self, x: Tensor) -> Tensor:
        return self._op("sigmoid", x.shape, x)

    def silu_back(self, dy: Tensor, x: Tensor) -> Tensor:
        return self._op("silu_back", x.shape, dy, x)

    def rms_norm(self, x: Tensor, epsilon: float) -> Tensor:
        return self._op("rms_norm", x.shape, x, epsilon)

    def rms_norm_back(self, dy: Tensor, x: Tensor, epsilon: float) -> Tensor:
        dx = self._offered("rms_norm_back", x.shape, dy, x, epsilon)
        if dx:  # ggml.h names these the other way
            return dx
        y = self.rms_norm(x, epsilon)
        mean = 1 / x.shape[-1]
        squares = self.scale(self.row_sums(self.multiply(x, x)), mean, epsilon)
        along = self.multiply(y, self.scale(self.row_sums(self.multiply(dy, y)), mean))
        return self._op("div", x.shape, self.subtract(dy, along), self._op("sqrt", squares.shape, squares))

    def softmax(self, x: Tensor, mask: Tensor | None = None, scale: float = 1.0) -> Tensor:
        """softmax(scale * x + mask) over the last axis."""
        return self._op("soft_max_ext", x.shape, x, mask, scale, 0.0)

    def softmax_back(self, dy: Tensor, y: Tensor, scale: float) -> Tensor:
        dx = self._offered("soft_max_ext_back", y.shape, dy, y, scale, 0.0)
        if dx:
            return dx
        return self.scale(self.multiply(self.subtract(dy, self.row_sums(self.multiply(dy, y))), y), scale)

    def flash_attention(self, q: Tensor, k: Tensor, v: Tensor, mask: Tensor) -> Tensor:
        """From [rows, heads, context, size] to [rows, context, heads, size]. The mask is in float16."""
        rows, heads, context, size = q.shape
        return self._op("flash_attn_ext", (rows, context, heads, size), q, k, v, mask, size**-0.5, 0.0, 0.0)

    def rope(self, x: Tensor, positions: Tensor, rope: Rope) -> Tensor:
        """Rotate the pairs of x [tokens, heads, size] by each token's position."""
        return self._op("rope_ext", x.shape, x, positions, *_rope_options(x, rope))

    def rope_back(self, dy: Tensor, positions: Tensor, rope: Rope) -> Tensor:
        return self._op("rope_ext_back", dy.shape, dy, positions, *_rope_options(dy, rope))

    def adamw(self, value: Tensor, gradient: Tensor, mean: Tensor, variance: Tensor, args: Tensor) -> None:
        """One AdamW update of value, mean and variance, in place.

        `args` holds the rate, β1, β2, ε, the weight decay, 1 / (1 - β1ᵗ) and 1 / (1 - β2ᵗ).
        """
        self._lib.ggml_set_param(value.pointer)
        self._op("opt_step_adamw", value.shape, value, gradient, mean, variance, args)


def _rope_options(x: Tensor, rope: Rope) -> tuple[Tensor | float | None, ...]:
    """Whole heads, and no scaling but the factors."""
    mode = _ROPE_HALVES if rope.halves else 0
    return rope.factors, x.shape[-1], mode, 0, rope.base, 1.0, 0.0, 1.0, 0.0, 0.0
