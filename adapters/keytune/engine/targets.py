"""A batch's targets on the device. The head is dear, and under half of a keyboard's places have a target."""

from typing import NamedTuple

import numpy as np

from keytune.data.batch import Batch
from keytune.engine.inputs import checked_tokens
from keytune.files.architecture import Architecture
from keytune.files.container import TensorType
from keytune.ggml.device import Device, Tensor
from keytune.ggml.stock import Goal


class Part(NamedTuple):
    """Places that go through the head at once."""

    places: range
    live: Tensor
    """How many of them must be computed."""


class Targets:
    """The places in another order: first those that are scored, as the batch has them, then the others."""

    def __init__(self, device: Device, shape: Architecture, places: int, at_once: int) -> None:
        self._shape = shape
        self.order = device.zeros((places,), TensorType.I32)
        self.back = device.zeros((places,), TensorType.I32)
        """Where each place of the batch finds its gradient. All the unscored take the first one's zeros."""
        tokens = device.zeros((places,), TensorType.I32)
        self.goal = Goal(tokens, device.zeros((places, 1)), device.zeros((places, 1)))
        self.parts = [
            Part(range(places)[start : start + at_once], device.zeros((1,), TensorType.I32))
            for start in range(0, places, at_once)
        ]

    def feed(self, batch: Batch, weight: float = 1) -> int:
        """It gives the number of scored places."""
        scored = batch.scored.ravel()
        count = int(scored.sum())
        order = np.argsort(~scored, kind="stable").astype(np.int32)
        self.order.write(order)
        self.back.write(np.where(scored, scored.cumsum() - 1, count).astype(np.int32))
        for places, live in self.parts:
            live.write(np.array([np.clip(count + 1 - places.start, 0, len(places))], np.int32))
        weights = (batch.scored * batch.weights * weight).ravel()[order]
        anchors = batch.anchors.ravel()[order]
        self.goal.tokens.write(checked_tokens(batch.targets.ravel()[order], self._shape))
        self.goal.hard.write(weights * (1 - anchors))
        self.goal.soft.write(weights * anchors)
        return count
