"""A session's events from any point: a page at a time, or over a websocket that goes on to follow them."""

import asyncio
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response, WebSocket, WebSocketDisconnect, status

from keytune import InputError
from keytune_service.api.dependencies import MAX_INTEGER, OwnSession, TheCaller, TheService, TheStore
from keytune_service.api.feed import Feed, Place
from keytune_service.errors import Denied, NotFound
from keytune_service.store.changes import Changes
from keytune_service.wire import Event

PROTOCOL = "keytune"
_PATH = "/v1/sessions/{session_id}/events"

router = APIRouter(tags=["events"])
socket_router = APIRouter()


def _start(
    session: OwnSession,
    store: TheStore,
    caller: TheCaller,
    after: Annotated[int, Query(ge=0, le=MAX_INTEGER, description="The last `seq` seen.")] = 0,
) -> Place:
    if after > (last := store.events.last_seq(session)):
        raise InputError(f"after: the session's last event is {last}, so {after} would skip the next ones.")
    return Place(session, caller.digest, after)


Start = Annotated[Place, Depends(_start)]


@router.get(_PATH, response_model=list[Event])
def list_events(start: Start, store: TheStore) -> Response:
    """The next events, up to 256.

    As a **websocket**, this address sends each of them as a text message, and then follows. A browser
    offers the subprotocols `keytune` and `bearer.TOKEN` in place of the header. With `changes=true`, it also
    sends `{"type": "changed"}`, without a `seq`, when a request or expiry may have changed the session.
    """
    page = store.events.after(start.session, start.seq)
    return Response(f"[{','.join(body for _, body in page)}]", media_type="application/json")


@socket_router.websocket(_PATH)
async def follow_events(socket: WebSocket, start: Start, service: TheService, changes: bool = False) -> None:
    with service.feed.subscribed(start.session):
        await socket.accept(PROTOCOL if PROTOCOL in socket.scope["subprotocols"] else None)
        async with asyncio.TaskGroup() as tasks:
            sending = [tasks.create_task(_send(socket, service.feed, start))]
            if changes:
                sending.append(tasks.create_task(_send_changes(socket, service.store.changes, start.session)))
            while (await socket.receive())["type"] != "websocket.disconnect":
                pass  # clients have nothing to say, but their leaving shows only here
            for task in sending:
                task.cancel()


async def _send_changes(socket: WebSocket, changes: Changes, session: str) -> None:
    """The first is sent at once, for what happened while the socket was opening."""
    loop = asyncio.get_running_loop()
    changed = asyncio.Event()
    with (
        changes.watch(session, lambda: loop.call_soon_threadsafe(changed.set)),
        suppress(WebSocketDisconnect, RuntimeError),
    ):
        while True:
            await socket.send_json({"type": "changed"})
            await changed.wait()
            changed.clear()


async def _send(socket: WebSocket, feed: Feed, place: Place) -> None:
    with suppress(WebSocketDisconnect, RuntimeError):  # the second if the server has closed it first
        try:
            while True:
                page = await feed.after(place)
                for _, body in page:
                    await socket.send_text(body)
                place = place._replace(seq=page[-1][0])
        except NotFound:
            await socket.close(reason="The session was deleted.")
        except Denied as refusal:
            await socket.close(status.WS_1008_POLICY_VIOLATION, str(refusal))
