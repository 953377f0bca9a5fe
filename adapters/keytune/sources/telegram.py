"""Telegram Desktop's `result.json`, of one chat or of a whole account."""

from collections.abc import Iterator
from typing import Any

_NOT_TYPED = frozenset(("forwarded_from", "saved_from", "via_bot"))


def chats_in(export: Any) -> list[Any] | None:
    """None if this is not Telegram's."""
    for message in _list(export, "messages"):
        if _get(message, "type") in ("message", "service") and ("from" in message or "action" in message):
            return [export]
    chats = _list(_get(export, "chats"), "list") + _list(_get(export, "left_chats"), "list")
    return chats or None


def messages_in(chats: list[Any]) -> Iterator[dict[str, Any]]:
    """What people wrote themselves, in the fields of an example."""
    for chat in chats:
        for message in _list(chat, "messages"):
            if _get(message, "type") == "message" and _NOT_TYPED.isdisjoint(message):
                # Text with a link or bold type is a list of strings and entities.
                parts = _list(message, "text") or [message.get("text")]
                texts = (part if isinstance(part, str) else _get(part, "text") for part in parts)
                yield {
                    "text": "".join(text for text in texts if isinstance(text, str)),
                    "sender": message.get("from") or message.get("from_id"),  # a deleted account has no name
                    "date": message.get("date_unixtime") or message.get("date"),  # `date` is local time
                }


def _get(value: Any, key: str) -> Any:
    return value.get(key) if isinstance(value, dict) else None


def _list(value: Any, key: str) -> list[Any]:
    found = _get(value, key)
    return found if isinstance(found, list) else []
