"""Dates and times, however a file spells them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import pairwise

from keytune.errors import InputError
from keytune.sources.message import Message

# The beginnings of their English, German, French, Spanish, Portuguese, Italian and Dutch names.
_MONTHS = (
    "jan|jän|ene|gen", "f[eé][bv]", "m[aä]r|maa|mrz|mrt", "a[pbv]r", "ma[yig]|mei", "jun|juin|giu",
    "jul|juil|lug", "aug|ao[uû]|ago", "se[pt]", "o[ckut]t", "nov", "d[eéi][cz]",
)  # fmt: skip
_MONTH = rf"(?P<month>(?:{'|'.join(_MONTHS)})[^\W\d]{{0,7}})"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er)?"
_NAMED_DATES = (
    re.compile(
        rf"(?<![\d:]){_DAY}[ ./-]{{0,2}}(?:de )?{_MONTH}[ .,/-]{{0,3}}(?:de )?(?P<year>(?:\d\d){{1,2}})"
    ),
    re.compile(rf"{_MONTH}\.? {_DAY},? (?P<year>\d{{4}})"),
)
_DATE = re.compile(r"(?<![\d:])(\d{4}|\d\d?)([./年-]) ?(\d\d?)[./月-] ?(\d{4}|\d\d?)(?!\d)")
_CLOCK = re.compile(r"(\d\d?)(?::|\.| ?h ?)(\d\d)(?:[:.](\d\d(?:[.,]\d+)?))?")
_MORNING = re.compile(r"(?<![a-z])a\.? ?m\b|vorm|上午|凌晨|午前|오전|ص")
_AFTERNOON = re.compile(r"(?<![a-z])p\.? ?m\b|nachm|abends|下午|晚上|午後|오후|م")
_ZONE = re.compile(r"([+-])(\d\d?):?(\d\d)?\b")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?(?:e\+?\d\d?)?")
_NO_TIME = re.compile(r"|-|n/?a|null|none|nan|\d\d?:\d\d(?::\d\d)? ?(?:[ap]m)?")
_DAY_S = 86_400
_SPREADSHEET_EPOCH = 25_569


def unix_times(entries: Sequence[Message]) -> list[float | None]:
    """One for each entry. Day and month are taken in the same order throughout."""
    stamps = [" ".join(entry.stamp.lower().split()) for entry in entries]
    doubtful = next((date for date in map(_DATE.search, stamps) if date and len(date[1]) < 4), None)
    # Only Americans put the month first. They write slashes and a 12-hour clock, and never dots.
    american = bool(doubtful and doubtful[2] == "/" and _half_of_day(doubtful.string) is not None)
    readings = []
    faults = []
    for month_first in (american, not american):
        times: list[float | None] = []
        try:
            for stamp in stamps:
                times.append(None if _NO_TIME.fullmatch(stamp) else _unix_time(stamp, month_first))
        except ValueError:
            faults.append(len(times))
            continue
        if not doubtful or doubtful[2] == ".":
            return times
        readings.append(times)
    if not readings:
        place = entries[max(faults)].place
        raise InputError(
            f"the time in {place} is unclear. Write times like 2025-12-24 18:30, or remove them."
        )
    return min(readings, key=_distance)


def _distance(times: list[float | None]) -> float:
    """With day and month swapped, messages of neighbouring days lie a month apart."""
    return round(sum(abs(after - before) for before, after in pairwise(filter(None, times))))


def _unix_time(stamp: str, month_first: bool) -> float:
    if len(stamp) > 64:
        raise ValueError
    is_number = _NUMBER.fullmatch(stamp)
    if not is_number or len(stamp) == len("20251224"):
        with suppress(ValueError):
            moment = datetime.fromisoformat(stamp.upper())
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if is_number:
        return _from_number(float(stamp.replace(",", ".")))
    for pattern in _NAMED_DATES:
        stamp = pattern.sub(_numbered, stamp)
    date = _DATE.search(stamp)
    if not date:
        raise ValueError
    year, month, day = map(int, date.group(1, 3, 4))
    if len(date[1]) < 4:
        year, month, day = (day, year, month) if month_first else (day, month, year)
    midnight = datetime(year + 2000 * (year < 100), month, day, tzinfo=UTC).timestamp()
    return midnight + _seconds(f"{stamp[: date.start()]} {stamp[date.end() :]}")


def _from_number(number: float) -> float:
    if 30_000 < number < 80_000:  # a spreadsheet's days, from 1982 on
        return round((number - _SPREADSHEET_EPOCH) * _DAY_S, 0)
    while number > 1e11:  # milliseconds, or finer
        number /= 1000
    return number


def _numbered(date: re.Match[str]) -> str:
    month = next(number for number, start in enumerate(_MONTHS, 1) if re.match(start, date["month"]))
    return f"{date['year']:0>4}-{month}-{date['day']}"


def _seconds(stamp: str) -> float:
    """Since midnight in UTC, for what is left of a stamp without its date."""
    clock = _CLOCK.search(stamp)
    if not clock:
        return 0
    hour = int(clock[1])
    minute = int(clock[2])
    second = float((clock[3] or "0").replace(",", "."))
    if hour > 24 or minute > 59:
        raise ValueError
    if hour <= 12 and (half := _half_of_day(stamp)) is not None:
        hour = hour % 12 + 12 * half
    zone = _ZONE.search(stamp, clock.end())
    if zone:
        minute -= int(zone[1] + "1") * (60 * int(zone[2]) + int(zone[3] or 0))
    return 3600 * hour + 60 * minute + second


def _half_of_day(stamp: str) -> int | None:
    return 1 if _AFTERNOON.search(stamp) else 0 if _MORNING.search(stamp) else None
