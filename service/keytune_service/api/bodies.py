"""The limits on a request's body. Each is checked as the bytes arrive, so the excess is never held."""

import asyncio
import re
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from itertools import accumulate

from starlette.datastructures import Headers, QueryParams
from starlette.exceptions import HTTPException
from starlette.types import Message, Receive, Scope

from keytune.sources import MAX_FILE_BYTES
from keytune.sources.apps.sms import PictureFilter
from keytune_service.api.openai.errors import PREFIX as OPENAI

MAX_JSON_BYTES = 16 << 20
MAX_MODEL_BYTES = 1 << 30
MAX_BACKUP_BYTES = 16 << 30
"""Of an SMS backup, whose pictures are dropped as they arrive, or a keyboard's, which is spooled."""
MAX_SPOOL_MEMORY = 16 << 20
MAX_PUBLIC_BYTES = 1 << 10
MAX_NESTING = 32
MAX_HELD_BYTES = MAX_FILE_BYTES + MAX_JSON_BYTES
"""In memory, over all of one caller's requests."""

_ESCAPE = re.compile(rb"\\.", re.DOTALL)
_SLOPES = {ord("["): 1, ord("{"): 1, ord("]"): -1, ord("}"): -1}
_NOT_BRACKETS = bytes(set(range(256)) - _SLOPES.keys())


class Nesting:
    """How deep JSON goes, read in pieces that may end anywhere."""

    def __init__(self) -> None:
        self._depth = 0
        self._in_string = False
        self._backslash = b""

    def deepest(self, piece: bytes) -> int:
        text = _ESCAPE.sub(b"", self._backslash + piece)
        parts = text.split(b'"')
        self._backslash = b"\\" * text.endswith(b"\\")
        brackets = b"".join(parts[self._in_string :: 2]).translate(None, _NOT_BRACKETS)
        depths = list(accumulate(map(_SLOPES.__getitem__, brackets), initial=self._depth))
        self._depth = depths[-1]
        self._in_string = self._in_string ^ (len(parts) % 2 == 0)
        return max(depths)


class Bodies:
    def __init__(self, stall_s: float) -> None:
        self._held = Counter[Hashable]()
        self._stall_s = stall_s

    @contextmanager
    def limited(self, receive: Receive, scope: Scope) -> Iterator[Receive]:
        path = scope["path"]
        caller = scope.get("caller")  # None on a public route
        to_disk = path == "/v1/models"
        is_file = path.endswith("/imports") or path == f"{OPENAI}/files"
        limit = MAX_MODEL_BYTES if to_disk else MAX_FILE_BYTES if is_file else MAX_JSON_BYTES
        is_spooled = path.endswith(("/words/dictionary", "/backup"))
        limit = MAX_BACKUP_BYTES if is_spooled else limit
        limit = limit if caller else MAX_PUBLIC_BYTES
        most_held = 0 if to_disk else MAX_SPOOL_MEMORY if is_spooled else limit
        nesting = None if to_disk or is_file or is_spooled else Nesting()
        name = QueryParams(scope["query_string"]).get("name", "")
        pictures = PictureFilter() if caller and is_file and name.lower().endswith(".xml") else None
        limit_as_sent = MAX_BACKUP_BYTES if pictures else limit
        declared = int(Headers(scope=scope).get("content-length", 0))
        sent = 0
        received = 0
        held = 0

        patience: float | None = self._stall_s

        async def receive_within_limits() -> Message:
            nonlocal sent, received, held, patience
            _check_size(declared, limit_as_sent)
            try:
                async with asyncio.timeout(patience):
                    message = await receive()
            except TimeoutError:  # a phone that loses its network closes nothing
                raise HTTPException(408, "The body stopped arriving.", {"Connection": "close"}) from None
            patience = patience if message.get("more_body") else None
            piece = message.get("body", b"")
            sent += len(piece)
            _check_size(sent, limit_as_sent)
            if pictures:
                piece = pictures.feed(piece, last=not message.get("more_body"))
                message["body"] = piece
            received += len(piece)
            _check_size(received, limit)
            if nesting and nesting.deepest(piece) > MAX_NESTING:
                raise HTTPException(400, f"The JSON is nested more than {MAX_NESTING} deep.")
            if kept := min(len(piece), most_held - held):
                held += kept
                self._held[caller] += kept
                if self._held[caller] > MAX_HELD_BYTES:
                    raise HTTPException(429, "Too much is being sent at once. Wait for the other requests.")
            return message

        try:
            yield receive_within_limits
        finally:
            if held:
                self._held -= Counter({caller: held})


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise HTTPException(413, f"The body is over the limit of {_spelled(limit)}.")


def _spelled(size: int) -> str:
    return f"{size >> 20:,} MiB" if size >> 20 else f"{size:,} bytes"
