"""A trained tensor."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from keytune.files.architecture import EMBEDDING, HEAD
from keytune.ggml.device import Device, Tensor
from keytune.ggml.formats import Floats

_USUAL_RMS = 0.02  # of a weight


class Treatment(NamedTuple):
    """By the optimiser. The default is that of an adapter's factors and of the layers' matrices."""

    orthogonal: bool = True
    """Whether Muon suits it. If not, it gets AdamW in Muon's place."""
    decays: bool = True
    pace: float = 1.0
    """Times the learning rate."""

    @classmethod
    def of_whole(cls, name: str, values: Floats) -> Self:
        """Adam's steps have a size of their own, so embeddings that are large need a rate to match."""
        if name == EMBEDDING:
            return cls(False, False, max(1.0, float(np.sqrt(np.mean(values**2))) / _USUAL_RMS))
        return cls(False, False) if values.ndim == 1 else cls(orthogonal=name != HEAD)


@dataclass(frozen=True)
class Parameter:
    value: Tensor
    gradient: Tensor
    """The sum since the last update."""
    treatment: Treatment

    @classmethod
    def of(cls, device: Device, values: Floats, treatment: Treatment | None = None) -> Self:
        return cls(device.holding(values), device.zeros(values.shape), treatment or Treatment())
