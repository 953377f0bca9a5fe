"""Lines of tokens, dealt into rows of a fixed length, epoch after epoch."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count, islice

import numpy as np

from keytune.data.batch import Row, Window

_LOOK_AHEAD = 256


def windows(lines: Iterable[Window], context: int) -> list[Window]:
    """Windows in which every token is scored exactly once.

    A long line's later windows repeat a little of the one before, so that they do not teach the
    model that a message starts in mid-sentence.
    """
    return [window for line in lines for window in _parts(line, context)]


def _parts(line: Window, context: int) -> list[Window]:
    """An answer makes sense only after all that came before it, so a conversation has one part at most."""
    if line.answers is not None:
        part = line.whole_answers(context)
        return [part] if part.size else []
    lead = max(1, context // 8)
    return [
        Window(
            line.tokens[start : start + context],
            max(line.lead - start, lead if start else 0),
            start=int(line.tokens[start - 1]) if start and line.start is not None else line.start,
        )
        for start in range(0, max(1, len(line.tokens) - lead), context - lead)
        if line.lead < start + context
    ]


def packed(pieces: Iterable[Window], context: int) -> Iterator[Row]:
    """Every window once, whole, in its order but for those pulled forward to fill a row's end."""
    upcoming = ((window.size, window) for window in pieces)
    waiting: list[tuple[int, Window]] = []
    while waiting := [*waiting, *islice(upcoming, max(_LOOK_AHEAD, context) - len(waiting))]:
        row = []
        room = context
        while waiting and waiting[0][0] <= room:
            room -= waiting[0][0]
            row.append(waiting.pop(0)[1])
        while room and (fits := [(size, -i) for i, (size, _) in enumerate(waiting) if size <= room]):
            size, place = max(fits)
            room -= size
            row.append(waiting.pop(-place)[1])
        if not row:
            raise ValueError("a window is longer than a row")
        yield row


def offset_epoch(pieces: Sequence[Window], context: int, rng: np.random.Generator) -> Iterator[Row]:
    """A row for each window, entered at a random token and filled with the windows after it.

    The keyboard's own trainer fills rows so, but uses a window once and lets them attend to each other.
    """
    order = rng.permutation(len(pieces))
    for first in range(len(order)):
        row = []
        room = context
        for place in count(first):
            tokens, lead, questions, anchor, *_ = window = pieces[order[place % len(order)]]
            if questions and window.size <= room:  # a correction is of use only whole
                row.append(window)
                room = room - window.size
                if room == 0:
                    break
                continue
            anchors = np.full(len(tokens), anchor, np.float32)
            if place == first and (offset := int(rng.integers(len(tokens)))):
                tokens = tokens[offset:]
                lead = max(1, lead - offset)
                anchors = anchors[offset:]
            row.append(Window(tokens[:room], min(lead, room), anchor=anchors[:room]))
            room = room - len(tokens)
            if room <= 0:
                break
        yield row
