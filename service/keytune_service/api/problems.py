"""Every error as an RFC 9457 problem document, or under OpenAI's prefix, as its API has them."""

from http import HTTPMethod, HTTPStatus

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError, WebSocketRequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.routing import Match

from keytune import DestinationError, InputError, KeytuneError, SenderError, WordError, WriteError
from keytune.settings import explain
from keytune_service.api.openai import errors as openai
from keytune_service.errors import Busy, Conflict, Damaged, Denied, NotFound, QuotaFull
from keytune_service.wire import DAMAGED, QUOTA_FULL, TRY_AGAIN, Problem

MEDIA_TYPE = "application/problem+json"
_RETRY_SECONDS = 5

_STATUSES: dict[type[Exception], int] = {
    Denied: 403,
    NotFound: 404,
    Conflict: 409,
    InputError: 422,
    Busy: 429,
    DestinationError: 507,
    WriteError: 507,
    KeytuneError: 500,
}


def answer_to(error: Exception, path: str) -> JSONResponse:
    problem = problem_of(error)
    headers = dict(error.headers or {}) if isinstance(error, HTTPException) else {}
    if problem.type == TRY_AGAIN:
        headers = {"Retry-After": str(_RETRY_SECONDS)}
    if f"{path}/".startswith(f"{openai.PREFIX}/"):
        return openai.error_response(error, problem, headers)
    return JSONResponse(problem.model_dump(exclude_none=True), problem.status, headers, MEDIA_TYPE)


def problem_of(error: Exception) -> Problem:
    if isinstance(error, HTTPException):
        return _problem(error.status_code, error.detail)
    if isinstance(error, RequestValidationError) and isinstance(error.body, bytes):
        return _problem(415, "The body must be JSON, sent with Content-Type: application/json.")
    if isinstance(error, RequestValidationError | WebSocketRequestValidationError):
        return _problem(422, explain(error.errors()))
    if not isinstance(error, KeytuneError):  # its message may quote someone's text
        return _problem(500, f"Unexpected {type(error).__name__}. The server's log has more.")
    status = next(_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES)
    if isinstance(error, SenderError):
        return _problem(status, str(error), senders=error.senders)
    if isinstance(error, WordError):
        return _problem(status, error.for_owner)
    if isinstance(error, QuotaFull):
        return _problem(status, str(error), type=QUOTA_FULL)
    if isinstance(error, Damaged):
        return _problem(status, str(error), type=DAMAGED)
    return _problem(status, str(error))


def _problem(status: int, detail: str, **more: object) -> Problem:
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        more = {"type": TRY_AGAIN}
    fields = {"title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    return Problem.model_validate(fields | more)


def handle_errors(app: FastAPI) -> None:
    for kind in (HTTPException, RequestValidationError, WebSocketRequestValidationError, KeytuneError):
        app.add_exception_handler(kind, _respond)


async def _respond(connection: HTTPConnection, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException) and error.status_code == HTTPStatus.METHOD_NOT_ALLOWED:
        error.headers = {"Allow": ", ".join(_methods_at(connection))}  # Starlette names one route's alone
    return answer_to(error, connection.scope["path"])


def _methods_at(connection: HTTPConnection) -> list[str]:
    return [
        method
        for method in HTTPMethod
        for route in connection.app.routes
        if route.matches({**connection.scope, "method": method})[0] == Match.FULL
    ]
