"""Looking into an export's JSON, in which any value may be missing or of another type."""

from typing import Any

Record = dict[str, Any]


def value_at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: Any, *keys: str) -> str:
    """A string or a number as text, and anything else as an empty one."""
    found = value_at(value, *keys)
    return str(found) if isinstance(found, str | int | float) else ""


def list_at(value: Any, *keys: str) -> list[Any]:
    found = value_at(value, *keys)
    return found if isinstance(found, list) else []
