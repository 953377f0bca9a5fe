"""Adam and Muon: how a group of parameters moves, as operations of a graph. optimisers.c has them fused."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from keytune.engine.parameter import Parameter
from keytune.files.container import TensorType
from keytune.ggml.device import Device, Halves, Tensor
from keytune.ggml.fused import FusedGraph
from keytune.ggml.graph import Graph

MUON_RMS = 0.25
"""Of an update, before the rate. It is about AdamW's, so the two take similar rates."""

_QUINTIC = 3.4445, -4.775, 2.0315  # Muon's Newton-Schulz coefficients (Jordan and others, 2024)
_ITERATIONS = 5
_MAX_RANK = 256
_LONG_ROW = 4096  # as an adapter has on a vocabulary
_LONG_ROWS_A_BAND = 32
_HALF_STEP = 2**-7  # the widest gap between two bfloat16 values, relatively


class KernelArgs(NamedTuple):
    """What an update reads from the device. The first seven are as ggml's AdamW takes them."""

    rate: float
    beta1: float
    beta2: float
    epsilon: float
    decay: float
    correction1: float
    correction2: float
    factor: float
    """Times the gradient."""
    coupled: float
    """Plain Adam's decay, which joins the gradient."""
    dither: float
    """From 0 to 1. Rounded to the nearest bfloat16, a moment would never take a step of a thousandth."""


class _Band(NamedTuple):
    """Some rows of a parameter."""

    value: Tensor
    gradient: Tensor
    momentum: Tensor


def bands_of(shape: tuple[int, ...]) -> list[range]:
    """The rows that Muon makes orthogonal together. Its cost grows as the cube of the shorter side."""
    rows = shape[0]
    count = math.ceil(rows / _MAX_RANK) if len(shape) > 1 and min(shape) > _MAX_RANK else 1
    if len(shape) > 1 and rows <= _MAX_RANK and shape[1] >= _LONG_ROW:
        count = math.ceil(rows / _LONG_ROWS_A_BAND)
    return [range(rows * band // count, rows * (band + 1) // count) for band in range(count)]


class Rule:
    """Its `adam` or `muon` adds one update of the parameters to the graph."""

    def __init__(self, device: Device, g: Graph, parameters: Sequence[Parameter], *, half: bool) -> None:
        self._device = device
        self._g = g
        self._parameters = parameters
        self._half = half
        self._args = device.tensor((len(KernelArgs._fields),))
        self.moments: list[Tensor] = []

    def set(self, args: KernelArgs) -> None:
        self._args.write(np.array(args, np.float32))

    def adam(self) -> None:
        g = self._g
        each = [(p.value, p.gradient, self._moment(p), self._moment(p)) for p in self._parameters]
        if isinstance(g, FusedGraph):
            g.adam_all(self._args, self._half, each)
            return
        factor = self._dial("factor")
        coupled = self._dial("coupled")
        first = g.rows(self._args, range(7))
        for value, gradient, *moments in each:
            mean, variance = (g.widen(moment) if self._half else moment for moment in moments)
            g.adamw(
                value, g.add(g.multiply(gradient, factor), g.multiply(value, coupled)), mean, variance, first
            )
            for moment, new in zip(moments, (mean, variance), strict=True):
                if self._half:
                    self._remember(moment, new)

    def muon(self) -> None:
        """Nesterov momentum, made orthogonal: each direction of a matrix learns as fast as the strongest."""
        g = self._g
        bands = list[_Band]()
        for p in sorted(self._parameters, key=_sides):
            whole = p.value, p.gradient, self._moment(p)
            bands += (_Band(*(g.rows(tensor, rows) for tensor in whole)) for rows in bands_of(p.value.shape))
        by_rank = sorted(bands, key=_sides)
        if isinstance(g, FusedGraph):
            g.muon_all(self._args, (MUON_RMS, *_QUINTIC, _ITERATIONS, self._half), by_rank)
            return
        factor, beta, decay = map(self._dial, ("factor", "beta1", "decay"))
        factor = g.multiply(g.scale(beta, -1, 1), factor)
        descent = g.scale(self._dial("rate"), -1)
        for _, members in groupby(by_rank, _sides):
            group = list(members)
            directions = []
            for band in group:
                gradient = g.multiply(band.gradient, factor)
                kept = band.momentum
                momentum = g.add(g.multiply(g.widen(kept) if self._half else kept, beta), gradient)
                directions.append(_wide(g, band, g.add(gradient, g.multiply(momentum, beta))))
                self._remember(kept, momentum)
            for band, direction in zip(group, _orthogonal(self._device, g, directions), strict=True):
                update = g.add(_wide(g, band, direction), g.multiply(band.value, decay))
                g.accumulate(band.value, g.multiply(update, descent))

    def _moment(self, parameter: Parameter) -> Tensor:
        moment = self._device.zeros(parameter.value.shape, TensorType.BF16 if self._half else TensorType.F32)
        self.moments.append(Halves(moment.pointer, moment.shape) if self._half else moment)
        return self.moments[-1]

    def _dial(self, name: str) -> Tensor:
        place = KernelArgs._fields.index(name)
        return self._g.rows(self._args, range(place, place + 1))

    def _remember(self, moment: Tensor, new: Tensor) -> None:
        g = self._g
        if self._half:
            new = g.multiply(new, g.scale(self._dial("dither"), _HALF_STEP, 1 - _HALF_STEP / 2))
        g.assign(moment, new)


def _sides(parameter: Parameter | _Band) -> list[int]:
    return sorted(parameter.value.shape)


def _wide(g: Graph, band: _Band, x: Tensor) -> Tensor:
    """Transposed if the band is tall."""
    return g.transpose(x) if band.value.shape[0] > _sides(band)[0] else x


def _orthogonal(device: Device, g: Graph, matrices: Sequence[Tensor]) -> Iterator[Tensor]:
    """Wide matrices of one shape, with their singular values drawn together, at an RMS of about `MUON_RMS`.

    optimisers.c iterates on x @ xᵀ alone, which is cheaper, but diverges with the half-precision inputs
    that a GPU's products have.
    """
    a, b, c = _QUINTIC
    count = len(matrices)
    rank, length = matrices[0].shape
    stack = device.zeros((count, rank * length))
    places = [device.tensor((1,), TensorType.I32) for _ in matrices]
    for number, (place, matrix) in enumerate(zip(places, matrices, strict=True)):
        place.write(np.array([number], np.int32))
        g.put(stack, place, g.reshape(matrix, 1, matrix.size))
    x = g.reshape(g.scale(g.rms_norm(stack, 1e-30), (rank * length) ** -0.5), count, rank, length)
    for _ in range(_ITERATIONS):
        gram = g.product(x, x)
        mixer = g.add(g.scale(gram, b), g.scale(g.product(gram, gram), c))
        x = g.add(g.scale(x, a), g.product(mixer, g.transpose(x)))
    x = g.reshape(g.scale(x, MUON_RMS * math.sqrt(length)), count, rank * length)
    return (g.reshape(g.take(x, place), rank, length) for place in places)
