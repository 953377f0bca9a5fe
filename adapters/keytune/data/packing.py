"""Lines of tokens, dealt into rows of a fixed length, epoch after epoch."""

from collections.abc import Iterator, Sequence
from itertools import count, islice

import numpy as np

from keytune.data.batch import Row, Tokens, Window

_LOOK_AHEAD = 256


def windows(lines: Sequence[Tokens], context: int) -> list[Window]:
    """Windows in which every token is scored exactly once.

    A long line's later windows repeat a little of the one before, so that they do not teach the
    model that a message starts in mid-sentence.
    """
    lead = max(1, context // 8)
    return [
        Window(line[start : start + context], lead if start else 0)
        for line in lines
        for start in range(0, max(1, len(line) - lead), context - lead)
    ]


def packed_epoch(pieces: Sequence[Window], context: int, rng: np.random.Generator) -> Iterator[Row]:
    """Every window once, whole, in shuffled order but for those pulled forward to fill a row's end."""
    upcoming = (pieces[i] for i in rng.permutation(len(pieces)))
    waiting: list[Window] = []
    while waiting := [*waiting, *islice(upcoming, max(_LOOK_AHEAD, context) - len(waiting))]:
        row, room = [], context
        while waiting and len(waiting[0].tokens) <= room:
            row.append(waiting.pop(0))
            room -= len(row[-1].tokens)
        while room and (fits := [i for i, window in enumerate(waiting) if len(window.tokens) <= room]):
            row.append(waiting.pop(max(fits, key=lambda i: len(waiting[i].tokens))))
            room -= len(row[-1].tokens)
        yield row


def offset_epoch(pieces: Sequence[Window], context: int, rng: np.random.Generator) -> Iterator[Row]:
    """A row for each window, entered at a random token and filled with the windows after it.

    This is how the keyboard's own trainer samples, but that here they cannot attend to each other.
    """
    order = rng.permutation(len(pieces))
    for first in range(len(order)):
        row, room = [], context
        for place in count(first):
            tokens, lead = pieces[order[place % len(order)]]
            if place == first and (offset := int(rng.integers(len(tokens)))):
                tokens, lead = tokens[offset:], max(1, lead - offset)
            row.append(Window(tokens[:room], min(lead, room)))
            if (room := room - len(tokens)) <= 0:
                break
        yield row
