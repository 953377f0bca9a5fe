"""One training step after another: the engine as the training loop sees it."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from keytune.data.batch import Batch
from keytune.engine.network import Network
from keytune.engine.optimiser import Hyperparams, Optimiser
from keytune.engine.passes import GradientPass
from keytune.engine.preferences import PreferencePass
from keytune.errors import NotFinite
from keytune.ggml.device import Tensor
from keytune.ggml.formats import Floats
from keytune.ggml.gpus import CPU
from keytune.ggml.graph import Graph
from keytune.ggml.kernels import kernels_name
from keytune.ggml.stock import UNLIKELY

SLOWER = "the CPU is faster"


class StepResult(NamedTuple):
    """The fields of the same names in a step's event."""

    loss: float
    grad_norm: float
    tokens: int
    l1_loss: float
    l2_loss: float


class StepConfig(NamedTuple):
    """What stays the same from one step to the next."""

    rows: int
    context: int
    optimiser: str = "adamw"
    half_state: bool = False
    anchored: bool = False
    recompute: bool = False
    beta: float | None = None
    """With it, each window is a preference pair."""


class Fallback(NamedTuple):
    device: str
    cause: str
    worked: bool = False
    """Whether the device had made any step."""

    def __str__(self) -> str:
        if self.cause == SLOWER:
            return f"{self.device} is slower than the CPU for this job, so training continues on the CPU."
        if self.worked:
            return (
                f"{self.device} failed ({self.cause}). Training goes on from the last good step, on the CPU."
            )
        return f"{self.device} cannot be used ({self.cause}). Training is on the CPU."


class _Passes(NamedTuple):
    rows: int
    gradients: GradientPass
    preferences: PreferencePass | None


class Learner:
    def __init__(self, network: Network, config: StepConfig, fallback: Fallback | None = None) -> None:
        self.made_by = f"{CPU} ({kernels_name()})"
        """The devices that have made its steps."""
        self.fallback = fallback
        """Why the CPU stands in for a GPU, if it does."""
        self._network = network
        self._config = config
        self._passes: _Passes | None = None
        self._optimiser = Optimiser(
            network.device, network.parameters, config.optimiser, half=config.half_state
        )
        self._state = [*(parameter.value for parameter in network.parameters), *self._optimiser.moments]

    @property
    def graphs(self) -> list[Graph]:
        return [self._ready(self._config.rows).gradients.graph, *self._optimiser.graphs]

    @property
    def state(self) -> list[Tensor]:
        """The parameters and the optimiser's moments."""
        return self._state

    @property
    def updates(self) -> int:
        """Those that are in this device's state."""
        return self._optimiser.updates

    def rest(self) -> None:
        """No step follows for a while, so what a step needs can go. The next one builds it again."""
        self._drop_passes()

    def restore(self, state: Iterable[Floats], steps: int) -> None:
        for tensor, values in zip(self._state, state, strict=True):
            tensor.write(values)
        self._optimiser.updates = steps

    def step(self, batches: Iterable[Batch], hyperparams: Hyperparams) -> StepResult:
        """One update from the mean loss over all the batches' target tokens, or over their pairs."""
        loss = 0.0
        tokens = 0
        terms = 0
        step = self._optimiser.updates + 1
        try:
            for batch in batches:
                more_loss, more_terms = self._add_gradients(batch)
                loss += more_loss
                terms += more_terms
                tokens += int(batch.scored.sum())
            _require_finite("loss", loss, step)
            norm, l1_loss, l2_loss = self._optimiser.step(hyperparams, terms)
        except BaseException:
            self._optimiser.clear()  # the caller may go on
            raise
        _require_finite("gradient", norm, step)
        return StepResult(loss / terms, norm, tokens, l1_loss, l2_loss)

    def _add_gradients(self, batch: Batch) -> tuple[float, int]:
        """The sum of its losses, and their count."""
        _, gradients, preferences = self._ready(len(batch.tokens))
        if not preferences:
            return gradients.run(batch), int(batch.scored.sum())
        weighed, loss, pairs = preferences.weigh(batch)
        gradients.run(weighed)
        return loss, pairs

    def _drop_passes(self) -> None:
        if self._passes:
            self._passes.gradients.close()
            if self._passes.preferences:
                self._passes.preferences.close()
        self._passes = None

    def _ready(self, rows: int) -> _Passes:
        if not (self._passes and self._passes.rows == rows):
            self._drop_passes()
            network = self._network
            _, context, _, _, anchored, recompute, beta = self._config
            floor = 0.0 if beta else UNLIKELY
            gradients = GradientPass(
                network, rows, context, anchored=anchored, recompute=recompute, floor=floor
            )
            preferences = PreferencePass(network, rows, context, beta) if beta else None
            self._passes = _Passes(rows, gradients, preferences)
        return self._passes


def _require_finite(name: str, value: float, step: int) -> None:
    if not math.isfinite(value):
        advice = "Lower the learning rate." if step > 1 else "The model's weights are unusable."
        raise NotFinite(f"Training stopped: the {name} at step {step} is not finite. {advice}")
