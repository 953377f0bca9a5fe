"""Whether a written model is better than the one that it would replace, and whether it does harm."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from keytune.data.corpus import Entry
from keytune.data.typist import Typist
from keytune.engine.network import Network
from keytune.evaluation.comparison import compare
from keytune.evaluation.evaluator import Evaluator, Scores
from keytune.evaluation.predict import Predictor, can_suggest
from keytune.events import Change, Metric
from keytune.ggml.device import Device
from keytune.model import open_model

GENERAL_LINES = 320
"""How many of the base's own lines stand in for general text."""
GENERAL_LIMIT = 0.03
"""By how much the loss on general text may exceed the base's."""
_GENERAL_AUTOCORRECT_SLACK = 0.03
_GENERAL = {Metric.LOSS: Metric.GENERAL_LOSS, Metric.AUTOCORRECT: Metric.GENERAL_AUTOCORRECT}
_MUST_NOT_FALL = {
    Metric.TOP1: "The first suggestion is right less often",
    Metric.TOP3: "The right word is among the suggestions less often",
    Metric.KEYSTROKES_SAVED: "It saves fewer keystrokes",
    Metric.AUTOCORRECT: "It corrects fewer typos",
}
_PROBES = 3

Figures = dict[Metric, Change]


@dataclass(frozen=True)
class Scorer:
    """Scores model files, exactly as they are stored."""

    own: Sequence[Entry]
    general: Sequence[Entry]
    typist: Typist | None
    threads: int
    check_cancel: Callable[[], None]

    def scores(self, path: Path, *, own: bool = True, general: bool = True) -> Scores:
        with open_model(path) as model, Device(self.threads) as device:
            network = Network(device, model.file, model.shape)
            evaluator = Evaluator(network, model.tokenizer, self.check_cancel)
            scores = evaluator.scores(self.own if own else [], self.typist)
            on_general = evaluator.scores(self.general if general else [], self.typist, complete=False)
        return scores | {_GENERAL[name]: tally for name, tally in on_general.items() if name in _GENERAL}

    def suggests(self, path: Path) -> bool:
        """Whether the keyboard's search finds a word after the starts of some general lines."""
        with open_model(path) as model:
            if not can_suggest(model):
                return False
        starts = (model.tokenizer.decode(e.lines[0].tokens[:4].tolist()) for e in self.general[:_PROBES])
        with Predictor(path, threads=self.threads) as predictor:
            return all(map(predictor.predict, starts))


class Gate:
    """General text is always compared with the base, so that small harms cannot pile up over many runs."""

    def __init__(self, scorer: Scorer, base: Path, current: Path) -> None:
        self._scorer = scorer
        self._base = base
        self._current = current
        self._before: Scores | None = None

    def before(self) -> Scores:
        """The scores to beat. Finding them, once, takes about as long as examining a candidate."""
        if self._before is None:
            own = self._scorer.scores(self._current, general=False)
            self._before = own | self._scorer.scores(self._base, own=False)
        return self._before

    def examine(self, candidate: Path) -> tuple[Figures, str | None]:
        """The figures, and why the model may not replace the current one, if it may not."""
        figures = compare(self.before(), self._scorer.scores(candidate))
        reason = objection(figures)
        if not reason and not self._scorer.suggests(candidate) and self._scorer.suggests(self._current):
            reason = "It leaves the keyboard without suggestions."
        return figures, reason


def objection(figures: Figures) -> str | None:
    """Loss, which is the least noisy, must show a gain. The other figures need only show no harm."""
    general = figures[Metric.GENERAL_LOSS]
    if general.relative > GENERAL_LIMIT:
        return f"Its loss on general text is {general.relative:.1%} higher; the limit is {GENERAL_LIMIT:.0%}."
    typos = figures.get(Metric.GENERAL_AUTOCORRECT)
    if typos and typos.high < -_GENERAL_AUTOCORRECT_SLACK:
        return f"It corrects fewer typos in general text: {typos.after:.1%}, down from {typos.before:.1%}."
    for metric, harm in _MUST_NOT_FALL.items():
        figure = figures.get(metric)
        if figure and figure.high < 0:
            return f"{harm}: {figure.after:.1%}, down from {figure.before:.1%}."
    loss = figures.get(Metric.LOSS)
    if loss and loss.high >= 0:
        return (
            f"It is not clearly better on the newest examples: the loss changes by {loss.relative:+.1%}, "
            f"and the interval reaches {loss.high / loss.before:+.1%}."
        )
    return None
