"""New events for the websockets. Those that wait at the same place share one read of the store."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from starlette.concurrency import run_in_threadpool

from keytune_service.errors import Busy, Denied
from keytune_service.store.events import PAGE
from keytune_service.store.store import Store

_SECONDS_A_SUBSCRIBER = 0.004
"""Events gather for this long, so waking many subscribers costs no more than few."""


class Place(NamedTuple):
    session: str
    digest: str | None
    """Of the session's token, if that is what opened it."""
    seq: int


Page = list[tuple[int, str]]


class Feed:
    """For the event loop alone."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._subscribers = Counter[str]()
        self._reads = dict[Place, asyncio.Task[Page]]()
        self._waiting = dict[Place, int]()

    @contextmanager
    def subscribed(self, session: str) -> Iterator[None]:
        most = self._store.limits.max_subscribers
        if self._subscribers.total() >= most or self._subscribers[session] >= most // 2:
            raise Busy("There are too many subscribers. Close one, or try again later.")
        self._subscribers[session] += 1
        try:
            yield
        finally:
            self._subscribers -= Counter([session])

    async def after(self, place: Place) -> Page:
        """The next events, when there are some. Raises `NotFound` or `Denied` once there can be none."""
        if place not in self._reads:
            self._reads[place] = asyncio.create_task(self._await_news(place))
            self._waiting[place] = 0
        self._waiting[place] += 1
        try:
            return await asyncio.shield(self._reads[place])
        finally:
            self._waiting[place] -= 1
            if not self._waiting[place]:
                del self._waiting[place]
                self._reads.pop(place).cancel()

    async def _await_news(self, place: Place) -> Page:
        loop = asyncio.get_running_loop()
        news = asyncio.Event()
        with self._store.events.watch(
            place.session, lambda: news.is_set() or loop.call_soon_threadsafe(news.set)
        ):
            page = await run_in_threadpool(self._read, place)
            while len(page) < PAGE:
                if not page:
                    await news.wait()
                await asyncio.sleep(_SECONDS_A_SUBSCRIBER * self._subscribers.total())
                news.clear()  # before reading, so that an event that comes meanwhile is not slept through
                page = await run_in_threadpool(self._read, place)
                if page:
                    break
            return page

    def _read(self, place: Place) -> Page:
        with self._store.transaction():
            self._store.sessions.require(place.session)
            if place.digest and self._store.sessions.opened_by(place.digest) != place.session:
                raise Denied("The token has been revoked.")
            return self._store.events.after(place.session, place.seq)
