"""What typing the held-out lines on a written model is like."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from keytune.events import Metric
from keytune.keyboard.app.app import App, open_app
from keytune.keyboard.app.features import typist_of
from keytune.keyboard.app.typist import Typist
from keytune.keyboard.figures.scorer import MADE_UP_DICTIONARY
from keytune.keyboard.figures.simulation import Simulation, Spot, sample, spots_of
from keytune.model import open_model
from keytune.training.scores import Figures, Scores, compare
from keytune.training.setup import Setup

_LEAST_WORDS = 40
_MOST_WORDS = 1000
_MOST_WORK = 2.5e9  # words times parameters, so that a larger model takes no longer
_ROUND_WORDS = 10  # between two looks at the clock
_BUDGET_SHARE = 0.04
_MOST_SECONDS = 8.0


class Typed(NamedTuple):
    figures: Figures
    """As `evaluate` defines them."""
    wrong_keys: Figures
    """The typos repaired when every word has a wrong key. Only the verdict sees it."""


def typing_seconds(budget: float) -> float:
    """What a time budget sets aside."""
    return min(_MOST_SECONDS, _BUDGET_SHARE * budget)


def spots_to_type(lines: Sequence[str], parameters: int) -> list[Spot]:
    """The same for a run of any length, so that one run's figures are those that the next starts from."""
    affordable = min(_MOST_WORDS, int(_MOST_WORK / parameters))
    spots = [spot for number, line in enumerate(lines) for spot in spots_of(number, line)]
    return sample(spots, max(_LEAST_WORDS, affordable))


def typing_figures(setup: Setup, spots: Sequence[Spot], after: Path, before: Path | None) -> Typed:
    """Without a model `before`, they rise from zero: nothing is saved, repaired or replaced."""
    if not spots:
        return Typed({}, {})
    recipe = setup.recipe
    rounds = math.ceil(len(spots) / _ROUND_WORDS) if recipe.time_budget else 1
    with ExitStack() as stack:
        sittings = []
        for path in filter(None, (after, before)):
            app = stack.enter_context(
                open_app(path, _typist(path, recipe.layout), recipe.threads, setup.clock.tick)
            )
            sittings.append(_Sitting(app, spots[-1].example + 1))
        for first in range(rounds):  # each is from all over the lines, since the later ones may be left out
            for sitting in sittings:
                sitting.type(spots[first::rounds])
            if setup.clock.left < 0:
                break
    return Typed(
        _change(*(sitting.scores for sitting in sittings)),
        _change(*(sitting.wrong_key_scores for sitting in sittings)),
    )


def _change(after: Scores, before: Scores | None = None) -> Figures:
    nothing = {metric: tally * (0, 1) for metric, tally in after.items()}
    return compare(nothing if before is None else before, after)


class _Sitting:
    """One model, typed on with a personal dictionary and without."""

    def __init__(self, app: App, lines: int) -> None:
        self._plain = Simulation(app, lines)
        self._with_dictionary = Simulation(app, lines, MADE_UP_DICTIONARY)
        self._with_wrong_keys = Simulation(app, lines)
        self.scores: Scores = {}
        self.wrong_key_scores: Scores = {}

    def type(self, spots: Sequence[Spot]) -> None:
        self._plain.pick_suggestions(spots)
        self._plain.mistype(spots)
        self._plain.type_well(spots)
        self._with_dictionary.pick_suggestions(spots)
        self._with_wrong_keys.hit_wrong_keys(spots)
        self.scores = self._plain.run()
        self.wrong_key_scores = self._with_wrong_keys.run()
        saved = self._with_dictionary.run().get(Metric.KEYSTROKES_SAVED)
        if saved is not None:
            self.scores[Metric.DICTIONARY_KEYSTROKES_SAVED] = saved


def _typist(path: Path, layout: str) -> Typist | None:
    """Each file has its own letters' embeddings, of which taps are mixed."""
    with open_model(path) as model:
        return typist_of(model, None, layout)
