"""Telegram Desktop's `result.json`, of one chat or of a whole account, and messages copied out of it.

Nora, [14.03.2025 09:00]
see you at eight
"""

import re
from typing import Any

from keytune.sources.apps.stamped import split_at, starts_like
from keytune.sources.apps.values import Record, list_at, text_at, value_at
from keytune.sources.message import Message, Source, message_of

_NOT_TYPED = frozenset(("forwarded_from", "saved_from", "via_bot"))
_HEAD = re.compile(
    r"^(?:> )?(?P<name>[^\n]{1,100}?), \[(?P<stamp>\d?[^\]\n]{4,30}\d[:.]\d\d[^\]\n]{0,10})\]:?[ \t]*$",
    re.MULTILINE,
)
# Above a message, in the app's language: "[In reply to Tomas]", "[ Photo ]" or "[Forwarded from Tomas]".
_NOTES = re.compile(r"(?:\s*+\[[^\]\n]{1,200}\][ \t]*+(?:\n|\Z))*+")
_FORWARDED = re.compile(r"forwarded|weitergeleitet|transféré|reenviado|encaminhad|inoltrat|переслано", re.I)


def chats_in(export: Any) -> list[Any]:
    """Those of a whole account's export."""
    return list_at(export, "chats", "list") + list_at(export, "left_chats", "list")


def title_of(chat: Any) -> str:
    return text_at(chat, "name") if text_at(chat, "type") == "personal_chat" else ""


def wrote(record: Record) -> bool:
    return record.get("type") in ("message", "service") and ("from" in record or "action" in record)


def message_in(record: Record) -> Message | None:
    if record.get("type") != "message" or not _NOT_TYPED.isdisjoint(record):
        return None
    # Text with a link or bold type is a list of strings and entities.
    parts = list_at(record, "text") or [text_at(record, "text")]
    own = (part for part in parts if value_at(part, "type") != "blockquote")
    text = "".join(part if isinstance(part, str) else text_at(part, "text") for part in own)
    stamp = text_at(record, "date_unixtime") or text_at(record, "date")  # `date` is local time
    return message_of(text, text_at(record, "from"), stamp, account=text_at(record, "from_id"))


def read_copied(text: str) -> Source | None:
    if not starts_like(text, _HEAD):
        return None
    return Source("telegram", (_copied(head, body) for head, body in split_at(text, _HEAD)))


def _copied(head: re.Match[str], body: str) -> Message | None:
    notes = _NOTES.match(body)
    start = notes.end() if notes else 0
    if _FORWARDED.search(body, 0, start):
        return None
    return message_of(body[start:], head["name"], head["stamp"])
