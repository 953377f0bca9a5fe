"""One training step after another: the engine as the training loop sees it."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from keytune.data.batch import Batch
from keytune.engine.network import Network
from keytune.engine.optimiser import OPTIMISERS
from keytune.engine.passes import GradientPass
from keytune.errors import TrainingError
from keytune.ggml.formats import Floats


class Outcome(NamedTuple):
    loss: float
    grad_norm: float
    tokens: int


class Learner:
    def __init__(
        self,
        network: Network,
        rows: int,
        context: int,
        *,
        weight_decay: float,
        clip: float,
        optimiser: str = "adamw",
        anchored: bool = False,
        recompute: bool = False,
    ) -> None:
        self._gradients = GradientPass(network, rows, context, anchored=anchored, recompute=recompute)
        self._optimiser = OPTIMISERS[optimiser](network.device, network.parameters, weight_decay, clip)
        self.graphs = self._gradients.graph, *self._optimiser.graphs
        self.state = [*(parameter.value for parameter in network.parameters), *self._optimiser.moments]
        """The parameters and the optimiser's moments."""
        self._steps = 0

    def finish(self) -> None:
        """No step follows, so what a step needs can go."""
        self._gradients.close()

    def restore(self, state: Sequence[Floats], steps: int) -> None:
        for tensor, values in zip(self.state, state, strict=True):
            tensor.write(values)
        self._steps = self._optimiser.updates = steps

    def step(self, batches: Iterable[Batch], rate: float) -> Outcome:
        """One update from the mean loss over all the batches' target tokens."""
        self._steps += 1
        loss, tokens = 0.0, 0
        for batch in batches:
            loss += self._gradients.run(batch)
            tokens += int(batch.scored.sum())
        self._require_finite("loss", loss)
        norm = self._optimiser.step(rate, tokens)
        self._require_finite("gradient", norm)
        return Outcome(loss / tokens, norm, tokens)

    def _require_finite(self, name: str, value: float) -> None:
        if not math.isfinite(value):
            advice = "Lower the learning rate." if self._steps > 1 else "The model's weights are unusable."
            raise TrainingError(f"Training stopped: the {name} at step {self._steps} is not finite. {advice}")
