"""Work that ends when its client hangs up. By itself, a route goes on to its end."""

import asyncio
from collections.abc import AsyncIterable, Callable, Coroutine
from typing import Any, TypeVar

from starlette.requests import ClientDisconnect
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

_T = TypeVar("_T")


async def while_connected(receive: Receive, work: Coroutine[Any, Any, _T]) -> _T:
    """The work's result. If the client goes first, the work is cancelled. The body must have been read."""
    working = asyncio.create_task(work)
    watching = asyncio.create_task(_hangup(receive))
    try:
        await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
        if working.done():
            return working.result()
        raise ClientDisconnect
    finally:
        working.cancel()
        watching.cancel()


async def _hangup(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


class EventStream(StreamingResponse):
    """Server-sent events, each with one line of data. `close` is called however it ends."""

    media_type = "text/event-stream"

    def __init__(self, data: AsyncIterable[str], close: Callable[[], None]) -> None:
        super().__init__((f"data: {line}\n\n" async for line in data), headers={"Cache-Control": "no-store"})
        self._close = close

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await while_connected(receive, self.stream_response(send))
        finally:
            self._close()
