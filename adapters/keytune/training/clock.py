"""A job's time: how much it has used, how much is left, and the rests that keep it to its CPU share."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event as Flag
from threading import Lock

from keytune.errors import Cancelled

_AIM, _LIMIT = 0.99, 1.07  # of the budget
_SHORTEST_REST = 0.005


class OutOfTime(Exception):
    """The time budget does not reach to a verdict."""


class Clock:
    def __init__(self, cancel: Flag, budget: float | None, share: float | None, spent: float = 0.0) -> None:
        self._cancel, self._budget, self._share = cancel, budget or math.inf, share or 1.0
        self._start, self._deadline = time.monotonic() - spent, self._budget * _LIMIT
        self._woke, self._resting = (time.monotonic(), time.process_time()), Lock()
        self.waiting_is_work = False
        """As it is for a GPU."""

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._start

    @property
    def left(self) -> float:
        """Seconds until the job should end. It is stopped only somewhat later."""
        return self._budget * _AIM - self.seconds

    @property
    def complaint(self) -> str:
        """For a job that has run out of time."""
        return f"A time budget of {self._budget:g} s is too short for this job here. Raise it."

    def set(self, seconds: float) -> None:
        self._start = time.monotonic() - seconds

    def tick(self) -> None:
        """Call it between pieces of work, from any thread. It rests, and stops a job that must stop."""
        if self._share < 1:
            self._rest()
        if self._cancel.is_set():
            raise Cancelled
        if self.seconds > self._deadline:
            raise OutOfTime

    @contextmanager
    def timing(self, times: dict[str, float], name: str) -> Iterator[None]:
        """Note how long a piece of work takes, with the rest that it earns."""
        self.tick()
        start = self.seconds
        yield
        self.tick()
        times[name] = self.seconds - start

    @contextmanager
    def sparing(self, seconds: float) -> Iterator[None]:
        """Run out of time early enough for one more piece of work, which nothing then stops."""
        self._deadline -= seconds
        try:
            yield
        finally:
            self._deadline = math.inf

    def _rest(self) -> None:
        with self._resting:  # the other threads of a pool wait here too
            # Time spent waiting, as for the caller's next example, earns no rest.
            worked = time.monotonic() - self._woke[0]
            if not self.waiting_is_work:
                worked = min(worked, time.process_time() - self._woke[1])
            if (rest := worked * (1 / self._share - 1)) >= _SHORTEST_REST:
                self._cancel.wait(min(rest, self._deadline - self.seconds))
                self._woke = time.monotonic(), time.process_time()
