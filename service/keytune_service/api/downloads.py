"""Downloading a session's model or adapter."""

from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Header, Query, Response
from fastapi.responses import FileResponse

from keytune_service.api.dependencies import MAX_INTEGER, OwnSession, TheStore
from keytune_service.errors import NotFound


class GgufResponse(FileResponse):
    media_type = "application/octet-stream"


router = APIRouter(prefix="/v1/sessions/{session_id}", tags=["downloads"])

VersionNumber = Annotated[int | None, Query(ge=0, le=MAX_INTEGER, description="By default the current one.")]
KnownTags = Annotated[str, Header(alias="If-None-Match")]


@router.get("/model", response_class=GgufResponse)
def download_model(
    session: OwnSession, store: TheStore, version: VersionNumber = None, known: KnownTags = ""
) -> Response:
    """The merged GGUF. Version 0 is the base, which is served until a run succeeds."""
    number, path, sha256 = store.served(session, version)
    return _download(path, f"keytune-v{number}.gguf" if number else "keytune-base.gguf", sha256, known)


@router.get("/adapter", response_class=GgufResponse)
def download_adapter(
    session: OwnSession, store: TheStore, version: VersionNumber = None, known: KnownTags = ""
) -> Response:
    """The adapter alone, as a LoRA that llama.cpp applies to the base."""
    if not (number := store.sessions.get(session).current_version if version is None else version):
        raise NotFound("The base has no adapter. Train first.")
    tuned = store.versions.get(session, number)
    return _download(
        store.home.adapter(tuned.run), f"keytune-v{number}-lora.gguf", tuned.adapter_sha256, known
    )


def _download(path: Path, name: str, sha256: str, known: str) -> Response:
    headers = {"ETag": f'"{sha256}"', "Cache-Control": "private, no-cache"}
    if headers["ETag"] in known:
        return Response(status_code=304, headers=headers)
    return GgufResponse(path, headers=headers, filename=name, media_type=GgufResponse.media_type)
