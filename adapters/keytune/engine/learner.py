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
from keytune.ggml.kernels import kernels_name
from keytune.ggml.stock import UNLIKELY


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
        if self.worked:
            return (
                f"{self.device} failed ({self.cause}). Training goes on from the last good step, on the CPU."
            )
        return f"{self.device} cannot be used ({self.cause}). Training is on the CPU."


class Learner:
    def __init__(self, network: Network, config: StepConfig, fallback: Fallback | None = None) -> None:
        rows, context, optimiser, half_state, anchored, recompute, beta = config
        self.made_by = f"{CPU} ({kernels_name()})"
        """The devices that have made its steps."""
        self.fallback = fallback
        """Why the CPU stands in for a GPU, if it does."""
        self._gradients = GradientPass(
            network, rows, context, anchored=anchored, recompute=recompute, floor=0.0 if beta else UNLIKELY
        )
        self._preferences = PreferencePass(network, rows, context, beta) if beta else None
        self._optimiser = Optimiser(network.device, network.parameters, optimiser, half=half_state)
        self.graphs = self._gradients.graph, *self._optimiser.graphs
        self._state = [*(parameter.value for parameter in network.parameters), *self._optimiser.moments]

    @property
    def state(self) -> list[Tensor]:
        """The parameters and the optimiser's moments."""
        return self._state

    @property
    def updates(self) -> int:
        """Those that are in this device's state."""
        return self._optimiser.updates

    def finish(self) -> None:
        """No step follows, so what a step needs can go."""
        self._gradients.close()
        if self._preferences:
            self._preferences.close()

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
        except BaseException:
            self._optimiser.clear()  # the caller may go on
            raise
        norm, l1_loss, l2_loss = self._optimiser.step(hyperparams, terms)
        _require_finite("gradient", norm, step)
        return StepResult(loss / terms, norm, tokens, l1_loss, l2_loss)

    def _add_gradients(self, batch: Batch) -> tuple[float, int]:
        """The sum of its losses, and their count."""
        if not self._preferences:
            return self._gradients.run(batch), int(batch.scored.sum())
        weighed, loss, pairs = self._preferences.weigh(batch)
        self._gradients.run(weighed)
        return loss, pairs


def _require_finite(name: str, value: float, step: int) -> None:
    if not math.isfinite(value):
        advice = "Lower the learning rate." if step > 1 else "The model's weights are unusable."
        raise NotFinite(f"Training stopped: the {name} at step {step} is not finite. {advice}")
