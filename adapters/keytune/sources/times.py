"""Dates and times. They only order the messages, so one that cannot be read is simply unknown.

dateparser reads the words: months, halves of the day and zones, in many languages. It takes milliseconds
for each stamp, so the digits are swapped for fixed ones first. The calls then depend on the words that a chat
uses, and not on its length.
"""

import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import lru_cache
from itertools import islice, pairwise
from typing import NamedTuple

_LANGUAGES = "en de fr es pt it nl pl cs ru uk tr sv da nb fi hu ro el id vi th ar fa he hi zh ja ko"
_DATE = re.compile(r"(?<![\d:])(\d{1,4})([./-]) ?(\d\d?)[./-] ?(\d{1,4})(?!\d)")
_CLOCK = re.compile(r"(?<![\d+])(\d\d?)(?:[:.]| ?h ?)(\d\d)(?:(?:[:.]| min )(\d\d(?:\.\d+)?)(?: s\b)?)?")
_CLOCK_IN_WORDS = re.compile(
    r"(?i)(?<![\d+])(\d\d?)"
    r"(?: ?[時时点시](?: ?(\d\d?) ?[分분](?: ?(\d\d?) ?[秒초])?)?| ?h\b|(?= ?[ap]\.? ?m\b))"
)
_NUMBER_OF_DATE = re.compile(
    r"(?i)\d\d?:00(?: ?[ap]m)?(?: ?-[\d:]+)?|(?:\+|gmt ?-|utc ?-)[\d:]+"  # to pass over the clock and a zone
    r"|(?P<number>\d+)(?:st|nd|rd|th|er)?"
)
_ZONE_THEN_YEAR = re.compile(r"( [+-]\d\d:?\d\d)( \d{4})$")
_NUMBER = re.compile(r"\d{1,19}(?:[.,]\d+)?(?:[eE]\+?\d\d?)?")
_FIXED_DAY = date(2000, 1, 31)
_FIXED_DAY_OF_MONTH = 28  # every month has it, and it is no month's number
_DAY_S = 86_400
_SPREADSHEET_EPOCH = 25_569
_EARLIEST = datetime(1990, 1, 1, tzinfo=UTC).timestamp()
_LONGEST_STAMP = 64
_MAX_SPELLINGS = 20_000
_MAX_UNREADABLE = 100  # giving up on one takes ten times as long


class _Parts(NamedTuple):
    """A stamp, taken apart."""

    seconds: float
    """To add to the time that the words give."""
    words: str = ""
    """For dateparser, with fixed numbers."""
    year_and_day: tuple[int, int] | None = None
    """The stamp's own, where its month is left in the words."""


def unix_times(stamps: Iterable[str], order: str) -> Iterator[float | None]:
    """One for each stamp. A time before 1990 or years from now is of another calendar, and so unknown."""
    latest = time.time() + 366 * _DAY_S
    known: dict[str, datetime | None] = {}
    unreadable = 0
    for stamp in stamps:
        seconds, words, year_and_day = _taken_apart(" ".join(stamp[:_LONGEST_STAMP].split()), order)
        if words and words not in known and len(known) < _MAX_SPELLINGS and unreadable < _MAX_UNREADABLE:
            known[words] = _parsed(words)
            unreadable += known[words] is None
        start = _on_its_day(known.get(words), year_and_day) if words else 0
        yield start + seconds if start is not None and _EARLIEST < start + seconds < latest else None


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


def _taken_apart(stamp: str, order: str) -> _Parts:
    if _NUMBER.fullmatch(stamp) and len(stamp) != len("20251224"):
        return _Parts(_from_number(float(stamp.replace(",", "."))))
    with suppress(ValueError):
        return _Parts(_seconds(datetime.fromisoformat(stamp)))
    seconds = 0.0
    found = _DATE.search(stamp)
    if found:
        day = _day(found, order)
        if not day:
            return _Parts(0)
        seconds += (day - _FIXED_DAY).total_seconds()
        stamp = stamp.replace(found[0], _FIXED_DAY.isoformat())
    clock = _CLOCK.search(stamp) or _CLOCK_IN_WORDS.search(stamp)
    if clock:
        hour = 12 if int(clock[1]) == 12 else 1  # AM and PM move every other hour alike
        seconds += 3600 * (int(clock[1]) - hour) + 60 * int(clock[2] or 0) + float(clock[3] or 0)
        stamp = f"{stamp[: clock.start()]}{hour}:00{stamp[clock.end() :]}"
    stamp = stamp.replace(". m.", ".m.")  # Spanish writes "p. m."
    stamp = _ZONE_THEN_YEAR.sub(r"\2\1", stamp)  # Twitter's order, which dateparser does not know
    return _Parts(seconds, stamp) if found else _Parts(seconds, *_with_fixed_year_and_day(stamp))


@lru_cache(maxsize=16)  # a day's messages come together
def _with_fixed_year_and_day(stamp: str) -> tuple[str, tuple[int, int] | None]:
    """The words of a date such as `24 Dec 25` or `2025年12月24日`, and its own year and day."""
    numbers = [found for found in _NUMBER_OF_DATE.finditer(stamp) if found["number"]]
    if len(numbers) not in (2, 3):
        return stamp, None
    if int(numbers[0]["number"]) > 31:  # the year is first, and so the day is last
        numbers.reverse()
    *day_and_month, year = numbers
    if len(year["number"]) not in (2, 4) or any(len(found["number"]) > 2 for found in day_and_month):
        return stamp, None
    day = next((found for found in day_and_month if int(found["number"]) > 12), day_and_month[0])
    fixed = {year.span(): str(_FIXED_DAY.year), day.span(): str(_FIXED_DAY_OF_MONTH)}
    words = _NUMBER_OF_DATE.sub(lambda found: fixed.get(found.span(), found[0]), stamp)
    return words, (_whole_year(int(year["number"])), int(day["number"]))


def _whole_year(year: int) -> int:
    """As strptime reads one of two digits."""
    return year if year > 99 else year + (1900 if year > 68 else 2000)


def _on_its_day(moment: datetime | None, year_and_day: tuple[int, int] | None) -> float | None:
    if moment and year_and_day:
        year, day = year_and_day
        try:
            moment = moment.replace(year=year, day=day)
        except ValueError:
            return None
    return _seconds(moment) if moment else None


@lru_cache(maxsize=_MAX_SPELLINGS)  # the files of a folder share their spellings
def _parsed(stamp: str) -> datetime | None:
    import dateparser

    return dateparser.parse(
        stamp,
        languages=_LANGUAGES.split(),
        settings={
            "DATE_ORDER": "DMY",
            "STRICT_PARSING": True,
            "PARSERS": ["absolute-time"],
            "SKIP_TOKENS": ["t", "kl", "klo"],
        },
    )


def _seconds(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _from_number(number: float) -> float:
    if number < 80_000:  # a spreadsheet's days
        return round((number - _SPREADSHEET_EPOCH) * _DAY_S, 0)
    while number > 1e11:  # milliseconds, or finer
        number /= 1000
    return number
