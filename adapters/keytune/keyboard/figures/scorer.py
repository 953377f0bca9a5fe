"""Every figure of a model file as it is stored: its losses, and what typing on it is like."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Self

from keytune.data.entry import Entry
from keytune.engine.network import Network
from keytune.engine.tiled import Rounding
from keytune.events import Metric, OnShare, ignore, part_of
from keytune.ggml.device import Device
from keytune.keyboard.app.app import App, Query
from keytune.keyboard.app.features import suits_the_app
from keytune.keyboard.app.typist import Typist
from keytune.keyboard.figures.evaluator import Evaluator
from keytune.keyboard.figures.simulation import (
    Remembered,
    Simulation,
    Spot,
    remembered_at,
    sample,
    spots_in,
    spots_of,
)
from keytune.model import Model, open_model
from keytune.training.scores import Scores

GENERAL_LINES = 320
"""How many of the base's own lines stand in for general text."""
TYPED_WORDS = 500
_MORE_WORDS = 4  # times as many
_NEXT_WORDS = 4  # for each word that is typed. They take one question each, and change the least
_MIN_GENERAL_WORDS = 100
MADE_UP_DICTIONARY = "Amara", "Lindqvist", "kombucha", "Oaxaca", "ttyl"
_WITH_DICTIONARY = {
    Metric.KEYSTROKES_SAVED: Metric.DICTIONARY_KEYSTROKES_SAVED,
    Metric.AUTOCORRECT: Metric.DICTIONARY_AUTOCORRECT,
}
_GENERAL = {
    Metric.LOSS: Metric.GENERAL_LOSS,
    Metric.AUTOCORRECT: Metric.GENERAL_AUTOCORRECT,
    Metric.REPLACED: Metric.GENERAL_REPLACED,
}
_PROBES = 3
_EARLIER_EXAMPLES = 5000  # about as many as fill the history


@dataclass(frozen=True)
class Scorer:
    """A model that is no keyboard's cannot be typed on, so its words are judged by their tokens' ranks."""

    own: Sequence[Entry]
    general: Sequence[Entry]
    typist_of: Callable[[Model], Typist | None]
    """A tap is a mix of the file's own embeddings, so each file needs its own typist."""
    threads: int
    check_cancel: Callable[[], None]
    dictionary: Sequence[str] = ()
    words: int = TYPED_WORDS
    """The most of the person's words that are typed. Half as many are typed with a dictionary."""
    earlier: Sequence[Entry] = ()
    """What they typed before, oldest first. The keyboard's history starts with it."""
    rounding: Rounding = Rounding.NONE

    def scores(
        self, path: Path, on_share: OnShare = ignore, *, own: bool = True, general: bool = True
    ) -> Scores:
        scores: Scores = {}
        with self._opened(path) as (model, evaluator, app):
            if own:
                scores |= evaluator.scores(self.own)
                on_share(0.1)
            if general:
                scores |= _renamed(evaluator.scores(self.general), _GENERAL)
            if own and suits_the_app(model):
                scores |= self._typed_own(app, part_of(on_share, 0.2, 0.8))
            if general and suits_the_app(model):
                scores |= _renamed(self._typed_general(app, model), _GENERAL)
        return scores

    def on_more_words(self) -> Self | None:
        """None if the text has no more, or if there is no time even for the usual number."""
        has_more = self.words >= TYPED_WORDS and len(self._spots) > self.words // 2
        return replace(self, words=_MORE_WORDS * self.words) if has_more else None

    def own_typing(self, path: Path, on_share: OnShare) -> Scores:
        with self._opened(path) as (model, _, app):
            return self._typed_own(app, on_share) if suits_the_app(model) else {}

    def own_loss(self, path: Path) -> Scores:
        with self._opened(path) as (_, evaluator, _):
            return _renamed(evaluator.scores(self.own), {Metric.LOSS: Metric.LOSS})

    def suggests(self, path: Path) -> bool:
        """Whether the keyboard's search finds a word after the starts of some general lines."""
        with self._opened(path) as (model, _, app):
            if not (suits_the_app(model) or model.tokenizer.space_leads):
                return False
            starts = (model.tokenizer.decode(e.lines[0].tokens[:4].tolist()) for e in self.general[:_PROBES])
            return all(any(offer.words) for offer in app.offers(map(Query, starts)))

    @cached_property
    def _spots(self) -> list[Spot]:
        return list(spots_in(self.own))

    @cached_property
    def _remembered(self) -> list[Remembered]:
        typed = chain(spots_in(self.earlier[-_EARLIER_EXAMPLES:]), self._spots)
        return remembered_at(sample(self._spots, self.words), typed)

    @contextmanager
    def _opened(self, path: Path) -> Iterator[tuple[Model, Evaluator, App]]:
        with open_model(path) as model, Device(self.threads) as device:
            network = Network(device, model.file, model.shape, rounding=self.rounding)
            evaluator = Evaluator(network, model.tokenizer, self.check_cancel)
            yield model, evaluator, App(network, model.tokenizer, self.typist_of(model), self.check_cancel)

    def _typed_own(self, app: App, on_share: OnShare) -> Scores:
        on_share(0)
        scores = self._typed(app)
        on_share(2 / 3)
        scores |= self._typed_with_dictionary(app)
        on_share(1)
        return scores

    def _typed(self, app: App) -> Scores:
        spots = sample(self._spots, self.words)
        simulation = Simulation(app, len(self.own))
        simulation.await_next_word(sample(self._spots, _NEXT_WORDS * self.words))
        simulation.pick_from_bar(spots, self._remembered)
        simulation.mistype(spots)
        simulation.type_well(spots)
        return simulation.run()

    def _typed_with_dictionary(self, app: App) -> Scores:
        spots = sample(self._spots, self.words // 2)
        simulation = Simulation(app, len(self.own), self.dictionary or MADE_UP_DICTIONARY)
        simulation.pick_suggestions(spots)
        simulation.mistype(spots)
        return _renamed(simulation.run(), _WITH_DICTIONARY)

    def _typed_general(self, app: App, model: Model) -> Scores:
        """Each word once, since it is the rarer ones that suffer. A line's last may be cut off."""
        lines = (model.tokenizer.decode(entry.lines[0].tokens.tolist()) for entry in self.general)
        spots = (spot for number, line in enumerate(lines) for spot in [*spots_of(number, line)][:-1])
        distinct = sorted({spot.word.lower(): spot for spot in spots}.values())
        chosen = sample(distinct, min(self.words, max(len(self._spots), _MIN_GENERAL_WORDS)))
        simulation = Simulation(app, len(self.general))
        simulation.mistype(chosen)
        simulation.type_well(chosen)
        return simulation.run()


def _renamed(scores: Scores, names: dict[Metric, Metric]) -> Scores:
    return {names[metric]: tally for metric, tally in scores.items() if metric in names}
