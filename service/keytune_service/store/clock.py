"""A steady time for the age of text, since the machine's clock can leap.

A clock that is a year ahead looks just like a server that was off for a year. So a long leap forward counts
only once it has lasted a day, and neither a step back nor the step that makes up for it counts.
"""

import time
from dataclasses import astuple, dataclass
from typing import NamedTuple

from keytune_service.store.database import Database

DAY = 86_400
_LONGEST_GAP = 31 * DAY  # that is believed at once
_NEVER_BELIEVED = 3650 * DAY  # such as from 1970 to today
_SLIGHT = 60  # seconds, in which the clock needs no new record


class Moment(NamedTuple):
    wall: float
    """The machine's time."""
    skew: float

    @property
    def steady(self) -> float:
        return self.wall - self.skew


@dataclass
class _Record:
    """The row of the table `clock`."""

    seen: float
    skew: float
    doubted: float
    leapt: float
    last_arrival: int


class Clock:
    def __init__(self, db: Database) -> None:
        self._db = db

    def now(self) -> Moment:
        with self._db.transaction():
            record = _Record(*self._db.rows("SELECT * FROM clock")[0])
            wall = time.time()
            gap = wall - record.seen
            if abs(gap) > _SLIGHT:
                if record.doubted > 0 and wall - record.leapt >= DAY:
                    self._believe(record)
                makes_up = 0 < -record.doubted <= gap
                if makes_up or not 0 < gap <= _LONGEST_GAP:
                    self._doubt(record, gap)
                record.seen = wall
                query = "UPDATE clock SET (seen, skew, doubted, leapt, last_arrival) = (?, ?, ?, ?, ?)"
                self._db.rows(query, *astuple(record))
        return Moment(wall, record.skew)

    def _doubt(self, record: _Record, leap: float) -> None:
        """The steady time stands still over a leap, unless it undoes the last one."""
        record.skew += leap
        record.leapt = record.seen + leap
        record.last_arrival = self._db.rows("SELECT max(arrival) FROM examples")[0][0] or 0
        together = record.doubted + leap
        if 0 <= together <= _LONGEST_GAP:  # 365 days ahead and 362 back: three have really passed
            record.skew -= together
            record.doubted = 0
        elif together < 0 < leap:  # 365 back and, much later, 60 ahead: the two are unrelated
            record.doubted = leap
        else:  # 365 ahead, or 20 back: time will tell
            record.doubted = together

    def _believe(self, record: _Record) -> None:
        """Text from before the leap ages by it, and later text does not."""
        if record.doubted < _NEVER_BELIEVED:
            record.skew -= record.doubted
            query = "UPDATE examples SET skew = skew - ? WHERE arrival > ?"
            self._db.rows(query, record.doubted, record.last_arrival)
        record.doubted = 0
