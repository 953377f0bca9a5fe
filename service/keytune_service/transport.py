"""A websocket connection that is firm with a client that does not read."""

import asyncio
import socket

from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

_SEND_BYTES = 32 << 10


def socket_protocol(stall_seconds: float) -> type[asyncio.Protocol]:
    class FirmProtocol(WebSocketsSansIOProtocol):
        """uvicorn's own waits for its buffer to drain before it closes, and answers pings without limit."""

        def connection_made(self, transport: asyncio.BaseTransport) -> None:
            super().connection_made(transport)
            # The system would let it grow to megabytes.
            transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BYTES)

        def pause_writing(self) -> None:
            super().pause_writing()
            self.transport.pause_reading()
            self._cutting = self.loop.call_later(stall_seconds, self.transport.abort)

        def resume_writing(self) -> None:
            super().resume_writing()
            self.transport.resume_reading()
            self._cutting.cancel()

    return FirmProtocol
