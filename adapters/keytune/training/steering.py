"""The choices that a run makes by measuring its adapter: which step to keep, and how much of it to merge."""

import math
from collections.abc import Sequence

import numpy as np

from keytune.data.corpus import Entry
from keytune.data.split import Split
from keytune.engine.network import Network
from keytune.evaluation.evaluator import Evaluator
from keytune.training.clock import Clock

GENERAL_BUDGET = 0.023
"""The rise in loss on general text that a scale may cost. New words and rounding add a little."""
_STRANGE = 1.3  # times the base's loss on its own lines
_SCALES = 0.5, 0.75, 1.0
_LEAST_SCALE = 0.25
_NOISE = 0.002  # losses closer than this, relatively, count as equal
_PATIENCE = 2


class Steering:
    """Make it while the adapter is still fresh. It leaves the network's adapter as it found it."""

    def __init__(
        self, network: Network, evaluator: Evaluator, split: Split, general: Sequence[Entry], clock: Clock
    ) -> None:
        self._network, self._evaluator, self._own, self._general = network, evaluator, split.steer, general
        self.times: dict[str, float] = {}
        """Of a pass over each kind of text, by its name in `Costs`."""
        with clock.timing(self.times if split.steer else {}, "steer"):
            self.base_loss = evaluator.loss(split.steer or split.train)
        with clock.timing(self.times, "general"):
            self._base_general = evaluator.loss(general)
        # Text that is nothing like the base's language harms real text more than the base's lines show.
        self._budget = GENERAL_BUDGET * min(1, _STRANGE * self._base_general / self.base_loss)

    def loss(self, scale: float) -> float:
        """On the steering examples."""
        return self._loss(self._own, scale)

    @staticmethod
    def is_no_worse(loss: float, lowest: float | None) -> bool:
        return lowest is None or loss <= lowest * (1 + _NOISE)

    @staticmethod
    def overfitting(worse_checks: int) -> bool:
        return worse_checks >= _PATIENCE

    def best_scale(self) -> float:
        """The largest that is as good as any, by a parabola. Ranks improve for longer than the loss."""
        losses = [self._loss(self._own, scale) for scale in _SCALES]
        scales = np.linspace(_LEAST_SCALE, 1, 76)
        fitted = np.polyval(np.polyfit(_SCALES, losses, 2), scales)
        return float(scales[fitted <= fitted.min() * (1 + _NOISE / 2)].max())

    def affordable(self, scale: float) -> float:
        """That scale, or a lower one that keeps general text within the budget."""
        for _ in range(4):
            rise = self._loss(self._general, scale) / self._base_general - 1
            if rise <= self._budget:
                break
            scale *= 0.99 * math.sqrt(self._budget / rise)  # the rise grows about as the square
        return round(scale, 3)

    def _loss(self, entries: Sequence[Entry], scale: float) -> float:
        adapter = self._network.adapter()
        self._network.write(adapter, scale)
        try:
            return self._evaluator.loss(entries)
        finally:
            self._network.write(adapter)
