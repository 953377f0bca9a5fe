"""What the API's description says besides the routes' own words: its tokens, and each route's errors."""

from typing import Any

from keytune_service.api.problems import MEDIA_TYPE
from keytune_service.wire import Problem

OVERVIEW = """\
Post what a person typed to their session, ask for a run, follow it, and download the tuned model.

A route needs `Authorization: Bearer TOKEN` unless it says otherwise. **The owner's token** opens \
everything. It is `KEYTUNE_TOKEN`, or else in the file `token` that `keytune serve` names when it starts. \
**A session's token** opens that session alone, and is the one for an app to hold. It is shown once: in the \
answer to `POST /v1/sessions`, or to `POST /v1/pair` with a code from `keytune pair`.

Errors are RFC 9457 problem documents, whose `detail` names the cause.
"""
OWNER_ONLY: dict[int | str, dict[str, Any]] = {403: {"description": "It needs the owner's token."}}
"""For the `responses` of a route that a session's token does not open."""

_METHODS_THAT_STORE = "post", "put", "patch", "delete"
_PROBLEM = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}


def add_errors(schema: dict[str, Any]) -> None:
    """In place of FastAPI's own 422, which the server never sends."""
    types = schema["components"]["schemas"]
    types.pop("HTTPValidationError", None)
    types.pop("ValidationError", None)
    types["Problem"] = Problem.model_json_schema()
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            responses = operation["responses"]
            if responses.get("403") == OWNER_ONLY[403]:
                operation["x-owner-only"] = True
                operation["description"] = (
                    f"Needs the owner's token. {operation.get('description', '')}".strip()
                )
            errors = _errors(path, method, operation)
            responses |= {
                status: {"description": cause, "content": _PROBLEM} for status, cause in errors.items()
            }
            operation["responses"] = dict(sorted(responses.items()))


def _errors(path: str, method: str, operation: dict[str, Any]) -> dict[str, str]:
    """Those that follow from the kind of route, and those that it names itself."""
    responses = operation["responses"]
    errors = {"default": "Any other fault."}
    if "security" in operation:
        errors["401"] = "The token is missing, wrong or revoked."
    if "{" in path:
        errors["404"] = "There is no such thing, or none that this token opens."
    if "requestBody" in operation:
        errors["413"] = "The body is too large."
    if "requestBody" in operation or "422" in responses:
        errors["422"] = "A value is not acceptable."
    if method in _METHODS_THAT_STORE and not path.endswith(
        ("/predict", "/suggest", "/generate", "/links", "/invitations")
    ):
        errors["507"] = "The server's disk is full."
    named = (status for status in responses if status >= "400" and status != "422")
    return errors | {status: responses[status]["description"] for status in named}


def refusals(**causes: str) -> dict[int | str, dict[str, Any]]:
    """For a route's `responses`, such as `refusals(conflict="A run is pending.")`."""
    statuses = {"denied": 403, "conflict": 409, "busy": 429}
    return {statuses[name]: {"description": cause} for name, cause in causes.items()}
