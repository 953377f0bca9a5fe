"""Whether a pretrained file is better than what it started from."""

from typing import NamedTuple

from keytune.events import Metric
from keytune.keyboard.figures.gate import own_harm_in
from keytune.pretraining.typing_figures import Typed
from keytune.training.scores import Figures

_TYPING = Metric.KEYSTROKES_SAVED, Metric.AUTOCORRECT
_LOSS_SLACK = 0.005  # for a model that goes on, and is clearly better to type on


class Verdict(NamedTuple):
    accepted: bool
    reason: str
    figures: Figures


def judge(scored: Figures, typed: Typed, *, has_base: bool) -> Verdict:
    """`scored` is from all the held-out tokens, and `typed` from some words on the model of the app.

    Both count repaired typos. The app's figure is reported, but a fall in any one rejects the model.
    """
    both = scored | typed.figures
    figures = {metric: both[metric] for metric in Metric if metric in both}
    loss = figures[Metric.LOSS]
    start = "before" if has_base else "at random"
    reason = f"Its loss on held-out lines is {loss.after:.2f}, from {loss.before:.2f} {start}."
    trials = scored, *typed
    types_better = any(each[metric].low > 0 for each in trials for metric in _TYPING if metric in each)
    if loss.high >= 0 and not (has_base and types_better and loss.relative < _LOSS_SLACK):
        return Verdict(False, f"{reason} That is not clearly better.", figures)
    harm = next(filter(None, map(own_harm_in, trials)), None) if has_base else None
    return Verdict(not harm, harm or reason, figures)
