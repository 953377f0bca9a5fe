"""What a chat model's figures say of it, in words."""

import math

from keytune.events import Change, Metric
from keytune.training.scores import Figures, Scores

GENERAL_LIMIT = 0.5
"""The share by which the loss may rise on the base's own answers. Those are its likeliest, so it is low."""
_LOW_LOSS = 0.2  # nats. Below it, a rise only looks large
_LEAST_KEPT = 0.85
_LEAST_MEASURED = 5  # examples. So few can all change alike by chance, which gives an interval of no width
_NORMAL_95 = 1.96
_MUST_NOT_FALL = {
    Metric.EXACT: "Fewer of its answers match",
    Metric.CHRF: "Its answers are further from the wanted ones",
    Metric.VALID_JSON: "Fewer of its answers are valid JSON",
}
_ADVICE = (
    "Lower --lr, or choose a finer --output-type. "
    "If it is meant to answer everything the new way, pass --preset chat --replay 0."
)


def telling(scores: Scores) -> Scores:
    """Without the figures that too few examples have, as with one chat among documents."""
    return {metric: each for metric, each in scores.items() if (each[:, 1] > 0).sum() >= _LEAST_MEASURED}


def objection_to(figures: Figures) -> str | None:
    """It must be clearly better than the model that it would replace, and clearly worse in nothing."""
    loss = figures[Metric.LOSS]
    if loss.high >= 0:
        return (
            f"It is not clearly better on held-out examples: the loss changes by {loss.relative:+.1%}, "
            f"and the interval reaches {loss.high / loss.before:+.1%}."
        )
    for metric, harm in _MUST_NOT_FALL.items():
        if metric in figures and figures[metric].high < 0:
            return f"{harm}: {figures[metric].after:.0%}, down from {figures[metric].before:.0%}."
    return None


def general_harm_in(figures: Figures, limit: float) -> str | None:
    if Metric.GENERAL_KEPT not in figures:
        return None
    kept = figures[Metric.GENERAL_KEPT].after
    if kept < _LEAST_KEPT:
        return f"It has lost its general answers: only {kept:.0%} are still like the base's. {_ADVICE}"
    loss = figures[Metric.GENERAL_LOSS]
    if loss.relative > limit and loss.after > _LOW_LOSS:
        return (
            f"Its loss on general answers is {loss.relative:.0%} higher; the limit is {limit:.0%}. {_ADVICE}"
        )
    return None


def gain_in(figures: Figures, examples: int) -> str:
    """What the held-out examples show, and how sure that is."""
    loss = f"Its loss on held-out examples is {-figures[Metric.LOSS].relative:.1%} lower."
    if Metric.PREFERRED in figures:
        share = figures[Metric.PREFERRED]
        gain = f"It has moved towards the chosen answer in {share.after:.0%} of {examples:,} held-out pairs."
    elif Metric.EXACT not in figures:
        return loss
    elif figures[Metric.EXACT].after:
        share = figures[Metric.EXACT]
        gain = f"{share.after:.0%} of its answers to {examples:,} held-out prompts match, against "
        gain += f"{share.before:.0%} before."
    else:
        chrf = figures[Metric.CHRF]
        return (
            f"None of its answers to {examples:,} held-out prompts matches exactly. "
            f"Their partial score is {chrf.after:.0%}, against {chrf.before:.0%} before. {loss}"
        )
    low, high = _wilson(share, examples)
    return f"{gain} On more like them, expect {low:.0%} to {high:.0%}. {loss}"


def _wilson(share: Change, count: int) -> tuple[float, float]:
    """The 95 % interval of a share, which holds for few examples too."""
    weight = _NORMAL_95**2 / count
    middle = (share.after + weight / 2) / (1 + weight)
    margin = math.sqrt(weight * share.after * (1 - share.after) + weight**2 / 4) / (1 + weight)
    return max(0, middle - margin), min(1, middle + margin)
