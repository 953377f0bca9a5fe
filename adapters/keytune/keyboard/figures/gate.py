"""Whether a written model is better than the one that it would replace, and whether it does harm."""

from functools import cached_property
from pathlib import Path

from keytune.events import Change, Metric, OnShare, ignore, part_of
from keytune.keyboard.figures.scorer import Scorer
from keytune.training.scores import Figures, Scores, compare

GENERAL_LIMIT = 0.03
"""By how much the loss on general text may exceed the base's, unless the text or its owner says more."""
_SLACK = 0.005  # with nine noisy figures, one would else fall by chance in every sixth run
_GENERAL_AUTOCORRECT_SLACK = 0.03
_MUST_NOT_FALL = {
    Metric.BAR_KEYSTROKES_SAVED: "On the whole suggestion bar, it saves fewer keystrokes",
    Metric.KEYSTROKES_SAVED: "It saves fewer keystrokes",
    Metric.AUTOCORRECT: "It corrects fewer typos",
    Metric.TOP3: "The right word is among the suggestions less often",
    Metric.TOP1: "The first suggestion is right less often",
    Metric.DICTIONARY_KEYSTROKES_SAVED: "With a personal dictionary, it saves fewer keystrokes",
    Metric.DICTIONARY_AUTOCORRECT: "With a personal dictionary, it corrects fewer typos",
}
_KEYSTROKES = Metric.BAR_KEYSTROKES_SAVED, Metric.KEYSTROKES_SAVED
_PART_OF_KEYSTROKES = Metric.TOP1, Metric.TOP3
"""Keystrokes saved counts the next words too. Where that is clearly higher, these may be lower."""
_NEAR_TIES = 0.02  # of the next words. Drills too weak to block a word already cost a third of that


class Gate:
    """General text is always compared with the base, so that small harms cannot pile up over many runs."""

    def __init__(
        self, scorer: Scorer, base: Path, current: Path, general_limit: float = GENERAL_LIMIT
    ) -> None:
        self.general_limit = general_limit
        self.scorer = scorer
        self._base = base
        self._current = current
        self._before: Scores | None = None
        self._base_loss: Scores = {}
        self._typed_on_more: Scores = {}

    def before(self, on_share: OnShare = ignore) -> Scores:
        """The scores to beat. Finding them, once, takes about as long as examining a candidate."""
        if self._before is None:
            if self._current == self._base:
                self._before = self.scorer.scores(self._base, on_share)
            else:
                self._base_loss = self.scorer.own_loss(self._base)
                own = self.scorer.scores(self._current, on_share, general=False)
                self._before = own | self.scorer.scores(self._base, on_share, own=False)
        return self._before

    def examine(self, candidate: Path, on_share: OnShare = ignore) -> tuple[Figures, str | None]:
        """The figures, and why the model may not replace the current one, if it may not.

        On so few words, one of the typing figures falls by chance now and then. More words then decide.
        """
        start = 0 if self._before else 0.5
        before = self.before(part_of(on_share, 0, start))
        after = self.scorer.scores(candidate, part_of(on_share, start, 1))
        figures = compare(before, after)
        reason = general_harm_in(figures, self.general_limit)
        if not reason and (own_harm_in(figures) or fall_on_the_bar(figures)):
            figures |= self._on_more_words(candidate, on_share)
        reason = reason or own_harm_in(figures)
        if not reason and Metric.LOSS in figures:
            from_base = compare(self._base_loss or before, after)[Metric.LOSS]
            reason = fall_on_the_bar(figures) or lack_of_gain(figures[Metric.LOSS], from_base)
        if not reason and not self.scorer.suggests(candidate) and self.scorer.suggests(self._current):
            reason = "It leaves the keyboard without suggestions."
        return figures, reason

    @cached_property
    def _scorer_on_more(self) -> Scorer | None:
        return self.scorer.on_more_words()

    def _on_more_words(self, candidate: Path, on_share: OnShare) -> Figures:
        scorer = self._scorer_on_more
        if not scorer:
            return {}
        if not self._typed_on_more:
            self._typed_on_more = scorer.own_typing(self._current, part_of(on_share, 0, 0.5))
        return compare(self._typed_on_more, scorer.own_typing(candidate, part_of(on_share, 0.5, 1)))


def harm_in(figures: Figures, general_limit: float = GENERAL_LIMIT) -> str | None:
    """The typing figures are noisy, so they need only show no harm."""
    return general_harm_in(figures, general_limit) or own_harm_in(figures)


def harm_of_lists(figures: Figures, general_limit: float = GENERAL_LIMIT) -> str | None:
    """Lists bring no gain to excuse the near ties that they flip. Keystrokes saved show if those matter."""
    is_typed = Metric.KEYSTROKES_SAVED in figures
    deciding = {
        metric: figure
        for metric, figure in figures.items()
        if not (is_typed and metric in _PART_OF_KEYSTROKES and figure.high > -_NEAR_TIES)
    }
    return harm_in(deciding, general_limit)


def general_harm_in(figures: Figures, limit: float) -> str | None:
    loss = figures[Metric.GENERAL_LOSS].relative
    if loss > limit:
        return f"Its loss on general text is {loss:.1%} higher; the limit is {limit:.1%}."
    typos = figures.get(Metric.GENERAL_AUTOCORRECT)
    if typos and typos.high < -_GENERAL_AUTOCORRECT_SLACK:
        return f"It corrects fewer typos in general text: {_from_to(typos)}."
    replaced = figures.get(Metric.GENERAL_REPLACED)
    if replaced and replaced.low > _SLACK:
        return f"It replaces more well-typed words of general text: {_from_to(replaced)}."
    return None


def own_harm_in(figures: Figures) -> str | None:
    replaced = figures.get(Metric.REPLACED)
    if replaced and replaced.low > _SLACK:
        return f"It replaces more well-typed words: {_from_to(replaced)}."
    saves_more = any(figures[metric].low > 0 for metric in _KEYSTROKES if metric in figures)
    excused = _PART_OF_KEYSTROKES if saves_more else ()
    for metric, harm in _MUST_NOT_FALL.items():
        figure = figures.get(metric)
        if figure and figure.high < -_SLACK and metric not in excused:
            return f"{harm}: {_from_to(figure)}."
    return None


def fall_on_the_bar(figures: Figures) -> str | None:
    """A model that is to be better gets no slack here. So few words seldom show a clear gain, though."""
    bar = figures.get(Metric.BAR_KEYSTROKES_SAVED)
    if bar and bar.high < 0:
        return f"{_MUST_NOT_FALL[Metric.BAR_KEYSTROKES_SAVED]}: {_from_to(bar)}."
    return None


def lost_gain(trial: Figures, final: Figures) -> str | None:
    """The report gives the trial model's gain, so the final one must at least reach its interval."""
    had, has = trial.get(Metric.LOSS), final.get(Metric.LOSS)
    if had and has and has.after - has.before > had.high:
        return (
            f"Its loss on the newest examples is {-has.relative:.1%} lower, "
            f"where the trial model's is {-had.relative:.1%} lower."
        )
    return None


def gain_in(figures: Figures) -> str:
    """What the held-out examples show of a model that has passed."""
    gain = -figures[Metric.LOSS].relative
    loss = f"Its loss on the newest examples, which it had not seen, is {gain:.1%} lower."
    bar = figures.get(Metric.BAR_KEYSTROKES_SAVED)
    if not bar:
        return loss
    change = "a clear gain" if bar.low > 0 else "no clear change"
    return (
        f"On the whole suggestion bar, it saves {bar.after:.1%} of keystrokes against {bar.before:.1%} "
        f"before: {change}. {loss}"
    )


def _from_to(figure: Change) -> str:
    return f"{figure.after:.1%}, {'up' if figure.after > figure.before else 'down'} from {figure.before:.1%}"


def lack_of_gain(from_current: Change, from_base: Change) -> str | None:
    """Loss is the least noisy figure. It must be below the current model's, and clearly below one of the two.

    A few days' messages mostly add too little to a tuned model for that step alone to be clear.
    """
    if from_current.high < 0:
        return None
    if from_base.high >= 0:
        return (
            "It is not clearly better on the newest examples: "
            f"the loss changes by {from_base.relative:+.1%}, "
            f"and the interval reaches {from_base.high / from_base.before:+.1%}."
        )
    if from_current.relative >= 0:
        return (
            "It is no better than the current model on the newest examples: "
            f"the loss changes by {from_current.relative:+.1%}."
        )
    return None
