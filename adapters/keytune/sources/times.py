"""Dates and times. They only order the messages, so one that cannot be read is simply unknown.

dateparser reads the words: months, halves of the day and zones, in many languages. It takes milliseconds
for each stamp, so the digits are swapped for fixed ones first, and a whole chat then needs only a few calls.
"""

import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import lru_cache
from itertools import islice, pairwise

_LANGUAGES = "en de fr es pt it nl pl cs ru uk tr sv da nb fi hu ro el id vi th ar fa he hi zh ja ko"
_DATE = re.compile(r"(?<![\d:])(\d{1,4})([./-]) ?(\d\d?)[./-] ?(\d{1,4})(?!\d)")
_CLOCK = re.compile(r"(?<![\d+])(\d\d?)(?:[:.]| ?h ?)(\d\d)(?:(?:[:.]| min )(\d\d(?:\.\d+)?)(?: s\b)?)?")
_NUMBER = re.compile(r"\d{1,19}(?:[.,]\d+)?(?:[eE]\+?\d\d?)?")
_FIXED_DAY = date(2000, 1, 31)
_DAY_S = 86_400
_SPREADSHEET_EPOCH = 25_569
_EARLIEST = datetime(1990, 1, 1, tzinfo=UTC).timestamp()
_LONGEST_STAMP = 64
_MAX_SPELLINGS = 20_000
_MAX_UNREADABLE = 100  # giving up on one takes ten times as long


def unix_times(stamps: Iterable[str], order: str) -> Iterator[float | None]:
    """One for each stamp. A time before 1990 or years from now is of another calendar, and so unknown."""
    latest = time.time() + 366 * _DAY_S
    known: dict[str, float | None] = {"": None}
    unreadable = 0
    for stamp in stamps:
        words, seconds = _taken_apart(" ".join(stamp[:_LONGEST_STAMP].split()), order)
        if words and words not in known and len(known) < _MAX_SPELLINGS and unreadable < _MAX_UNREADABLE:
            known[words] = _parsed(words)
            unreadable += known[words] is None
        seconds += known.get(words) or 0
        is_read = not words or known.get(words) is not None
        yield seconds if is_read and _EARLIEST < seconds < latest else None


def date_order(stamps: Iterable[str]) -> str:
    """DMY, MDY or YMD: the one that makes most dates valid, and puts neighbouring messages closest."""
    days = {found[0]: found for stamp in stamps if (found := _DATE.search(stamp[:_LONGEST_STAMP]))}
    dates = list(islice(days.values(), _MAX_SPELLINGS))

    def misfit(order: str) -> tuple[int, int]:
        valid = list(filter(None, (_day(found, order) for found in dates)))
        return -len(valid), sum(abs(after - before).days for before, after in pairwise(valid))

    return min(_usual_orders(dates[0]), key=misfit) if dates else "DMY"


def _usual_orders(found: re.Match[str]) -> list[str]:
    """The likeliest first. East Asia starts with the year, and only Americans with the month."""
    if re.search(r"[\u4e00-\ud7a3]", found.string):
        return ["YMD", "DMY"]
    if found[2] == ".":
        return ["DMY", "YMD"]
    if found[2] == "/" and re.search(r"(?i)(?<![a-z])[ap]m\b", found.string):
        return ["MDY", "DMY", "YMD"]
    return ["DMY", "MDY", "YMD"]


def _day(found: re.Match[str], order: str) -> date | None:
    numbers = dict(zip("YMD" if len(found[1]) > 2 else order, map(int, found.group(1, 3, 4)), strict=True))
    with suppress(ValueError):
        day = date(numbers["Y"] + 2000 * (numbers["Y"] < 100), numbers["M"], numbers["D"])
        return day if day.year <= date.today().year + 1 else None
    return None


def _taken_apart(stamp: str, order: str) -> tuple[str, float]:
    """What is left for dateparser, if anything, and the seconds to add to its answer."""
    if _NUMBER.fullmatch(stamp) and len(stamp) != len("20251224"):
        return "", _from_number(float(stamp.replace(",", ".")))
    with suppress(ValueError):
        return "", _seconds(datetime.fromisoformat(stamp))
    seconds = 0.0
    found = _DATE.search(stamp)
    if found:
        day = _day(found, order)
        if not day:
            return "", 0
        seconds += (day - _FIXED_DAY).total_seconds()
        stamp = stamp.replace(found[0], _FIXED_DAY.isoformat())
    clock = _CLOCK.search(stamp)
    if clock:
        hour = 12 if int(clock[1]) == 12 else 1  # AM and PM move every other hour alike
        seconds += 3600 * (int(clock[1]) - hour) + 60 * int(clock[2]) + float(clock[3] or 0)
        stamp = stamp.replace(clock[0], f"{hour}:00", 1)
    return stamp.replace(". m.", ".m."), seconds  # Spanish writes "p. m."


@lru_cache(maxsize=_MAX_SPELLINGS)  # the files of a folder share their spellings
def _parsed(stamp: str) -> float | None:
    import dateparser

    moment = dateparser.parse(
        stamp,
        languages=_LANGUAGES.split(),
        settings={
            "DATE_ORDER": "DMY",
            "STRICT_PARSING": True,
            "PARSERS": ["absolute-time"],
            "SKIP_TOKENS": ["t", "kl", "klo"],
        },
    )
    return _seconds(moment) if moment else None


def _seconds(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _from_number(number: float) -> float:
    if number < 80_000:  # a spreadsheet's days
        return round((number - _SPREADSHEET_EPOCH) * _DAY_S, 0)
    while number > 1e11:  # milliseconds, or finer
        number /= 1000
    return number
