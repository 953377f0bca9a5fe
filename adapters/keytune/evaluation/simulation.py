"""Types a text on the app's model, and counts what the typist would feel. The docs define each figure."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from keytune.data.batch import Question
from keytune.data.corpus import Entry
from keytune.data.example import Correction
from keytune.data.lines import split_lines
from keytune.data.typist import TAPPED, Typist
from keytune.evaluation.app import App, Query
from keytune.evaluation.evaluator import Scores
from keytune.events import Metric

_WORD = re.compile(r"(?<!\S)[^\W\d_]++(?:'[^\W\d_]++)?+(?!\w)")
_MAX_LETTERS = 4  # typed before a word counts as not completed
_MAX_CONTEXT = 1024  # characters. The keyboard cuts a context to far fewer


class Spot(NamedTuple):
    """A word where it stands in a text."""

    example: int
    context: str
    word: str
    correction: Correction | None = None


def spots_in(entries: Iterable[Entry]) -> Iterator[Spot]:
    for number, (example, *_) in enumerate(entries):
        if isinstance(example, Correction):
            yield Spot(number, example.context, example.committed.strip(), example)
        else:
            for line in split_lines(example.text):
                yield from spots_of(number, line)


def spots_of(example: int, line: str) -> Iterator[Spot]:
    """The words of letters that start the line or follow a space."""
    for match in _WORD.finditer(line):
        yield Spot(example, line[max(0, match.start() - _MAX_CONTEXT) : match.start()], match[0])


def sample(spots: Sequence[Spot], count: int) -> list[Spot]:
    """Always the same ones, in the text's order."""
    return [spots[i] for i in sorted(np.random.default_rng(0).permutation(len(spots))[:count])]


_Slip = Callable[[Spot, Typist, np.random.Generator], Question]


def _hurried(spot: Spot, typist: Typist, rng: np.random.Generator) -> Question:
    recorded = spot.correction and typist.recorded(0, spot.correction)
    return recorded or typist.mistyped(0, spot.word, rng, as_taps=rng.random() < TAPPED)


def _with_wrong_keys(spot: Spot, typist: Typist, rng: np.random.Generator) -> Question:
    return typist.with_wrong_keys(0, spot.word, rng, as_taps=rng.random() < TAPPED)


class Simulation:
    """The same spots get the same typos, so two models' scores pair up."""

    def __init__(self, app: App, examples: int, dictionary: Sequence[str] = ()) -> None:
        self._app = app
        self._dictionary = dictionary
        self._tallies: Scores = defaultdict(lambda: np.zeros((examples, 2)))

    @property
    def scores(self) -> Scores:
        return {metric: tally for metric, tally in self._tallies.items() if tally[:, 1].any()}

    def await_next_word(self, spots: Sequence[Spot]) -> None:
        """Look at the suggestions before the first key of each word."""
        offers = self._app.offers(Query(spot.context, "", self._dictionary) for spot in spots)
        for spot, offer in zip(spots, offers, strict=True):
            self._count(Metric.TOP1, spot, spot.word in offer.words[:1])
            self._count(Metric.TOP3, spot, spot.word in offer.words)

    def pick_suggestions(self, spots: Sequence[Spot]) -> None:
        """Type each word a key at a time, and pick it as soon as it is offered. That types its space too."""
        if not self._app.typist:
            return
        for spot in spots:
            self._count(Metric.KEYSTROKES_SAVED, spot, 0, out_of=len(spot.word) + 1)
        waiting = spots
        for keys in range(_MAX_LETTERS + 1):
            asked = [spot for spot in waiting if keys < len(spot.word)]
            offers = self._app.offers(Query(s.context, s.word[:keys], self._dictionary) for s in asked)
            missed = []
            for spot, offer in zip(asked, offers, strict=True):
                if spot.word in offer.words:
                    self._count(Metric.KEYSTROKES_SAVED, spot, len(spot.word) - keys, out_of=0)
                else:
                    missed.append(spot)
            waiting = self._typable(missed)

    def mistype(self, spots: Sequence[Spot]) -> None:
        """Type each word of three letters or more in a hurry, or as its correction recorded it."""
        self._repair(spots, _hurried)

    def hit_wrong_keys(self, spots: Sequence[Spot]) -> None:
        """A hurried word often has no wrong letter. These all do, which shows a model that copies them."""
        self._repair(spots, _with_wrong_keys)

    def type_well(self, spots: Sequence[Spot]) -> None:
        """Type each word without a slip, and press the space bar."""
        spots = self._typable(spots)
        offers = self._app.offers(Query(spot.context, spot.word, self._dictionary) for spot in spots)
        for spot, offer in zip(spots, offers, strict=True):
            self._count(Metric.REPLACED, spot, offer.autocorrects)

    def _typable(self, spots: Sequence[Spot]) -> list[Spot]:
        typist = self._app.typist
        return [spot for spot in spots if typist and typist.has_keys_for(spot.word)]

    def _repair(self, spots: Sequence[Spot], slip: _Slip) -> None:
        typist = self._app.typist
        if not typist:
            return
        rng = np.random.default_rng(0)
        spots = [spot for spot in self._typable(spots) if len(spot.word) > 2]
        offers = self._app.offers(self._query(spot, slip(spot, typist, rng), typist) for spot in spots)
        for spot, offer in zip(spots, offers, strict=True):
            self._count(Metric.AUTOCORRECT, spot, spot.word.lower() in map(str.lower, offer.words[:1]))

    def _query(self, spot: Spot, question: Question, typist: Typist) -> Query:
        typed = typist.letters_in(question)
        if spot.word[0].isupper():
            typed = typed.capitalize()
        return Query(spot.context, typed, self._dictionary, question.offsets)

    def _count(self, metric: Metric, spot: Spot, amount: int, out_of: int = 1) -> None:
        self._tallies[metric][spot.example] += amount, out_of
