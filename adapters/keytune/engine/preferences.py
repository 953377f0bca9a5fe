"""Direct preference optimisation (Rafailov et al., 2023), as weights on the tokens' own losses.

A pair is a window whose answer is preferred to that of its question. Its margin is how much more the
adapter has raised the chosen answer's log-probability than the rejected one's, and its loss is
softplus(-beta * margin). The reference is the base, which runs on the same weights.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keytune.data.batch import Batch
from keytune.engine.network import Network
from keytune.engine.passes import ScorePass


class Weighed(NamedTuple):
    batch: Batch
    """With weights that give the gradient of the pairs' loss."""
    loss: float
    """Summed over the pairs."""
    pairs: int


def pair_losses(margins: NDArray[np.float64], beta: float) -> NDArray[np.float64]:
    return np.logaddexp(0, -beta * margins)


def signs_of(batch: Batch) -> NDArray[np.int64]:
    """[rows, context]: 1 in a chosen answer, -1 in a rejected one, and 0 elsewhere."""
    return np.where(batch.starts == batch.origins, 1, -1) * batch.scored


class PreferencePass:
    def __init__(self, network: Network, rows: int, context: int, beta: float) -> None:
        self._beta = beta
        self._policy = ScorePass(network, rows, context)
        self._reference = ScorePass(network.without_adapter(), rows, context)

    def weigh(self, batch: Batch) -> Weighed:
        rows, context = batch.scored.shape
        signs = signs_of(batch)[batch.scored]
        origins = batch.origins + context * np.arange(rows)[:, None]
        _, pair_of = np.unique(origins[batch.scored], return_inverse=True)
        gains = self._reference.measure(batch)[0] - self._policy.measure(batch)[0]
        margins = np.bincount(pair_of, signs * gains[batch.scored.ravel()]).astype(np.float64)
        losses = pair_losses(margins, self._beta)
        slopes = -self._beta * np.expm1(-losses)  # beta * sigmoid(-beta * margin)
        weights = np.zeros_like(batch.weights)
        weights[batch.scored] = signs * slopes[pair_of]
        return Weighed(replace(batch, weights=weights), float(losses.sum()), len(losses))

    def close(self) -> None:
        self._policy.close()
        self._reference.close()
