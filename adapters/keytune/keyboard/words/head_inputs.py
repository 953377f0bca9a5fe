"""What the head reads at the lessons' places. A fit changes the head alone, so each is computed once."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keytune.data.batch import Batch, Row, Tokens, Window
from keytune.data.packing import packed
from keytune.engine.network import Network
from keytune.engine.passes import StatesPass
from keytune.ggml.formats import Floats
from keytune.keyboard.words.lessons import CONTEXT

_ROWS = 2


class ScoredPlaces(NamedTuple):
    states: Floats  # [places, width]
    targets: Tokens
    taught: NDArray[np.bool_]
    in_text: NDArray[np.bool_]
    answer_lengths: NDArray[np.intp]


class _Known(NamedTuple):
    window: Window
    """Held, so that no other gets its id."""
    places: ScoredPlaces


class HeadInputs:
    """For the network as it is now."""

    def __init__(self, network: Network, bos: int, check_cancel: Callable[[], None]) -> None:
        self._network = network
        self._bos = bos
        self._check_cancel = check_cancel
        self._known: dict[int, _Known] = {}

    def of(self, windows: Sequence[Window]) -> ScoredPlaces:
        """In the windows' order. The last call's are known by their identity, and kept if they come again."""
        wanted = {id(window): window for window in windows}
        self._known = {key: known for key, known in self._known.items() if key in wanted}
        rows = packed((window for key, window in wanted.items() if key not in self._known), CONTEXT)
        with closing(StatesPass(self._network, _ROWS, CONTEXT)) as forward:
            while some := list(islice(rows, _ROWS)):
                self._check_cancel()
                batch = Batch.of(some, CONTEXT, self._bos, _ROWS)
                places = _scored_places(batch, forward.run(batch))
                self._known |= {id(known.window): known for known in _by_window(some, places)}
        by_window = (self._known[id(window)].places for window in windows)
        return ScoredPlaces._make(np.concatenate(field) for field in zip(*by_window, strict=True))


def _scored_places(batch: Batch, states: Floats) -> ScoredPlaces:
    scored = batch.scored
    runs = (batch.starts + CONTEXT * np.arange(_ROWS)[:, None])[scored]
    in_text = (batch.starts == batch.origins)[scored]
    taught = batch.anchors[scored] == 0
    return ScoredPlaces(states, batch.targets[scored], taught, in_text, np.bincount(runs)[runs])


def _by_window(rows: Sequence[Row], places: ScoredPlaces) -> Iterator[_Known]:
    end = 0
    for window in (window for row in rows for window in row):
        start = end
        end += window.scored_places
        yield _Known(window, ScoredPlaces._make(field[start:end] for field in places))
