"""What a route can ask for. Asking for a session or a run is what checks the caller's right to it."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from pydantic import BaseModel, ConfigDict
from starlette.requests import HTTPConnection

from keytune_service.api.guard import Caller
from keytune_service.api.service import Service
from keytune_service.errors import NotFound
from keytune_service.store.store import Store
from keytune_service.wire import Run
from keytune_service.worker import Worker

MAX_INTEGER = 2**53 - 1
BYTES = {"schema": {"type": "string", "format": "binary"}}
RAW_BODY = {"requestBody": {"required": True, "content": {"application/octet-stream": BYTES}}}


class Body(BaseModel):
    """A request's JSON, in which a misspelt key is an error."""

    model_config = ConfigDict(extra="forbid", strict=True)


async def _service(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service


async def _store(connection: HTTPConnection) -> Store:
    return (await _service(connection)).store


async def _worker(connection: HTTPConnection) -> Worker:
    return (await _service(connection)).worker


async def _caller(connection: HTTPConnection) -> Caller:
    caller: Caller = connection.scope["caller"]
    return caller


TheService = Annotated[Service, Depends(_service)]
TheStore = Annotated[Store, Depends(_store)]
TheWorker = Annotated[Worker, Depends(_worker)]
TheCaller = Annotated[Caller, Depends(_caller)]


async def owner_only(caller: TheCaller) -> None:
    if caller.session:
        raise HTTPException(403, "This needs the owner's token.")


async def announce_change(request: Request, caller: TheCaller, store: TheStore) -> AsyncIterator[None]:
    """After a refusal too, since a request can fail halfway, as when there is no room to wipe."""
    try:
        yield
    finally:
        if request.method not in ("GET", "HEAD") and "dry_run=true" not in request.url.query:
            store.changes.announce(request.path_params.get("session_id", caller.session))


def _session_id(session_id: str, caller: TheCaller, store: TheStore) -> str:
    if not caller.may_open(session_id):
        raise NotFound("There is no such session.")
    store.sessions.require(session_id)
    return session_id


def _run(run_id: str, caller: TheCaller, store: TheStore) -> Run:
    run = store.runs.get(run_id)
    if not caller.may_open(run.session):
        raise NotFound("There is no such run.")
    return run


OwnSession = Annotated[str, Depends(_session_id)]
OwnRun = Annotated[Run, Depends(_run)]
