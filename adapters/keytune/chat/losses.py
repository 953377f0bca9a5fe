"""A network's loss on documents, on the answers in conversations, and on preference pairs."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keytune.data.batch import Batch, Window
from keytune.data.packing import packed
from keytune.engine.network import Network
from keytune.engine.passes import ScorePass
from keytune.engine.preferences import pair_losses, signs_of
from keytune.events import Metric
from keytune.ggml.formats import Floats
from keytune.training.scores import Scores, Tally

_MIN_CONTEXT = 256


class Losses(NamedTuple):
    """For each example."""

    tally: Tally
    """Of its answers. In a pair, of the chosen one."""
    rejected: NDArray[np.float64]
    """The sum in a pair's rejected answer."""
    worst_rank: NDArray[np.float64]
    """The most tokens that were likelier than one of its answers' own."""

    def scores(self, base: "Losses", beta: float | None) -> Scores:
        """With `beta`, those of pairs. A model that is the base prefers each answer half the time."""
        if not beta:
            return {Metric.LOSS: self.tally}
        margins = (base.tally[:, 0] - self.tally[:, 0]) - (base.rejected - self.rejected)
        values = {Metric.LOSS: pair_losses(margins, beta), Metric.PREFERRED: np.heaviside(margins, 0.5)}
        return {metric: np.stack([each, np.ones_like(each)], 1) for metric, each in values.items()}


class LossEvaluator:
    """Scores a network as it is at the time. An example is some windows, each of which must fit a row."""

    def __init__(
        self, network: Network, examples: Sequence[Sequence[Window]], check_cancel: Callable[[], None]
    ) -> None:
        self._count = len(examples)
        self._owners = {id(line): number for number, lines in enumerate(examples) for line in lines}
        self._lines = [line for lines in examples for line in lines]
        self._context = max([_MIN_CONTEXT, *(line.size for line in self._lines)])
        self._pass = ScorePass(network, 1, self._context)
        self._check_cancel = check_cancel

    def losses(self) -> Losses:
        found = Losses(np.zeros((self._count, 2)), np.zeros(self._count), np.zeros(self._count))
        for owner, signs, losses, ranks in self._windows():
            found.tally[owner] += losses[signs > 0].sum(), (signs > 0).sum()
            found.rejected[owner] += losses[signs < 0].sum()
            found.worst_rank[owner] = max(found.worst_rank[owner], ranks.max())
        return found

    def close(self) -> None:
        self._pass.close()

    def _windows(self) -> Iterator[tuple[int, NDArray[np.int64], Floats, Floats]]:
        for row in packed(self._lines, self._context):
            self._check_cancel()
            batch = Batch.of([row], self._context, bos=0)  # each window has its own start
            losses, ranks = self._pass.run(batch)
            signs = signs_of(batch)[0]
            end = 0
            for line in row:
                places = slice(end, end + line.size)
                yield self._owners[id(line)], signs[places], losses[places], ranks[places]
                end = places.stop


def losses_of(
    network: Network, examples: Sequence[Sequence[Window]], check_cancel: Callable[[], None]
) -> Losses:
    evaluator = LossEvaluator(network, examples, check_cancel)
    try:
        return evaluator.losses()
    finally:
        evaluator.close()
