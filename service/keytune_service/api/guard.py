"""What every request passes before a route sees it: the token, then the size of its body.

As middleware, it closes a new route by default, and turns a stranger away before any body is read.
"""

import secrets
from dataclasses import dataclass

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from keytune.sources.reading import MAX_FILE_BYTES
from keytune_service.api.problems import problem
from keytune_service.log import log_unexpected
from keytune_service.store.sessions import Sessions

MAX_JSON_BYTES = 16 << 20
MAX_MODEL_BYTES = 1 << 30
_PUBLIC = {"/health"}


@dataclass(frozen=True)
class Caller:
    session: str | None
    """The one session that its token opens, or None for the owner."""

    def may_open(self, session: str | None) -> bool:
        return self.session in (None, session)


class Guard:
    def __init__(self, app: ASGIApp, owner_token: str, sessions: Sessions) -> None:
        self._app, self._owner_token, self._sessions = app, owner_token, sessions

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["path"] in _PUBLIC:
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        if not (caller := await self._identify(headers.get("authorization", ""))):
            refusal = problem(
                401, "Send a valid token as Authorization: Bearer TOKEN.", {"WWW-Authenticate": "Bearer"}
            )
            return await refusal(scope, receive, send)
        scope["caller"] = caller
        if scope["type"] == "websocket":
            return await self._app(scope, receive, send)

        limit = _body_limit(scope["path"])
        try:
            await self._app(scope, _limited(receive, limit, int(headers.get("content-length", 0))), send)
        except ClientDisconnect:
            pass
        except Exception as error:  # the server's own handler would log the message
            log_unexpected("answering a request", error)
            await problem(500, f"Unexpected {type(error).__name__}. The server's log has more.")(
                scope, receive, send
            )
        return None

    async def _identify(self, authorization: str) -> Caller | None:
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer":
            return None
        if secrets.compare_digest(token.strip().encode("latin-1"), self._owner_token.encode()):
            return Caller(None)
        session = await run_in_threadpool(self._sessions.opened_by, token.strip())
        return Caller(session) if session else None


def _body_limit(path: str) -> int:
    if path == "/v1/models":
        return MAX_MODEL_BYTES
    return MAX_FILE_BYTES if path.endswith("/imports") else MAX_JSON_BYTES


def _limited(receive: Receive, limit: int, declared: int) -> Receive:
    received = 0

    async def receive_within_limit() -> Message:
        nonlocal received
        if declared <= limit:
            message = await receive()
            if (received := received + len(message.get("body", b""))) <= limit:
                return message
        raise HTTPException(413, f"The body is over the limit of {limit >> 20} MiB.")

    return receive_within_limit
