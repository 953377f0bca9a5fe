"""Two models' scores on the same examples, as changes with their intervals."""

import math

from keytune.evaluation.evaluator import Scores, Tally, mean
from keytune.events import Change, Metric

_NORMAL_95 = 1.96


def compare(before: Scores, after: Scores) -> dict[Metric, Change]:
    return {metric: _change(before[metric], after[metric]) for metric in Metric if metric in before}


def _change(before: Tally, after: Tally) -> Change:
    """Words in one message are alike, so the example is the unit of the paired error."""
    counts = before[:, 1]
    difference = mean(after) - mean(before)
    residuals = after[:, 0] - before[:, 0] - difference * counts
    freedom = max(1, int((counts > 0).sum()) - 1)
    error = math.sqrt(residuals @ residuals * (freedom + 1) / freedom) / counts.sum()
    margin = error * (_NORMAL_95 + 2.4 / freedom + 3 / freedom**2)  # Student's t, by its series
    return Change(before=mean(before), after=mean(after), low=difference - margin, high=difference + margin)
