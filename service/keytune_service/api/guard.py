"""What every request passes before a route sees it: its Host and Origin, its token, and its body's limits.

As middleware, it closes a new route by default, and turns a stranger away before any body is read.
"""

import secrets
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import unquote

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from keytune import KeytuneError
from keytune_service.access.hosts import Hosts
from keytune_service.api.bodies import Bodies
from keytune_service.api.problems import answer_to
from keytune_service.log import log_unexpected
from keytune_service.store.sessions import Sessions, token_digest

_PUBLIC = "/", "/docs", "/openapi.json", "/health", "/v1/pair"
_PUBLIC_PREFIXES = "/page/", "/v1/downloads/"
_TOKEN_PROTOCOL = "bearer."


@dataclass(frozen=True)
class Caller:
    session: str | None = None
    """The one session that its token opens, or None for the owner."""
    digest: str | None = None
    """Of a session's token."""

    def may_open(self, session: str | None) -> bool:
        return self.session in (None, session)


class Guard:
    def __init__(
        self, app: ASGIApp, owner_token: str, sessions: Sessions, hosts: Hosts, stall_s: float
    ) -> None:
        self._app = app
        self._sessions = sessions
        self._hosts = hosts
        self._owner_digest = token_digest(owner_token)
        self._bodies = Bodies(stall_s)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        try:
            headers = Headers(scope=scope)
            path = scope["path"]
            self._check_address(headers, scope["scheme"])
            if path not in _PUBLIC and not path.startswith(_PUBLIC_PREFIXES):
                scope["caller"] = await self._identify(headers, scope.get("subprotocols", ()))
            if scope["type"] == "websocket":
                return await self._app(scope, receive, send)
            with self._bodies.limited(receive, scope) as limited:
                await self._app(scope, self._while_valid(scope.get("caller"), limited), send)
        except ClientDisconnect:
            pass
        except (HTTPException, KeytuneError) as refusal:
            await answer_to(refusal, scope["path"])(scope, receive, send)
        except Exception as error:  # the server's own handler would log the message
            log_unexpected("answering a request", error)
            answer = answer_to(error, scope["path"])
            with suppress(RuntimeError):  # another may have begun
                await answer(scope, receive, send)
        return None

    def _while_valid(self, caller: Caller | None, receive: Receive) -> Receive:
        """Or a phone could hold back a body, and have it acted on after its token is revoked."""

        async def receive_and_check() -> Message:
            message = await receive()
            ended = message["type"] == "http.request" and not message.get("more_body")
            if ended and caller and caller.digest:
                await self._session_of(caller.digest)
            return message

        return receive_and_check

    def _check_address(self, headers: Headers, scheme: str) -> None:
        host = headers.get("host", "")
        if not self._hosts.allow_host(host):
            raise HTTPException(403, "The server does not answer to this Host. Start it with --allow-host.")
        if "origin" in headers and not self._hosts.allow_origin(headers["origin"], scheme, host):
            raise HTTPException(403, "Requests from a page of another Origin are refused.")

    async def _identify(self, headers: Headers, subprotocols: Iterable[str]) -> Caller:
        """A browser cannot give a websocket a header, and an address may be logged, so it uses a protocol."""
        scheme, _, token = headers.get("authorization", "").partition(" ")
        token = token.strip() if scheme.lower() == "bearer" else ""
        for protocol in subprotocols:
            if protocol.startswith(_TOKEN_PROTOCOL):
                token = unquote(protocol.removeprefix(_TOKEN_PROTOCOL))
        digest = token_digest(token)
        if secrets.compare_digest(digest, self._owner_digest):
            return Caller()
        return Caller(await self._session_of(digest), digest)

    async def _session_of(self, digest: str) -> str:
        session = await run_in_threadpool(self._sessions.opened_by, digest)
        if session:
            return session
        raise HTTPException(
            401, "Send a valid token as Authorization: Bearer TOKEN.", {"WWW-Authenticate": "Bearer"}
        )
