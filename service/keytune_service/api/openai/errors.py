"""A problem as OpenAI's error body, and with the status that OpenAI would give."""

from collections.abc import Mapping, Sequence
from typing import Any

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from keytune_service.wire import DAMAGED, QUOTA_FULL, Problem

PREFIX = "/openai/v1"

_STATUSES = {409: 400, 415: 400, 422: 400}  # its clients would send a 409 again
_CODES = {401: "invalid_api_key", 429: "rate_limit_exceeded"}


class Refusal(HTTPException):
    """Of one parameter, which the error names."""

    def __init__(self, param: str, message: str, code: str = "invalid_value", status: int = 400) -> None:
        super().__init__(status, f"{param}: {message}")
        self.param = param
        self.code = code


def unsupported(param: str, advice: str = "Leave it out.") -> Refusal:
    return Refusal(param, f"keytune does not support this. {advice}", "unsupported_parameter")


def refusal_of(fault: Mapping[str, Any], place: Sequence[str | int]) -> Refusal:
    """One of pydantic's complaints, without the value, which may be someone's text."""
    param = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place).removeprefix(".")
    if fault["type"] == "extra_forbidden":
        return unsupported(param)
    code = "missing_required_parameter" if fault["type"] == "missing" else "invalid_value"
    return Refusal(param, f"{fault['msg']}.", code)


def error_response(error: Exception, problem: Problem, headers: Mapping[str, str]) -> JSONResponse:
    status = _STATUSES.get(problem.status, problem.status)
    kind = "server_error" if status >= 500 else "invalid_request_error"
    body = {"message": problem.detail, "type": kind, "param": None, "code": _CODES.get(status)}
    if isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        if fault["loc"][1:] and fault["type"] != "json_invalid":
            error = refusal_of(fault, fault["loc"][1:])
    if isinstance(error, Refusal):
        body |= {"message": error.detail, "param": error.param, "code": error.code}
    elif problem.type == QUOTA_FULL:
        status, body = 429, body | {"type": "insufficient_quota", "code": "insufficient_quota"}
    elif problem.type == DAMAGED:
        status, body = 500, body | {"type": "server_error"}
    is_lasting = problem.type in (QUOTA_FULL, DAMAGED)
    return JSONResponse(
        {"error": body}, status, {**headers, "x-should-retry": "false"} if is_lasting else headers
    )
