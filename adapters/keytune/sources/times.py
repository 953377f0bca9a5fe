"""Dates and times. They only order the messages, so one that cannot be read is simply unknown."""

import re
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import lru_cache
from itertools import islice, pairwise

_LANGUAGES = "en de fr es pt it nl pl cs ru uk tr sv da nb fi hu ro el id vi th ar fa he hi zh ja ko"
_DATE = re.compile(r"(?<![\d:])(\d{1,4})([./-]) ?(\d\d?)[./-] ?(\d{1,4})(?!\d)")
_CLOCK = re.compile(r"(?<![\d+])(\d\d?)(?:[:.]| ?h ?)(\d\d)(?:(?:[:.]| min )(\d\d(?:\.\d+)?)(?: s\b)?)?")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?(?:[eE]\+?\d\d?)?")
_EAST_ASIAN = re.compile(r"[\u4e00-\ud7a3]")
_DAY_S = 86_400
_SPREADSHEET_EPOCH = 25_569
_EARLIEST = datetime(1990, 1, 1, tzinfo=UTC).timestamp()
_LONGEST_STAMP = 64
# dateparser takes milliseconds for a stamp, and ten times that to give up on one.
_MAX_DAYS = 20_000
_MAX_UNREADABLE = 100


def unix_times(stamps: Sequence[str], order: str) -> list[float | None]:
    """One for each stamp. A time before 1990 or years from now is of another calendar, and so unknown."""
    latest = time.time() + 366 * _DAY_S
    reader = _Reader(order)
    times = (reader.read(stamp) if 0 < len(stamp) <= _LONGEST_STAMP else None for stamp in stamps)
    return [seconds if seconds and _EARLIEST < seconds < latest else None for seconds in times]


def date_order(stamps: Iterable[str]) -> str:
    """DMY, MDY or YMD: the one that makes most dates valid, and puts neighbouring messages closest."""
    days = {found[0]: found for stamp in stamps if (found := _DATE.search(stamp[:_LONGEST_STAMP]))}
    dates = list(islice(days.values(), _MAX_DAYS))
    return min(_usual_orders(dates[0]), key=lambda order: _misfit(dates, order)) if dates else "DMY"


def _usual_orders(found: re.Match[str]) -> list[str]:
    """The likeliest first. Only Americans start with the month, and they write no dots."""
    if _EAST_ASIAN.search(found.string):
        return ["YMD", "DMY"]
    if found[2] == ".":
        return ["DMY", "YMD"]
    if found[2] == "/" and re.search(r"(?i)(?<![a-z])[ap]m\b", found.string):
        return ["MDY", "DMY", "YMD"]
    return ["DMY", "MDY", "YMD"]


def _misfit(dates: list[re.Match[str]], order: str) -> tuple[int, int]:
    """How many dates are impossible in this order, and how many days lie between the others."""
    valid = []
    for found in dates:
        numbers = dict(zip(order, map(int, found.group(1, 3, 4)), strict=True))
        with suppress(ValueError):
            day = date(numbers["Y"] + 2000 * (numbers["Y"] < 100), numbers["M"], numbers["D"])
            if day.year <= date.today().year + 1:
                valid.append(day)
    return len(dates) - len(valid), sum(abs(after - before).days for before, after in pairwise(valid))


class _Reader:
    """A chat has a hundred stamps a day, so the clock is set aside and the library is asked once for all."""

    def __init__(self, order: str) -> None:
        self._order = order
        self._days: dict[str, float | None] = {}
        self._unreadable = 0

    def read(self, stamp: str) -> float | None:
        stamp = " ".join(stamp.split())
        if _NUMBER.fullmatch(stamp) and len(stamp) != len("20251224"):
            return _from_number(float(stamp.replace(",", ".")))
        with suppress(ValueError):
            return _seconds(datetime.fromisoformat(stamp))
        clock = _CLOCK.search(_DATE.sub(lambda found: " " * len(found[0]), stamp, count=1))
        if not clock:
            return self._ask(stamp)
        hour = int(clock[1])
        anchor = 12 if hour == 12 else 1  # AM and PM move every other hour alike
        start = self._ask(f"{stamp[: clock.start()]}{anchor}:00{stamp[clock.end() :]}")
        return start and start + 3600 * (hour - anchor) + 60 * int(clock[2]) + float(clock[3] or 0)

    def _ask(self, stamp: str) -> float | None:
        if stamp not in self._days and len(self._days) < _MAX_DAYS and self._unreadable < _MAX_UNREADABLE:
            self._days[stamp] = _parsed(stamp, self._order)
            self._unreadable += self._days[stamp] is None
        return self._days.get(stamp)


@lru_cache(maxsize=_MAX_DAYS)  # the files of a folder share their days
def _parsed(stamp: str, order: str) -> float | None:
    import dateparser

    moment = dateparser.parse(
        stamp.replace(". m.", ".m."),  # Spanish writes "p. m."
        languages=_LANGUAGES.split(),
        settings={
            "DATE_ORDER": order,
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
