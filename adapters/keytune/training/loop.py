"""The training loop."""

import time
from collections.abc import Callable, Iterator
from itertools import islice

from keytune.data.batch import Batch, Row
from keytune.engine.learner import Learner
from keytune.engine.network import Network
from keytune.events import StepEvent
from keytune.training.recipe import Recipe


class Loop:
    """Steps on one adapter, in stages that together make `planned` steps, or fewer if one stops early."""

    def __init__(
        self,
        network: Network,
        bos: int,
        recipe: Recipe,
        planned: int,
        on_step: Callable[[StepEvent], None],
        check_cancel: Callable[[], None],
    ) -> None:
        self._learner = Learner(
            network,
            recipe.batch,
            recipe.context,
            weight_decay=recipe.weight_decay,
            clip=recipe.clip,
            optimiser=recipe.optimiser,
            anchored=recipe.replay > 0 or recipe.anchor > 0,
        )
        self._bos, self._recipe, self._on_step, self._check_cancel = bos, recipe, on_step, check_cancel
        self.planned, self.step, self._seconds = planned, 0, 0.0

    def stage(self, rows: Iterator[Row], steps: int, peak: float = 1.0) -> Iterator[int]:
        """Make a step and give its number in the stage, until the caller stops asking.

        The rate runs through its whole schedule, with `peak` times the recipe's at the top.
        """
        for number in range(1, steps + 1):
            start, rate = time.perf_counter(), peak * self._recipe.rate(number, steps)
            loss, grad_norm, tokens = self._learner.step(self._batches(rows), rate)
            seconds = time.perf_counter() - start
            self.step, self._seconds = self.step + 1, self._seconds + seconds
            self._on_step(
                StepEvent(
                    step=self.step,
                    steps=self.planned,
                    progress=self.step / self.planned,
                    loss=loss,
                    grad_norm=grad_norm,
                    lr=rate,
                    tokens=tokens,
                    step_ms=seconds * 1000,
                    tokens_per_s=tokens / seconds,
                    eta_s=self._seconds / self.step * (self.planned - self.step),
                )
            )
            yield number

    def _batches(self, rows: Iterator[Row]) -> Iterator[Batch]:
        for _ in range(self._recipe.accumulate):
            self._check_cancel()
            yield Batch.of(list(islice(rows, self._recipe.batch)), self._recipe.context, self._bos)
