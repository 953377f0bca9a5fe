"""From summed gradients to an update, on the device: penalties, clipping by global norm, and a rule."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from keytune.engine.parameter import Parameter, Treatment
from keytune.engine.passes import LOSS_SCALE
from keytune.engine.rules import KernelArgs, Rule, bands_of
from keytune.ggml.device import Device
from keytune.ggml.fused import FusedGraph, new_graph

_GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples fill the unit interval evenly


class Hyperparams(NamedTuple):
    """What may change from one step to the next."""

    rate: float
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8
    weight_decay: float = 0.0
    clip: float = 0.0
    l1: float = 0.0
    l2: float = 0.0


class Measures(NamedTuple):
    grad_norm: float
    """With the penalties' slopes, and before clipping."""
    l1_loss: float
    l2_loss: float


class Optimiser:
    """`adam`, `adamw` or `muon`. The gradients count as a mean over the target tokens that they came from."""

    def __init__(self, device: Device, parameters: Sequence[Parameter], name: str, *, half: bool) -> None:
        self._parameters = parameters
        self._coupled = name == "adam"
        self.updates = 0
        self._build_measure(device)
        self._update = new_graph(device, 120 * sum(len(bands_of(p.value.shape)) for p in parameters))
        self._rules = dict[Treatment, Rule]()
        for treatment in dict.fromkeys(p.treatment for p in parameters):
            group = [p for p in parameters if p.treatment == treatment]
            rule = self._rules[treatment] = Rule(device, self._update, group, half=half)
            (rule.muon if name == "muon" and treatment.orthogonal else rule.adam)()
        if not isinstance(self._update, FusedGraph):  # whose updates do it as they go
            for p in parameters:
                self._update.clear(p.gradient)
        self.moments = [moment for rule in self._rules.values() for moment in rule.moments]
        """With `updates`, all that it remembers."""
        self.graphs = self._measure, self._update

    def step(self, hyperparams: Hyperparams, tokens: int) -> Measures:
        """Update the parameters and clear their gradients. A norm that is not finite updates nothing."""
        to_mean = 1 / (tokens * LOSS_SCALE)
        self._slopes.write(np.array([hyperparams.l1 / to_mean, 2 * hyperparams.l2 / to_mean], np.float32))
        self._measure.run()
        gradients, lengths, squares = self._sums.read().sum(0, np.float64).tolist()
        norm = math.sqrt(gradients) * to_mean
        if math.isfinite(norm):
            factor = to_mean * (hyperparams.clip / norm if 0 < hyperparams.clip < norm else 1)
            for treatment, rule in self._rules.items():
                rule.set(self._args(hyperparams, treatment, factor))
            self._update.run()
            self.updates += 1
        else:
            self.clear()
        l1_loss = hyperparams.l1 * lengths if hyperparams.l1 else 0.0
        l2_loss = hyperparams.l2 * squares if hyperparams.l2 else 0.0
        return Measures(norm, l1_loss, l2_loss)

    def clear(self) -> None:
        for p in self._parameters:
            p.gradient.clear()

    def _build_measure(self, device: Device) -> None:
        g = self._measure = new_graph(device, 24 * len(self._parameters))
        self._slopes = device.tensor((2,))
        pairs = [(p.value, p.gradient) for p in self._parameters]
        if isinstance(g, FusedGraph):
            self._sums = g.output(g.measure_all(self._slopes, pairs))
            return
        l1 = g.rows(self._slopes, range(1))
        l2 = g.rows(self._slopes, range(1, 2))
        rows = []
        for value, gradient in pairs:
            sign = g.sign(value)
            g.accumulate(gradient, g.add(g.multiply(sign, l1), g.multiply(value, l2)))
            rows.append([g.dot(gradient, gradient), g.dot(sign, value), g.dot(value, value)])
        totals = (g.reshape(reduce(g.add, column), 1, 1) for column in zip(*rows, strict=True))
        self._sums = g.output(g.transpose(reduce(g.stack, totals)))

    def _args(self, hyperparams: Hyperparams, treatment: Treatment, factor: float) -> KernelArgs:
        decay = hyperparams.weight_decay * treatment.decays
        update = self.updates + 1
        return KernelArgs(
            rate=hyperparams.rate * treatment.pace,
            beta1=hyperparams.beta1,
            beta2=hyperparams.beta2,
            epsilon=hyperparams.epsilon,
            decay=0 if self._coupled else decay,
            correction1=1 / (1 - hyperparams.beta1**update),
            correction2=1 / (1 - hyperparams.beta2**update),
            factor=factor,
            coupled=decay if self._coupled else 0,
            dither=update * _GOLDEN % 1,
        )
