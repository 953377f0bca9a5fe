"""uvicorn, made quiet when idle and firm with a websocket client that does not read.

uvicorn keeps its Date header fresh with a timer. Here the clock is read when a response is sent.
"""

import asyncio
import signal
import socket
import ssl
from collections.abc import Callable
from email.utils import formatdate
from typing import Any

import h11
import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.http11 import Request

_SEND_BYTES = 32 << 10


class QuietServer(uvicorn.Server):
    """It sleeps until a signal comes, where uvicorn's own wakes ten times a second to look for one."""

    def __init__(
        self, config: uvicorn.Config, on_start: Callable[[], None], on_stop: Callable[[], None]
    ) -> None:
        super().__init__(config)
        self._on_start = on_start
        self._on_stop = on_stop

    async def main_loop(self) -> None:
        # A signal may land on any thread, and only a byte on this socket then wakes the one that handles it.
        waker, alarm = socket.socketpair()
        with waker, alarm:
            waker.setblocking(False)
            alarm.setblocking(False)
            before = signal.set_wakeup_fd(waker.fileno())
            try:
                self._on_start()
                while not self.should_exit:
                    await asyncio.get_running_loop().sock_recv(alarm, 64)
            finally:
                signal.set_wakeup_fd(before)
        self._on_stop()


class DatedProtocol(H11Protocol):
    """It dates every response, also uvicorn's own to a malformed request, which no middleware sees."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self.conn = _DatedConnection(h11.SERVER)
        super().connection_made(transport)


class _DatedConnection(h11.Connection):
    def send(self, event: h11.Event) -> Any:
        if isinstance(event, h11.Response):
            headers = [_date_header(), *event.headers.raw_items()]
            event = h11.Response(status_code=event.status_code, headers=headers, reason=event.reason)
        return super().send(event)


def _date_header() -> tuple[bytes, bytes]:
    return b"date", formatdate(usegmt=True).encode()


def without_tickets(_: uvicorn.Config, default: Callable[[], ssl.SSLContext]) -> ssl.SSLContext:
    """TLS 1.3 sends them after its handshake, and a websockets client that writes just then can hang."""
    context = default()
    context.num_tickets = 0
    return context


def socket_protocol(stall_seconds: float) -> type[asyncio.Protocol]:
    class FirmProtocol(WebSocketsSansIOProtocol):
        """Closing a connection waits for its buffer to drain, so one that never reads must be cut."""

        def connection_made(self, transport: asyncio.BaseTransport) -> None:
            super().connection_made(transport)
            # The system would let it grow to megabytes.
            transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BYTES)

        def handle_connect(self, event: Request) -> None:
            self.default_headers = [_date_header()]  # of an accepted handshake. uvicorn dates a refusal
            super().handle_connect(event)

        def pause_writing(self) -> None:
            super().pause_writing()
            self.transport.pause_reading()  # or its pings would pile up as pongs
            self._cutting = self.loop.call_later(stall_seconds, self.transport.abort)

        def resume_writing(self) -> None:
            super().resume_writing()
            self.transport.resume_reading()
            self._cutting.cancel()

    return FirmProtocol
