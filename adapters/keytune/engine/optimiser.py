"""AdamW and Muon, with clipping by global norm, on the device."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import groupby

import numpy as np

from keytune.engine.linear import Parameter
from keytune.engine.passes import LOSS_SCALE
from keytune.files.container import TensorType
from keytune.ggml.device import Device, Tensor
from keytune.ggml.fused import FusedGraph, new_graph
from keytune.ggml.graph import Graph

BETAS = (0.9, 0.999)
EPSILON = 1e-8
MUON_RMS = 0.25
"""Of an update, before the rate. It is about AdamW's, so the two take similar rates."""

_QUINTIC = 3.4445, -4.775, 2.0315  # Muon's Newton-Schulz coefficients (Jordan and others, 2024)
_ITERATIONS = 5


class Optimiser(ABC):
    """Treats the summed gradients as a mean over the target tokens that they came from."""

    def __init__(
        self, device: Device, parameters: Sequence[Parameter], weight_decay: float, clip: float
    ) -> None:
        self._parameters, self._weight_decay, self._clip = parameters, weight_decay, clip
        self._device, self.updates, self._factor = device, 0, device.tensor((1,))
        self.moments: list[Tensor] = []
        """With `updates`, all that it remembers."""
        g = self._measure = new_graph(device, 4 * len(parameters))
        gradients = [p.gradient for p in parameters]
        if isinstance(g, FusedGraph):
            self._squares = g.output(g.sums_of_squares(gradients))
        else:
            self._squares = g.output(reduce(g.add, map(g.sum_of_squares, gradients)))
        self._update = self._build()
        self.graphs = self._measure, self._update

    def step(self, rate: float, tokens: int) -> float:
        """Update the parameters, clear their gradients, and give the norm before clipping.

        A norm that is not finite leaves the parameters as they were.
        """
        to_mean = 1 / (tokens * LOSS_SCALE)
        self._measure.run()
        norm = math.sqrt(self._squares.read().sum(dtype=np.float64)) * to_mean
        if math.isfinite(norm):
            self.updates += 1
            clipping = self._clip / norm if 0 < self._clip < norm else 1
            self._factor.write(np.array([to_mean * clipping], np.float32))
            self._set_rate(rate)
            self._update.run()
        if not (math.isfinite(norm) and isinstance(self._update, FusedGraph)):
            for p in self._parameters:
                p.gradient.clear()
        return norm

    def _moment(self, parameter: Parameter) -> Tensor:
        self.moments.append(self._device.zeros(parameter.value.shape))
        return self.moments[-1]

    @abstractmethod
    def _build(self) -> Graph:
        """One update of every parameter, from its gradient times `_factor`."""

    @abstractmethod
    def _set_rate(self, rate: float) -> None: ...


class AdamW(Optimiser):
    def _build(self) -> Graph:
        g, self._knobs = new_graph(self._device, 8 * len(self._parameters)), self._device.tensor((7,))
        each = [(p.value, p.gradient, self._moment(p), self._moment(p)) for p in self._parameters]
        if isinstance(g, FusedGraph):
            g.adamw_all(self._factor, self._knobs, each)
            return g
        for value, gradient, mean, variance in each:
            g.adamw(value, g.multiply(gradient, self._factor), mean, variance, self._knobs)
        return g

    def _set_rate(self, rate: float) -> None:
        corrections = (1 / (1 - beta**self.updates) for beta in BETAS)
        self._knobs.write(np.array([rate, *BETAS, EPSILON, self._weight_decay, *corrections], np.float32))


class Muon(Optimiser):
    """Nesterov momentum, made orthogonal: each of a factor's rows learns as fast as the strongest."""

    def _build(self) -> Graph:
        device, beta = self._device, BETAS[0]
        g, self._descent = new_graph(device, 100 * len(self._parameters)), device.tensor((1,))
        by_rank = sorted(self._parameters, key=_rank)
        momenta = {p: self._moment(p) for p in by_rank}
        if isinstance(g, FusedGraph):
            constants = beta, float(self._weight_decay), MUON_RMS, *_QUINTIC, _ITERATIONS
            g.muon_all(
                self._factor, self._descent, constants, [(p.value, p.gradient, momenta[p]) for p in by_rank]
            )
            return g
        for _, members in groupby(by_rank, _rank):
            group, directions = list(members), []
            for p in group:
                gradient, momentum = g.multiply(p.gradient, self._factor), momenta[p]
                g.accumulate(momentum, g.subtract(gradient, g.scale(momentum, 1 - beta)))
                directions.append(g.add(gradient, g.scale(momentum, beta)))
            for p, direction in zip(group, _orthogonal(device, g, directions), strict=True):
                update = g.add(direction, g.scale(p.value, self._weight_decay))
                g.accumulate(p.value, g.multiply(update, self._descent))
        return g

    def _set_rate(self, rate: float) -> None:
        self._descent.write(np.array([-rate], np.float32))


def _rank(parameter: Parameter) -> int:
    return parameter.value.shape[0]


def _orthogonal(device: Device, g: Graph, matrices: Sequence[Tensor]) -> Iterator[Tensor]:
    """Matrices of one rank, each with its singular values drawn together, at an RMS of about `MUON_RMS`.

    Each iteration multiplies x by a polynomial in x @ xᵀ. These commute, so their product is found on
    a stack of matrices of rank by rank, and the long rows are read twice instead of twice an iteration.
    """
    (a, b, c), count, rank = _QUINTIC, len(matrices), matrices[0].shape[0]
    identity, stack = device.tensor((count, rank, rank)), device.zeros((count, rank * rank))
    identity.write(np.tile(np.eye(rank, dtype=np.float32), (count, 1, 1)))
    places = [device.tensor((1,), TensorType.I32) for _ in matrices]
    units = [g.reshape(g.rms_norm(g.reshape(x, x.size), 1e-30), *x.shape) for x in matrices]
    for number, (place, x) in enumerate(zip(places, units, strict=True)):
        place.write(np.array([number], np.int32))
        g.put(stack, place, g.reshape(g.scale(g.product(x, x), 1 / x.size), 1, rank * rank))
    gram, total = g.reshape(stack, count, rank, rank), identity
    for _ in range(_ITERATIONS):
        step = g.add(g.scale(identity, a), g.add(g.scale(gram, b), g.scale(g.product(gram, gram), c)))
        total, gram = g.product(total, step), g.product(g.product(step, gram), step)
    totals = g.reshape(total, count, rank * rank)
    for place, x in zip(places, units, strict=True):
        mixer = g.reshape(g.take(totals, place), rank, rank)
        yield g.thin_product(g.scale(mixer, MUON_RMS * math.sqrt(max(x.shape) / x.size)), x)


OPTIMISERS: dict[str, type[Optimiser]] = {"adamw": AdamW, "muon": Muon}
