"""A model's scores on some examples, and how two models' differ."""

import math

import numpy as np
from numpy.typing import NDArray

from keytune.events import Change, Metric

_NORMAL_95 = 1.96

Figures = dict[Metric, Change]
Tally = NDArray[np.float64]
"""[examples, 2]: a figure's sum in each example, and the count that it is divided by."""
Scores = dict[Metric, Tally]


def mean(tally: Tally) -> float:
    return float(tally[:, 0].sum() / tally[:, 1].sum())


def compare(before: Scores, after: Scores) -> Figures:
    """The figures that both have. One model may lack autocorrect, say, and the other not."""
    shared = (metric for metric in Metric if metric in before and metric in after)
    return {metric: _change(before[metric], after[metric]) for metric in shared}


def _change(before: Tally, after: Tally) -> Change:
    """Words in one message are alike, so the example is the unit of the paired error."""
    counts = before[:, 1]
    difference = mean(after) - mean(before)
    residuals = after[:, 0] - before[:, 0] - difference * counts
    freedom = max(1, int((counts > 0).sum()) - 1)
    error = math.sqrt(residuals @ residuals * (freedom + 1) / freedom) / counts.sum()
    margin = error * (_NORMAL_95 + 2.4 / freedom + 3 / freedom**2)  # Student's t, by its series
    return Change(before=mean(before), after=mean(after), low=difference - margin, high=difference + margin)
