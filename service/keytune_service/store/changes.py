"""Tells those who watch a session that something in it has changed. Nothing of that is stored."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Changes:
    def __init__(self) -> None:
        self._watchers: dict[Callable[[], object], str] = {}

    @contextmanager
    def watch(self, session: str, on_change: Callable[[], object]) -> Iterator[None]:
        """`on_change` is called from any thread, and must not block."""
        self._watchers[on_change] = session
        try:
            yield
        finally:
            del self._watchers[on_change]

    def announce(self, session: str | None) -> None:
        """None stands for every session."""
        for on_change, watched in self._watchers.copy().items():
            if session in (None, watched):
                on_change()
