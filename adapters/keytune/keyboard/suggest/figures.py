"""Types a text on a `Suggester`, with the words and the typos that the app's model is measured on."""

import string
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

import numpy as np
from pydantic import BaseModel

from keytune.data.entry import Entry
from keytune.keyboard.app.layout import Layout
from keytune.keyboard.app.standing import is_as_typed
from keytune.keyboard.app.typist import TAPPED, Taps, has_keys_for, hurried_taps
from keytune.keyboard.figures.simulation import Spot, keys_saved, sample, spots_in, starts_of
from keytune.keyboard.suggest.suggester import Suggester
from keytune.keyboard.suggest.terms import LONGEST_WORD


class SuggesterFigures(BaseModel):
    """As those of the same names, for keytune's own suggestions. Null if no word could be typed so."""

    top1: float | None = None
    top3: float | None = None
    keystrokes_saved: float | None = None
    autocorrect: float | None = None
    replaced: float | None = None


def suggester_figures(
    suggester: Suggester, entries: Sequence[Entry], layout: Layout, words: int
) -> SuggesterFigures:
    """On a sample of so many words. Each example is learned after it is typed."""
    rng = np.random.default_rng(0)
    tallies = defaultdict[str, list[tuple[int, int]]](list)
    learned = 0
    for spot in sample(list(spots_in(entries)), words):
        for entry in entries[learned : spot.example]:
            suggester.learn(entry.example)
        learned = spot.example
        context, word = spot.context, spot.word
        if not 0 < len(word) <= LONGEST_WORD:
            continue
        next_words = _shown(suggester, context, "")
        tallies["top1"].append((word in next_words[:1], 1))
        tallies["top3"].append((word in next_words, 1))
        completions = (_shown(suggester, context, typed) for typed in starts_of(word)[1:])
        tallies["keystrokes_saved"].append(keys_saved(word, chain([next_words], completions)))
        correction = suggester.suggest(context, word).autocorrect
        tallies["replaced"].append((bool(correction and not is_as_typed(correction, word)), 1))
        if len(word) > 2 and has_keys_for(word):
            first = _shown(suggester, context, *_mistyped(spot, layout, rng))[:1]
            tallies["autocorrect"].append((word.lower() in map(str.lower, first), 1))
    return SuggesterFigures(**{name: np.divide(*np.sum(tally, 0)) for name, tally in tallies.items()})


def _shown(suggester: Suggester, context: str, typed: str, taps: Taps | None = None) -> list[str]:
    return [each.word for each in suggester.suggest(context, typed, taps=taps).suggestions]


def _mistyped(spot: Spot, layout: Layout, rng: np.random.Generator) -> tuple[str, Taps | None]:
    """As its correction recorded it, or else in a hurry."""
    if spot.correction and 0 < len(spot.correction.typed) <= LONGEST_WORD:
        return spot.correction.typed, spot.correction.taps
    has_taps = rng.random() < TAPPED
    taps = hurried_taps(spot.word, layout, rng)
    typed = "".join(string.ascii_lowercase[key] for key in layout.nearest(taps))
    return typed.capitalize() if spot.word[0].isupper() else typed, taps.tolist() if has_taps else None
