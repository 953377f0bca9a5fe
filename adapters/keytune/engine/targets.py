"""A batch's targets on the device. The head is dear, and many of a keyboard's places have no target."""

from typing import NamedTuple

import numpy as np

from keytune.data.batch import Batch
from keytune.engine.inputs import checked_tokens
from keytune.engine.tree import Places
from keytune.files.architecture import Architecture
from keytune.files.container import TensorType
from keytune.ggml.device import Count, Device
from keytune.ggml.gpus import CPU
from keytune.ggml.stock import Goal

_LARGE_VOCABULARY = 8192
_HUGE_VOCABULARY = 1 << 17
HEAD_PLACES = 128
_PARTS_ON_A_GPU = 4


def head_places(shape: Architecture, places: int, *, on_gpu: bool = False) -> int:
    """How many go through the head at once. A large vocabulary's logits outweigh several layers."""
    if shape.vocabulary <= _LARGE_VOCABULARY:
        return places
    most = HEAD_PLACES if shape.vocabulary <= _HUGE_VOCABULARY else HEAD_PLACES // 2
    return min(places, max(most, places // _PARTS_ON_A_GPU) if on_gpu else most)


class Part(NamedTuple):
    """Places that go through the head at once."""

    places: range
    live: Count
    """How many of them must be computed."""
    anchored: Count
    """And how many for the base."""


class Order(NamedTuple):
    scored: Places
    anchored: Places
    """The first of them."""


class Targets:
    """Those of the scored places, and after them zeros."""

    def __init__(self, device: Device, shape: Architecture, places: int) -> None:
        self._shape = shape
        tokens = device.zeros((places,), TensorType.I32)
        self.goal = Goal(tokens, device.zeros((places, 1)), device.zeros((places, 1)))
        at_once = head_places(shape, places, on_gpu=device.name != CPU)
        self.parts = [
            Part(range(places)[start : start + at_once], Count(device), Count(device))
            for start in range(0, places, at_once)
        ]

    def feed(self, batch: Batch, weight: float = 1) -> Order:
        is_anchored = batch.scored & (batch.anchors != 0)
        anchored = np.flatnonzero(is_anchored)
        scored = np.concatenate([anchored, np.flatnonzero(batch.scored & ~is_anchored)])
        for part in self.parts:
            # One more place gives the zeros that are the gradient of all the unscored.
            part.live.set(len(scored) + 1 - part.places.start)
            part.anchored.set(len(anchored) - part.places.start)
        weights = (batch.weights * weight).ravel()[scored]
        anchors = batch.anchors.ravel()[scored]
        targets = checked_tokens(batch.targets, self._shape).ravel()[scored]
        hard, soft = weights * (1 - anchors), weights * anchors
        for tensor, values in zip(self.goal, (targets, hard, soft), strict=True):
            tensor.clear()
            tensor.write(values)
        return Order(scored, anchored)
