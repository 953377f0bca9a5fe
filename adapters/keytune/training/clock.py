"""A job's time: how much it has used, how much is left, and the rests that keep it to its CPU share.

It reads `perf_counter`, since on Windows `monotonic` may not move at all during a step.
"""

import math
import time
from collections.abc import Callable
from threading import Event as Flag
from threading import Lock
from typing import TypeVar

from keytune.errors import Cancelled

_AIM = 0.99  # of the budget
_LIMIT = 1.07
_SHORTEST_REST = 0.005
_T = TypeVar("_T")


class OutOfTime(Exception):
    """The time budget does not reach to a verdict."""


class Clock:
    def __init__(
        self,
        cancel: Flag | None = None,
        budget: float | None = None,
        share: float | None = None,
        spent: float = 0,
        threads: int = 1,
    ) -> None:
        self._cancel = cancel or Flag()
        self._budget = budget or math.inf
        self._share = share or 1.0
        self._threads = threads
        self._start = time.perf_counter() - spent
        self._deadline = self._budget * _LIMIT
        self._woke = time.perf_counter(), time.process_time()
        self._resting = Lock()
        self.waiting_is_work = False
        """As it is for a GPU."""

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._start

    @property
    def left(self) -> float:
        """Seconds until the job should end. It is stopped only somewhat later."""
        return self._budget * _AIM - self.seconds

    @property
    def complaint(self) -> str:
        """For a job that has run out of time."""
        return f"A time budget of {self._budget:g} s is too short for this job here. Raise it."

    def set(self, seconds: float) -> None:
        self._start = time.perf_counter() - seconds

    def tick(self) -> None:
        """Call it between pieces of work, from any thread. It rests, and stops a job that must stop."""
        if self._share < 1:
            self._rest()
        if self._cancel.is_set():
            raise Cancelled
        if self.seconds > self._deadline:
            raise OutOfTime

    def timed(self, work: Callable[..., _T], *arguments: object) -> tuple[_T, float]:
        """Its result, and the seconds that it took with the rest that it earned."""
        self.tick()
        start = self.seconds
        result = work(*arguments)
        self.tick()
        return result, self.seconds - start

    def reserve(self, seconds: float) -> None:
        """Run out of time that much earlier, for the sake of work that follows `lift_deadline`."""
        self._deadline -= seconds

    def lift_deadline(self) -> None:
        """What has been trained is not thrown away for the time that it takes to write it."""
        self._deadline = math.inf

    def _rest(self) -> None:
        with self._resting:  # the other threads of a pool wait here too
            # Waiting, as for the caller's next example, earns no rest, and nor does a thread that is idle.
            worked = passed = time.perf_counter() - self._woke[0]
            if not self.waiting_is_work:
                worked = min(passed, (time.process_time() - self._woke[1]) / self._threads)
            rest = worked / self._share - passed
            if rest >= _SHORTEST_REST:
                self._cancel.wait(min(rest, self._deadline - self.seconds))
            if not 0 <= rest < _SHORTEST_REST:
                self._woke = time.perf_counter(), time.process_time()
