"""AdamW with clipping by global norm, on the device."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from keytune.engine.linear import Parameter
from keytune.engine.passes import LOSS_SCALE
from keytune.ggml.device import Device
from keytune.ggml.graph import Graph

BETAS = (0.9, 0.999)
EPSILON = 1e-8


class AdamW:
    """Treats the summed gradients as a mean over the target tokens that they came from."""

    def __init__(
        self, device: Device, parameters: Sequence[Parameter], weight_decay: float, clip: float
    ) -> None:
        self._parameters, self._weight_decay, self._clip = parameters, weight_decay, clip
        self._updates = 0
        self._factor, self._knobs = device.tensor((1,)), device.tensor((7,))

        g = self._measure = Graph(device, 4 * len(parameters))
        self._squares = g.output(reduce(g.add, (g.sum_of_squares(p.gradient) for p in parameters)))

        g = self._update = Graph(device, 8 * len(parameters))
        for p in parameters:
            mean, variance = device.zeros(p.value.shape), device.zeros(p.value.shape)
            g.adamw(p.value, g.multiply(p.gradient, self._factor), mean, variance, self._knobs)

    def step(self, rate: float, tokens: int) -> float:
        """Update the parameters, clear their gradients, and give the norm before clipping.

        A norm that is not finite leaves the parameters as they were.
        """
        to_mean = 1 / (tokens * LOSS_SCALE)
        self._measure.run()
        norm = math.sqrt(self._squares.read()[0]) * to_mean
        if math.isfinite(norm):
            self._updates += 1
            clipping = self._clip / norm if 0 < self._clip < norm else 1
            corrections = (1 / (1 - beta**self._updates) for beta in BETAS)
            self._factor.write(np.array([to_mean * clipping], np.float32))
            self._knobs.write(np.array([rate, *BETAS, EPSILON, self._weight_decay, *corrections], np.float32))
            self._update.run()
        for p in self._parameters:
            p.gradient.clear()
        return norm
