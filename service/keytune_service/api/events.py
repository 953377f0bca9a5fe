"""The websocket: a session's events from any point, and then live."""

import asyncio
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query, WebSocket, WebSocketDisconnect
from starlette.concurrency import run_in_threadpool

from keytune import InputError
from keytune_service.api.dependencies import MAX_INTEGER, OwnSession, TheStore
from keytune_service.errors import NotFound
from keytune_service.store.store import Store

router = APIRouter()


@router.websocket("/v1/sessions/{session_id}/events")
async def follow_events(
    socket: WebSocket,
    session: OwnSession,
    store: TheStore,
    after: Annotated[int, Query(ge=0, le=MAX_INTEGER)] = 0,
) -> None:
    if after > (last := await run_in_threadpool(store.events.last_seq, session)):
        raise InputError(f"after: the session's last event is {last}, so {after} would skip the next ones.")
    await socket.accept()
    async with asyncio.TaskGroup() as tasks:
        sending = tasks.create_task(_send(socket, store, session, after))
        while (await socket.receive())["type"] != "websocket.disconnect":
            pass  # clients have nothing to say, but their leaving shows only here
        sending.cancel()


async def _send(socket: WebSocket, store: Store, session: str, seq: int) -> None:
    loop, news = asyncio.get_running_loop(), asyncio.Event()
    with (
        store.events.watch(session, lambda: loop.call_soon_threadsafe(news.set)),
        suppress(WebSocketDisconnect),
    ):
        while True:
            news.clear()  # before reading, so that an event that comes meanwhile is not slept through
            if page := await run_in_threadpool(store.events.after, session, seq):
                for _, body in page:
                    await socket.send_text(body)
                    await asyncio.sleep(0)  # a send does not yield, and a long replay must not hog the loop
                seq = page[-1][0]
                continue
            try:
                await run_in_threadpool(store.sessions.require, session)
            except NotFound:
                return await socket.close(reason="The session was deleted.")
            await news.wait()
