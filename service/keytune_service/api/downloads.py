"""Downloading a session's model or adapter, with its token or by a link."""

from typing import Annotated, Any, Literal

import segno
from fastapi import APIRouter, Header, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse
from pydantic import Field
from starlette.types import Message, Receive, Scope, Send

from keytune_service.access.hosts import for_another_device
from keytune_service.access.links import Target
from keytune_service.api.dependencies import BYTES, MAX_INTEGER, Body, OwnSession, TheService, TheStore
from keytune_service.api.description import refusals
from keytune_service.errors import NotFound
from keytune_service.store.store import Served
from keytune_service.wire import Link


class GgufResponse(FileResponse):
    media_type = "application/octet-stream"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_or_refuse(message: Message) -> None:
            """Starlette would answer a bad range in plain text."""
            if message.get("status", 0) >= 400:
                whole = {"Content-Range": f"bytes */{self.headers['content-length']}"}
                raise HTTPException(message["status"], "The Range is malformed or outside the file.", whole)
            await send(message)

        await super().__call__(scope, receive, send_or_refuse)


class LinkRequest(Body):
    file: Literal["model", "adapter"] = "model"
    version: int | None = Field(
        None, ge=0, le=MAX_INTEGER, description="By default the one that is current now."
    )


router = APIRouter(prefix="/v1/sessions/{session_id}", tags=["downloads"])
public_router = APIRouter(tags=["downloads"])

VersionNumber = Annotated[int | None, Query(ge=0, le=MAX_INTEGER, description="By default the current one.")]
KnownTags = Annotated[str, Header(alias="If-None-Match")]
_FILE: dict[str, Any] = {
    "response_class": GgufResponse,
    "responses": {
        200: {"description": "The file.", "content": {GgufResponse.media_type: BYTES}},
        206: {
            "description": "The `Range` asked for.",
            "content": {GgufResponse.media_type: BYTES, "multipart/byteranges": {}},
        },
        304: {"description": "The ETag, which is the file's SHA-256, is among those known."},
        409: {"description": "The stored file no longer matches its digest."},
        416: {"description": "The `Range` is outside the file."},
    },
}


@router.get("/model", **_FILE)
@router.head("/model", include_in_schema=False)
def download_model(
    session: OwnSession, store: TheStore, version: VersionNumber = None, known: KnownTags = ""
) -> Response:
    """The merged GGUF. Version 0 is the base, which is served until a run succeeds."""
    return _download(store.served(session, version), known)


@router.get("/adapter", **_FILE)
@router.head("/adapter", include_in_schema=False)
def download_adapter(
    session: OwnSession, store: TheStore, version: VersionNumber = None, known: KnownTags = ""
) -> Response:
    """The adapter alone, as a LoRA that llama.cpp applies to the base. After full training it is none."""
    return _download(store.served(session, version, adapter=True), known)


@router.post("/links", status_code=201, responses=refusals(conflict="The stored file is damaged."))
def make_link(
    session: OwnSession, service: TheService, request: Request, body: LinkRequest | None = None
) -> Link:
    """A short-lived address of one file, for a browser, a download manager or a phone's camera."""
    body = body or LinkRequest()
    served = service.store.served(session, body.version, adapter=body.file == "adapter").checked()
    link, expires = service.links.make(Target(session, served.version, body.file))
    url = request.url_for("download_by_link", link=link)
    phone_url = for_another_device([str(url), *(server + url.path for server in service.address().urls)])
    return Link(url=str(url), phone_url=phone_url, qr=_qr(phone_url) if phone_url else None, expires=expires)


@public_router.get("/v1/downloads/{link}", **_FILE)
@public_router.head("/v1/downloads/{link}", include_in_schema=False)
def download_by_link(link: str, service: TheService, known: KnownTags = "") -> Response:
    session, version, file = service.links.open(link)
    return _download(service.store.served(session, version, adapter=file == "adapter"), known)


def _qr(text: str) -> list[str]:
    return ["".join(map(str, row)) for row in segno.make_qr(text, error="l").matrix]


def _download(served: Served, known: str) -> Response:
    headers = {"ETag": f'"{served.sha256}"', "Cache-Control": "private, no-cache"}
    if headers["ETag"] in known:
        return Response(status_code=304, headers=headers)
    try:
        found = served.checked().path.stat()
    except FileNotFoundError:
        raise NotFound("The file has just been deleted.") from None
    return GgufResponse(
        served.path,
        headers=headers,
        filename=served.name,
        media_type=GgufResponse.media_type,
        stat_result=found,
    )
