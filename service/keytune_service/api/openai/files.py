"""Uploading, listing, reading and deleting training files."""

import json
from collections import Counter
from itertools import islice
from typing import Literal

from fastapi import APIRouter
from fastapi.responses import StreamingResponse

from keytune import Correction, Document, Example, InputError, SenderError, parse_examples
from keytune.corpus.attrition import mostly_dropped
from keytune_service.api.dependencies import TheService, TheStore
from keytune_service.api.examples import PRIVATE, KeepSecrets, receive
from keytune_service.api.openai.errors import Refusal
from keytune_service.api.openai.names import FILE, session_in
from keytune_service.api.openai.options import Json
from keytune_service.api.openai.paging import MAX_LIMIT, Limit, page
from keytune_service.api.openai.records import record_of
from keytune_service.api.openai.upload import TheUpload
from keytune_service.api.sessions import wipe
from keytune_service.store.clock import DAY
from keytune_service.store.examples import Incoming
from keytune_service.store.files import StoredFile
from keytune_service.store.imports import Origin
from keytune_service.store.store import Store
from keytune_service.wire import Receipt

_PURPOSE = "fine-tune"
_HOW_TO_KEEP = "If they are no secrets, upload the file with ?keep_secrets=true"
_NO_DATA_SET = "It holds no examples. Give JSON Lines, with a chat's `messages` on each line."
_LINES_A_PIECE = 256

router = APIRouter(prefix="/files")


@router.post("")
def create_file(upload: TheUpload, service: TheService, keep_secrets: KeepSecrets = False) -> Json:
    store = service.store
    data = upload.file.file.read()
    examples, origin = _read(data, upload.name)
    session = store.files.create(len(data), upload.keep_days)
    try:
        incoming = (Incoming(None, example) for example in examples)
        receipt, _ = receive(store, session, incoming, keep_secrets=keep_secrets, origin=origin)
        store.files.finish(session, _left_out(receipt))
    except Exception:
        wipe(session, service, store.sessions.delete)
        raise
    service.janitor.wake()
    return _shown(store.files.get(session))


@router.get("")
def list_files(
    store: TheStore,
    purpose: str = _PURPOSE,
    order: Literal["asc", "desc"] = "desc",
    after: str | None = None,
    limit: Limit = MAX_LIMIT,
) -> Json:
    files = list(map(_shown, store.files.all())) if purpose == _PURPOSE else []
    return page(files if order == "desc" else files[::-1], limit, after)


@router.get("/{file_id}")
def retrieve_file(file_id: str, store: TheStore) -> Json:
    return _shown(_file(store, file_id))


@router.get("/{file_id}/content")
def download_file(file_id: str, store: TheStore) -> StreamingResponse:
    """The examples that are stored now, since the uploaded bytes are not kept."""
    session = _file(store, file_id).session
    stored = store.examples.up_to(session, store.examples.last_arrival(session))
    lines = (f"{json.dumps(record_of(example))}\n" for _, example in stored)
    pieces = iter(lambda: "".join(islice(lines, _LINES_A_PIECE)), "")
    return StreamingResponse(pieces, media_type="application/octet-stream")


@router.delete("/{file_id}")
def delete_file(file_id: str, service: TheService) -> Json:
    wipe(_file(service.store, file_id).session, service, service.store.sessions.delete)
    return {"id": file_id, "object": "file", "deleted": True}


def _file(store: Store, file_id: str) -> StoredFile:
    return store.files.get(session_in(file_id, FILE))


def _read(data: bytes, name: str) -> tuple[list[Example | Correction], Origin]:
    try:
        parsed = parse_examples(data, name=name or None, chats=True)
    except SenderError:  # its message names people
        raise Refusal("file", _NO_DATA_SET) from None
    except InputError as error:
        raise Refusal("file", str(error)) from None
    if not (parsed.examples and all(isinstance(example, Document) for example in parsed.examples)):
        raise Refusal("file", _NO_DATA_SET)
    return parsed.examples, Origin(name, parsed.format, [])


def _left_out(receipt: Receipt) -> Counter[str]:
    """Raises if too little is left to train on."""
    causes = Counter(each.reason.removeprefix(PRIVATE) for each in receipt.skipped)
    complaint = mostly_dropped(receipt.private, receipt.added, _HOW_TO_KEEP)
    if complaint or not receipt.added:
        raise Refusal("file", complaint or _details(causes))
    return causes


def _details(left_out: dict[str, int]) -> str:
    causes = "; ".join(f"{cause.rstrip('.')} ({count:,})" for cause, count in left_out.items())
    return f"Left out {sum(left_out.values()):,} of its examples: {causes}."


def _shown(file: StoredFile) -> Json:
    created = int(file.created.timestamp())
    shown = {
        "id": FILE + file.session,
        "object": "file",
        "bytes": file.bytes,
        "created_at": created,
        "filename": file.name,
        "purpose": _PURPOSE,
        "status": "uploaded" if file.left_out is None else "processed",
    }
    if file.keep_days:
        shown["expires_at"] = created + round(file.keep_days * DAY)
    if file.left_out:
        shown["status_details"] = _details(file.left_out)
    return shown
