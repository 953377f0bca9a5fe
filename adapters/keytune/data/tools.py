"""Tools and calls of them. Each is kept as JSON in one spelling, so equal ones compare and hash alike."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from keytune.data.fields import Fields, is_blank
from keytune.errors import InputError

MAX_TOOLS = 128
"""Of a conversation, and the calls of one message."""
MAX_JSON = 100_000
"""The characters of all the tools, or of one call's arguments."""
MAX_DEPTH = 32
_NAME = re.compile(r'[^"\\\0-\x1f\ud800-\udfff]{1,128}')  # templates put it in quotes without escaping it


class ToolCall(NamedTuple):
    name: str
    arguments: str = "{}"
    """A JSON object."""
    id: str = ""
    """What the tool's result refers to."""


def tools_in(given: object) -> tuple[str, ...]:
    """Each in OpenAI's shape. They may come as JSON, and without the `function` around each."""
    tools = tuple(map(_tool_in, _listed(given, "The `tools`")))
    if sum(map(len, tools)) > MAX_JSON:
        raise InputError(f"The `tools` may have at most {MAX_JSON:,} characters.")
    return tools


def names_of(tools: Iterable[object]) -> set[str]:
    return {json.loads(tool)["function"]["name"] for tool in tools_in(list(tools))}


def calls_in(given: object) -> tuple[ToolCall, ...]:
    """One or several, which may come as JSON."""
    return tuple(map(_call_in, _listed(given, "A message's `tool_calls`")))


def json_of(value: object, what: str) -> str:
    """As a chat template's `tojson` spells it."""
    level: list[Any] = [value]
    for _ in range(MAX_DEPTH):
        inner = (each.values() if isinstance(each, dict) else each for each in level if _has_items(each))
        level = [item for items in inner for item in items]
    if level:
        raise InputError(f"{what} may be nested at most {MAX_DEPTH} deep.")
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False).encode(errors="ignore").decode()
    except (TypeError, ValueError):
        raise InputError(f"{what} must be JSON.") from None


def _has_items(value: object) -> bool:
    return isinstance(value, dict | list | tuple)


def _tool_in(given: object) -> str:
    tool = _parsed(given, "A tool")
    if not isinstance(tool, dict) or tool.get("type") not in ("function", None):
        raise InputError("Each of the `tools` must be a function, with a `name`.")
    function = tool.get("function", {key: value for key, value in tool.items() if key != "type"})
    _checked_name(function.get("name") if isinstance(function, dict) else None)
    is_whole = tool.get("type") and "function" in tool
    return json_of(tool if is_whole else {"type": "function", "function": function}, "A tool")


def _call_in(given: object) -> ToolCall:
    outer = Fields.of(given._asdict() if isinstance(given, ToolCall) else given)
    call_id = outer.take("id")
    if outer.take("type") not in ("function", None):
        raise InputError("Each of a message's `tool_calls` must be that of a function.")
    call = Fields.of(outer.take("function")) if "function" in outer else outer
    name = _checked_name(call.take("name"))
    what = "The `arguments` of a tool's call"
    value = call.take_first(("arguments", "parameters"))
    arguments = {} if is_blank(value) else _parsed(value, what)
    if not isinstance(arguments, dict):
        raise InputError(f"{what} must be a JSON object.")
    written = json_of(arguments, what)
    if len(written) > MAX_JSON:
        raise InputError(f"{what} may have at most {MAX_JSON:,} characters.")
    outer.refuse_rest()
    call.refuse_rest()
    return ToolCall(name, written, call_id if isinstance(call_id, str) else "")


def _checked_name(name: object) -> str:
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise InputError(
            "A tool and its call need a `name` of up to 128 printable characters, without quotes."
        )
    return name


def _listed(given: object, what: str) -> list[object]:
    value = None if is_blank(given) else _parsed(given, what)
    if is_blank(value):
        return []
    if isinstance(value, Mapping | ToolCall):
        return [value]
    if not isinstance(value, list | tuple) or len(value) > MAX_TOOLS:
        raise InputError(f"{what} must be a list of at most {MAX_TOOLS}.")
    return list(value)


def _parsed(value: object, what: str) -> object:
    try:
        return json.loads(value, strict=False) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        raise InputError(f"{what} must be JSON.") from None
