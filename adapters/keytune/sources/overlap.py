"""Which messages of an export are stored already, though the export gives them other times.

An export has the phone's local time, so after a journey or a change of clocks all of it is some hours off.
And a short export may have been read with day and month the wrong way round, which a longer one settles.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from keytune.data.example import Correction, Example, final_text

_ZONE_STEP_S = 900
_DAY_S = 86_400
_SHORT_BYTES = 24
_NEARBY = 2  # messages on either side


def already_stored(
    new: Sequence[Example | Correction], stored: Iterable[tuple[int, Example | Correction]]
) -> dict[int, int]:
    """The index of each new example that is a stored one, with that one's number. Each answers for only one.

    At another time, a short message counts only if a different one near it is off by just as much. So the
    "ok" of another chat stays.
    """
    texts = list(map(final_text, new))
    times = _Times(set(texts), stored)
    exact = ((index, times.take(texts[index], example.time)) for index, example in enumerate(new))
    found = {index: number for index, number in exact if number is not None}
    shifts = {
        index: times.near(texts[index], example.time)
        for index, example in enumerate(new)
        if index not in found and example.time is not None and times.has(texts[index])
    }
    for index, candidates in shifts.items():
        nearby = range(index - _NEARBY, index + _NEARBY + 1)
        backed = {shift for near in nearby for shift in shifts.get(near, ()) if texts[near] != texts[index]}
        is_long = is_distinctive(new[index])
        for shift, time in candidates.items():
            if (is_long or shift in backed) and (number := times.take(texts[index], time)) is not None:
                found[index] = number
                break
    return found


def is_distinctive(example: Example | Correction) -> bool:
    """Whether it is too long to be typed twice by chance."""
    return len(final_text(example).encode(errors="replace")) > _SHORT_BYTES


def may_be_one_moment(first: float | None, second: float | None) -> bool:
    """Whether two exports could give one message those times."""
    if first is None or second is None:
        return False
    shifts = (int(second) - reading for reading in _readings(int(first)))
    return any(abs(shift) < _DAY_S and shift % _ZONE_STEP_S == 0 for shift in shifts)


class _Times:
    """Those of the stored examples that have one of some texts, in whole seconds."""

    def __init__(self, texts: set[str], stored: Iterable[tuple[int, Example | Correction]]) -> None:
        self._unclaimed = defaultdict[tuple[str, int], list[int]](list)
        for number, example in stored:
            if example.time is not None and final_text(example) in texts:
                self._unclaimed[final_text(example), int(example.time)].append(number)
        self._days = defaultdict[tuple[str, int, int], list[int]](list)
        for text, time in self._unclaimed:
            self._days[text, time // _DAY_S, time % _ZONE_STEP_S].append(time)
        self._texts = {text for text, _ in self._unclaimed}

    def has(self, text: str) -> bool:
        return text in self._texts

    def take(self, text: str, time: float | None) -> int | None:
        numbers = None if time is None else self._unclaimed.get((text, int(time)))
        return numbers.pop() if numbers else None

    def near(self, text: str, time: float) -> dict[int, int]:
        """By their shift: the stored times that another zone, or day and month swapped, would give."""
        found = {}
        for reading in _readings(int(time)):
            for day in range(reading // _DAY_S - 1, reading // _DAY_S + 2):
                for other in self._days.get((text, day, reading % _ZONE_STEP_S), ()):
                    if abs(other - reading) < _DAY_S:
                        found[other - reading] = other
        return found


def _readings(time: int) -> list[int]:
    with suppress(ValueError, OSError):  # the second is Windows', for a time before 1970
        moment = datetime.fromtimestamp(time, UTC)
        return [time, int(moment.replace(month=moment.day, day=moment.month).timestamp())]
    return [time]
