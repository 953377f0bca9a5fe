"""Every error as an RFC 9457 problem document."""

from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError, WebSocketRequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse

from keytune import DestinationError, InputError, SenderError, WriteError
from keytune.settings import explain
from keytune_service.errors import Conflict, NotFound

MEDIA_TYPE = "application/problem+json"

_STATUSES: dict[type[Exception], int] = {
    NotFound: 404,
    Conflict: 409,
    InputError: 422,
    DestinationError: 507,
    WriteError: 507,
}


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    senders: dict[str, int] | None = Field(None, description="Whom to choose from, when an import needs one.")


def problem(
    status: int, detail: str, headers: Mapping[str, str] | None = None, senders: dict[str, int] | None = None
) -> JSONResponse:
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, senders=senders)
    return JSONResponse(body.model_dump(exclude_none=True), status, headers, MEDIA_TYPE)


def handle_errors(app: FastAPI) -> None:
    for kind in (HTTPException, RequestValidationError, WebSocketRequestValidationError, *_STATUSES):
        app.add_exception_handler(kind, _respond)


async def _respond(connection: HTTPConnection, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return problem(error.status_code, error.detail, error.headers)
    if isinstance(error, RequestValidationError) and isinstance(error.body, bytes):
        return problem(415, "The body must be JSON, sent with Content-Type: application/json.")
    if isinstance(error, RequestValidationError | WebSocketRequestValidationError):
        return problem(422, explain(error.errors()))
    if isinstance(error, SenderError):
        return problem(422, str(error), senders=error.senders)
    return problem(next(_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES), str(error))
