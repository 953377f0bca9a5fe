"""Types a text on the app's model, and counts what the typist would feel. The docs define each figure."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice, zip_longest
from typing import NamedTuple

import numpy as np

from keytune.data.batch import Question
from keytune.data.entry import Entry
from keytune.data.example import Correction
from keytune.events import Metric
from keytune.keyboard.app.app import App, Offer, Query
from keytune.keyboard.app.bar import Choice, choices_of, shown
from keytune.keyboard.app.history import History, starts_sentence
from keytune.keyboard.app.standing import IsEnough, Standing, shows_place_of
from keytune.keyboard.app.typist import TAPPED, Typist
from keytune.text.lines import split_lines
from keytune.training.scores import Scores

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


Remembered = list[list[Choice]]
"""What the typing history suggests at a spot, after each number of its letters."""


def remembered_at(chosen: Sequence[Spot], typed: Iterable[Spot]) -> list[Remembered]:
    """The history learns each `typed` word in turn, the chosen among them, so it knows none too soon."""
    history = History()
    found: list[Remembered] = []
    for spot in typed:
        if len(found) < len(chosen) and spot is chosen[len(found)]:
            found.append([choices_of(history, spot.context, start) for start in starts_of(spot.word)])
        history.learn(spot.context, spot.word)
    return found


def starts_of(word: str) -> list[str]:
    return [word[:keys] for keys in range(min(_MAX_LETTERS + 1, len(word)))]


def keys_saved(word: str, bars: Iterable[list[str]]) -> tuple[int, int]:
    """By picking it from the first bar that shows it, and out of how many. Each bar is a letter later."""
    pressed = next((keys for keys, words in enumerate(bars) if word in words), len(word))
    return len(word) - pressed, len(word) + 1


_Slip = Callable[[Spot, Typist, np.random.Generator], Question]


def _hurried(spot: Spot, typist: Typist, rng: np.random.Generator) -> Question:
    recorded = spot.correction and typist.recorded(0, spot.correction)
    return recorded or typist.mistyped(0, spot.word, rng, as_taps=rng.random() < TAPPED)


def _with_wrong_keys(spot: Spot, typist: Typist, rng: np.random.Generator) -> Question:
    return typist.with_wrong_keys(0, spot.word, rng, as_taps=rng.random() < TAPPED)


class _Trial(NamedTuple):
    """What is asked at one spot, and how the answers are counted."""

    spot: Spot
    queries: list[Query]
    is_enough: IsEnough | None
    tally: Callable[[Spot, list[Offer]], None]


class Simulation:
    """Say what to type, and then `run` it. The same spots get the same typos, so scores pair up."""

    def __init__(self, app: App, examples: int, dictionary: Sequence[str] = ()) -> None:
        self._app = app
        self._dictionary = dictionary
        self._trials: list[_Trial] = []
        self._tallies: Scores = defaultdict(lambda: np.zeros((examples, 2)))

    def run(self) -> Scores:
        """The scores so far. It types in the text's order, so that each context is computed once."""
        trials = sorted(self._trials, key=lambda trial: (trial.spot.example, trial.spot.context))
        self._trials = []
        asked = ((query, trial.is_enough) for trial in trials for query in trial.queries)
        offers = iter(self._app.partial_offers(asked))
        for spot, queries, _, tally in trials:
            tally(spot, list(islice(offers, len(queries))))
        return {metric: self._tallies[metric] for metric in Metric if metric in self._tallies}

    def await_next_word(self, spots: Sequence[Spot]) -> None:
        """Look at the suggestions before the first key of each word."""
        for spot in spots:
            queries = [self._query(spot)]
            self._trials.append(_Trial(spot, queries, shows_place_of(spot.word), self._count_next))

    def pick_suggestions(self, spots: Sequence[Spot]) -> None:
        """Type each word a key at a time, and pick it as soon as it is offered. That types its space too."""
        for spot in spots if self._app.typist else ():
            self._trials.append(_Trial(spot, self._begun(spot), shows_place_of(spot.word), self._count_saved))

    def pick_from_bar(self, spots: Sequence[Spot], remembered: Sequence[Remembered]) -> None:
        """The same, and also on the whole bar. There every word's score counts, so no search stops early."""
        for spot, choices in zip(spots, remembered, strict=True) if self._app.typist else ():
            tally = partial(self._count_saved_on_bar, choices)
            self._trials.append(_Trial(spot, self._begun(spot), None, tally))

    def mistype(self, spots: Sequence[Spot]) -> None:
        """Type each word of three letters or more in a hurry, or as its correction recorded it."""
        self._repair(spots, _hurried)

    def hit_wrong_keys(self, spots: Sequence[Spot]) -> None:
        """A hurried word often has no wrong letter. These all do, which shows a model that copies them."""
        self._repair(spots, _with_wrong_keys)

    def type_well(self, spots: Sequence[Spot]) -> None:
        """Type each word without a slip, and press the space bar."""
        for spot in filter(self._is_typable, spots):
            queries = [self._query(spot, spot.word)]
            self._trials.append(_Trial(spot, queries, Standing.keeps_typed, self._count_replaced))

    def _is_typable(self, spot: Spot) -> bool:
        return bool(self._app.typist and self._app.typist.has_keys_for(spot.word))

    def _begun(self, spot: Spot) -> list[Query]:
        return [
            self._query(spot, typed) for typed in (starts_of(spot.word) if self._is_typable(spot) else [""])
        ]

    def _repair(self, spots: Sequence[Spot], slip: _Slip) -> None:
        typist = self._app.typist
        rng = np.random.default_rng(0)
        for spot in spots:
            if typist and self._is_typable(spot) and len(spot.word) > 2:
                question = slip(spot, typist, rng)
                typed = typist.letters_in(question)
                query = self._query(spot, typed.capitalize() if spot.word[0].isupper() else typed)
                queries = [query._replace(offsets=question.offsets)]
                self._trials.append(_Trial(spot, queries, shows_place_of(spot.word), self._count_repaired))

    def _query(self, spot: Spot, typed: str = "") -> Query:
        return Query(spot.context, typed, self._dictionary)

    def _count_next(self, spot: Spot, offers: list[Offer]) -> None:
        self._count(Metric.TOP1, spot, spot.word in offers[0].words[:1])
        self._count(Metric.TOP3, spot, spot.word in offers[0].words)

    def _count_saved(self, spot: Spot, offers: list[Offer]) -> None:
        self._count_keys(Metric.KEYSTROKES_SAVED, spot, (offer.words for offer in offers))

    def _count_saved_on_bar(self, remembered: Remembered, spot: Spot, offers: list[Offer]) -> None:
        def bars(answers: list[Offer]) -> Iterator[list[str]]:
            for keys, (offer, choices) in enumerate(zip_longest(answers, remembered)):
                shift = spot.word[0].isupper() and (keys > 0 or starts_sentence(spot.context))
                yield shown(offer, choices, spot.word[:keys], shift=shift)

        self._count_saved(spot, offers)
        self._count_keys(Metric.BAR_KEYSTROKES_SAVED, spot, bars(offers))
        self._count_keys(Metric.NO_MODEL_KEYSTROKES_SAVED, spot, bars([]))

    def _count_keys(self, metric: Metric, spot: Spot, bars: Iterable[list[str]]) -> None:
        self._count(metric, spot, *keys_saved(spot.word, bars))

    def _count_repaired(self, spot: Spot, offers: list[Offer]) -> None:
        self._count(Metric.AUTOCORRECT, spot, spot.word.lower() in map(str.lower, offers[0].words[:1]))

    def _count_replaced(self, spot: Spot, offers: list[Offer]) -> None:
        self._count(Metric.REPLACED, spot, offers[0].autocorrects)

    def _count(self, metric: Metric, spot: Spot, amount: int, out_of: int = 1) -> None:
        self._tallies[metric][spot.example] += amount, out_of
