"""The same functions as `StockGraph`'s, each as one operation of keytune's own, on the CPU.

A call's outputs and arguments are the fields, in order, of the struct of the same name in `ops`.
"""

import ctypes
import math
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, chain, repeat
from typing import NamedTuple

from keytune.ggml.device import Count, Device, Tensor
from keytune.ggml.kernels import Kernels
from keytune.ggml.stock import Gating, Goal, KVCache, LoraPair, Mapped, Places, StockGraph, TokenSum
from keytune.heap import use_large_pages

MAX_INT8_RANK = 256
_ALIGNMENT = 16  # floats
_QUEUE = 32  # floats of room for a thread's `queue`, so that no two share a cache line
_TILE = 16  # queries, as in attention.c
_ALL_THREADS = -1
_F32 = 0
_MATRIX = struct.Struct("Pqq")


class Tiles(NamedTuple):
    """A weight [outputs, inputs] in the form that linear.c reads."""

    values: Tensor
    factors: Tensor
    block_scales: Tensor
    output_scales: Tensor | None
    """Only the backward pass needs them."""
    bits: int
    outputs: int
    inputs: int


class _Scratch(NamedTuple):
    floats: int
    """For each thread."""


class _Output(NamedTuple):
    node: Tensor
    shape: tuple[int, ...]
    start: int


_Argument = Tensor | _Output | _Scratch | int | float | None


class FusedGraph(StockGraph):
    def __init__(self, device: Device, capacity: int, kernels: Kernels) -> None:
        super().__init__(device, capacity)
        self._kernels = kernels
        self._turns = dict[Places, Tensor]()
        self._sights = dict[Places, Tensor]()
        self._calls: list[tuple[ctypes.Array[ctypes.c_char], list[_Argument]]] = []
        self._live: Tensor | None = None
        self._flash_masks: dict[Tensor, Tensor] | None = None
        """Within a `long_prompt`, each mask in float16."""
        self._queues = device.zeros((device.threads, _QUEUE))

    @contextmanager
    def first_rows(self, count: Count | None) -> Iterator[None]:
        outer, self._live = self._live, count.tensor if count else None
        yield
        self._live = outer

    @contextmanager
    def long_prompt(self) -> Iterator[None]:
        self._flash_masks = {}
        yield
        self._flash_masks = None

    def norm(self, x: Tensor, weight: Tensor, epsilon: float) -> Tensor:
        return self._call("norm", [x.shape], x, weight, float(epsilon))[0]

    def norm_back(self, dy: Tensor, x: Tensor, weight: Tensor, epsilon: float, plus: Tensor | None) -> Tensor:
        return self._call("norm_back", [x.shape], dy, x, weight, plus, float(epsilon))[0]

    def add_norm_gradient(self, total: Tensor, dy: Tensor, x: Tensor, epsilon: float) -> None:
        self._call("norm_gradient", [], total, dy, x, float(epsilon))

    def accumulate_at(self, table: Tensor, indices: Tensor, rows: Tensor) -> None:
        self._call("accumulate_at", [], table, indices, rows)

    def take_back(self, dy: Tensor, indices: Tensor) -> Tensor:
        """The derivative of `take`, for a table as large as dy."""
        return self._call("take_back", [dy.shape], dy, indices)[0]

    def glu(self, gate: Tensor, up: Tensor, gating: Gating) -> Tensor:
        return self._call("glu", [up.shape], gate, up, *gating)[0]

    def glu_back(self, dy: Tensor, gate: Tensor, up: Tensor, gating: Gating) -> tuple[Tensor, Tensor]:
        d_gate, d_up = self._call("glu_back", [gate.shape, up.shape], dy, gate, up, *gating)
        return d_gate, d_up

    def narrow(self, x: Tensor, lora: LoraPair) -> Tensor:
        return self._mapped("low_rank", x, 0, lora, None, [float(lora.gain)])[1]

    def low_rank(self, x: Tensor, lora: LoraPair, plus: Tensor) -> Mapped:
        return Mapped(*self._mapped("low_rank", x, plus.shape[-1], lora, plus, [float(lora.gain)]))

    def add_outer_products(self, first: TokenSum, second: TokenSum) -> None:
        self._call("outer_products", [], *first, *second)

    def linear(self, x: Tensor, w: Tiles, lora: LoraPair | None, plus: Tensor | None) -> Mapped:
        """x @ wᵀ, with an adapter of up to `MAX_INT8_RANK` beside it."""
        return Mapped(*self._linear(x, w.outputs, lora, plus, w, None, backward=False))

    def linear_back(
        self, dy: Tensor, w: Tiles, lora: LoraPair | None, plus: Tensor | None, exact: Tensor | None
    ) -> Mapped:
        """dy @ w. In each row, the column that `exact` names is not rounded."""
        if not w.output_scales:
            raise ValueError("these tiles were made for the forward pass alone")
        return Mapped(*self._linear(dy, w.inputs, lora, plus, w, exact, backward=True))

    def narrow_int8(self, x: Tensor, lora: LoraPair) -> Tensor:
        """The u that `linear` gives."""
        return self._linear(x, 0, lora, None, None, None, backward=False)[1]

    def add_outer_products_int8(self, first: TokenSum, second: TokenSum) -> None:
        self._call("outer_products_int8", [], *first, *second, self._scratch("rounded"))

    def dense(self, x: Tensor, w: Tensor, plus: Tensor | None) -> Tensor:
        return self._call("dense", [(x.shape[0], w.shape[0])], x, w, plus, self._scratch("dense"), False)[0]

    def dense_back(self, dy: Tensor, w: Tensor, plus: Tensor | None) -> Tensor:
        return self._call("dense", [(dy.shape[0], w.shape[1])], dy, w, plus, self._scratch("dense"), True)[0]

    def add_dense_gradient(self, total: Tensor, dy: Tensor, x: Tensor) -> None:
        self._call("dense_gradient", [], total, dy, x, self._scratch("dense"))

    def dense_int8(self, x: Tensor, w: Tensor, plus: Tensor | None) -> Tensor:
        shape = x.shape[0], w.shape[0]
        return self._call("dense_int8", [shape], x, w, plus, None, self._scratch("rounded"), False)[0]

    def dense_int8_back(self, dy: Tensor, w: Tensor, plus: Tensor | None, exact: Tensor | None) -> Tensor:
        shape = dy.shape[0], w.shape[1]
        return self._call("dense_int8", [shape], dy, w, plus, exact, self._scratch("rounded"), True)[0]

    def add_dense_int8_gradient(self, total: Tensor, dy: Tensor, x: Tensor, exact: Tensor | None) -> None:
        self._call("dense_int8_gradient", [], total, dy, x, exact, self._scratch("rounded"))

    def probabilities(self, logits: Tensor) -> Tensor:
        self._call("probabilities", [], logits)
        return logits

    def standing(self, logits: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        likelihood, rank = self._call("standing", [(tokens.size, 1)] * 2, logits, tokens)
        return likelihood, rank

    def cross_entropy(
        self, logits: Tensor, base: Tensor | None, goal: Goal, floor: float
    ) -> tuple[Tensor, Tensor]:
        return self._call("cross_entropy", [goal.hard.shape], logits, base, *goal, floor)[0], logits

    def attention(self, q: Tensor, k: Tensor, v: Tensor, at: Places, cache: KVCache | None = None) -> Tensor:
        if not cache:
            return self._call("attention", [q.shape], q, k, v, *self._within_batch(at))[0]
        if self._flash_masks is not None:
            if at.mask not in self._flash_masks:
                self._flash_masks[at.mask] = self.halve(at.mask)
            return self._flash_attention(q, k, v, at._replace(mask=self._flash_masks[at.mask]), cache)
        *_, context, keys = at.mask.shape
        scratch = _Scratch(2 * _aligned(keys) + at.head_size)
        arguments = q, k, v, at.mask, scratch, *self._rope(at), context
        return self._call("cached_attention", [q.shape], *arguments, lasting=cache)[0]

    def attention_back(self, dy: Tensor, q: Tensor, k: Tensor, v: Tensor, at: Places) -> list[Tensor]:
        return self._call("attention_back", [q.shape, k.shape, v.shape], dy, q, k, v, *self._within_batch(at))

    def measure_all(self, slopes: Tensor, each: Sequence[Sequence[Tensor]]) -> Tensor:
        """Each has a value and a gradient."""
        return self._call("measure", [(len(each), 3)], slopes, len(each), lasting=[*chain(*each)])[0]

    def adam_all(self, args: Tensor, half: bool, each: Sequence[Sequence[Tensor]]) -> None:
        """Each has a value, a gradient, a mean and a variance."""
        self._call("adam", [], args, half, len(each), lasting=[*chain(*each)])

    def muon_all(self, args: Tensor, constants: Sequence[float], each: Sequence[Sequence[Tensor]]) -> None:
        """Each has a value, a gradient and a momentum."""
        scratch = _Scratch(4 * max(min(value.shape) for value, *_ in each) ** 2)
        self._call("muon", [], args, scratch, *constants, len(each), lasting=[*chain(*each)])

    def _flash_attention(self, q: Tensor, k: Tensor, v: Tensor, at: Places, cache: KVCache) -> Tensor:
        """ggml's. Ours takes a query at a time, and has work for only as many threads as key-value heads."""
        rows, _, context, _ = at.mask.shape
        queries, k, v = self._by_head(q, k, v, at)
        queries = self.reshape(queries, rows, q.shape[-1] // at.head_size, context, at.head_size)
        keys, values = self.put(cache.keys, cache.slots, k), self.put(cache.values, cache.slots, v)
        return self.reshape(self.flash_attention(queries, keys, values, at.mask), *q.shape)

    def _rope(self, at: Places) -> list[_Argument]:
        base, factors, halves = at.rope
        if at not in self._turns:
            shape = at.positions.size, 2 * at.head_size
            self._turns[at] = self._call("turns", [shape], at.positions, factors, float(base), halves)[0]
        return [self._turns[at], at.head_size, halves]

    def _within_batch(self, at: Places) -> list[_Argument]:
        rows, _, context, _ = at.mask.shape
        if at not in self._sights:
            shape = rows * math.ceil(context / _TILE), 1 + context
            self._sights[at] = self._call("sights", [shape], at.mask, context)[0]
        workspace = 7 * _aligned(context * at.head_size) + 2 * _TILE * (context + at.head_size)
        return [self._sights[at], _Scratch(workspace), *self._rope(at), context]

    def _linear(
        self,
        x: Tensor,
        columns: int,
        lora: LoraPair | None,
        plus: Tensor | None,
        w: Tiles | None,
        exact: Tensor | None,
        *,
        backward: bool,
    ) -> list[Tensor]:
        gain = float(lora.gain if lora else 0)
        more = exact, self._scratch("rounded"), gain, backward, w.bits if w else 0
        return self._mapped("linear", x, columns, lora, plus, more, w[:4] if w else [None] * 4)

    def _mapped(
        self,
        name: str,
        x: Tensor,
        columns: int,
        lora: LoraPair | None,
        plus: Tensor | None,
        more: Sequence[_Argument],
        lasting: Sequence[Tensor | None] = (),
    ) -> list[Tensor]:
        """y, which has so many columns, and u."""
        down, up, _ = lora or (None, None, 0)
        y_shape = (x.shape[0], columns)
        u_shape = (x.shape[0], down.shape[0] if down else 0)
        arguments = x, plus, down, up, *more
        if not (columns and down):
            return self._call(name, [y_shape, u_shape], *arguments, lasting=lasting)
        u = self._blank(u_shape)  # it may be kept for the backward pass, and as a view it would keep y too
        return [*self._call(name, [y_shape], u, *arguments, lasting=lasting), u]

    def _scratch(self, operation: str) -> _Scratch:
        return _Scratch(self._kernels.constant(f"{operation}_scratch"))

    def _blank(self, shape: tuple[int, ...]) -> Tensor:
        """For an operation to write to. Unlike other new tensors, a parameter has no memory until then."""
        blank = self._lazy("new_tensor", shape, _F32, len(shape), (ctypes.c_int64 * len(shape))(*shape[::-1]))
        self._lib.ggml_set_param(blank.pointer)
        return blank

    def _call(
        self,
        name: str,
        shapes: Sequence[tuple[int, ...]],
        *arguments: _Argument,
        lasting: Sequence[Tensor | None] = (),
    ) -> list[Tensor]:
        """An operation has one result, so several outputs are views of it.

        ggml takes nine arguments. It need not know of `lasting` ones, which outlive the graph.
        """
        sizes = [_aligned(math.prod(shape)) for shape in shapes]
        alone = bool(shapes) and not any(sizes[1:])
        whole = shapes[0] if alone else (max(1, sum(sizes)),)
        inputs = [argument.pointer for argument in arguments if isinstance(argument, Tensor)]
        fields = ctypes.create_string_buffer(_MATRIX.size * (len(shapes) + len(arguments) + len(lasting) + 3))
        sides = [*whole[::-1], 1, 1, 1][:4]
        sources = (ctypes.c_void_p * len(inputs))(*inputs)
        function = self._kernels.address(name)
        node = self._op(
            "custom_4d", whole, _F32, *sides, sources, len(inputs), function, _ALL_THREADS, fields
        )
        self._lib.ggml_set_name(node.pointer, name.encode())
        outputs = list(map(_Output, repeat(node), shapes, accumulate(sizes, initial=0)))
        call = 0, self._live, self._queues  # as op.h has it
        self._calls.append((fields, [*call, *outputs, *arguments, *lasting]))
        return [node] * len(shapes) if alone else [self.part(*output) for output in outputs]

    def _allocate(self) -> None:
        """Only now do the tensors have addresses."""
        super()._allocate()
        needs = [
            each.floats for _, arguments in self._calls for each in arguments if isinstance(each, _Scratch)
        ]
        scratch = self._device.tensor((self._device.threads, _aligned(max(needs, default=1))))
        for fields, arguments in self._calls:
            packed = [self._field(scratch if isinstance(each, _Scratch) else each) for each in arguments]
            fields.raw = b"".join(packed)
        # A product reads a little of each of many rows, which in small pages are each a miss in the TLB.
        results = [each for _, arguments in self._calls for each in arguments if isinstance(each, _Output)]
        starts = [self._lib.ggml_get_data(each.node.pointer) for each in results]
        if starts:
            use_large_pages(min(starts), max(starts))

    def _field(self, argument: Tensor | _Output | int | float | None) -> bytes:
        if isinstance(argument, int | float):
            return struct.pack("d" if isinstance(argument, float) else "q", argument)
        if argument is None or not (size := math.prod(argument.shape)):
            return bytes(_MATRIX.size)
        tensor, start = (argument.node, argument.start) if isinstance(argument, _Output) else (argument, 0)
        columns = argument.shape[-1]
        return _MATRIX.pack(self._lib.ggml_get_data(tensor.pointer) + 4 * start, size // columns, columns)


def new_graph(device: Device, capacity: int) -> StockGraph:
    return FusedGraph(device, capacity, device.kernels) if device.kernels else StockGraph(device, capacity)


def _aligned(floats: int) -> int:
    return floats + -floats % _ALIGNMENT
