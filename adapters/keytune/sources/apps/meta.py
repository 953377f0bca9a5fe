"""Messenger's and Instagram's `message_1.json`, and Messenger's download of end-to-end encrypted chats."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from keytune.sources.apps.meta_notices import is_notice
from keytune.sources.apps.values import Record, list_at, text_at
from keytune.sources.message import Message, message_of

_TYPED = ("", "Generic", "Share", "text", "link", "media")
_EVENTS = ("is_unsent", "isUnsent", "users", "missed")
_ATTACHED = ("share", "photos", "videos", "audio_files", "files", "gifs", "sticker")


def wrote(record: Record) -> bool:
    is_classic = "sender_name" in record and "timestamp_ms" in record
    return is_classic or ("senderName" in record and "isUnsent" in record)


def message_in(record: Record) -> Message | None:
    sender = _repaired(text_at(record, "sender_name")) or text_at(record, "senderName")
    text = _repaired(text_at(record, "content")) or text_at(record, "text")
    if text_at(record, "type") not in _TYPED or "call_duration" in record or any(map(record.get, _EVENTS)):
        return None
    if is_notice(text.strip(), sender, has_attachment=any(map(record.get, _ATTACHED))):
        return None
    stamp = text_at(record, "timestamp_ms") or text_at(record, "timestamp")
    return message_of(text.removesuffix(" (edited)"), sender, stamp)


def title_of(chat: Any) -> str:
    return _repaired(text_at(chat, "title")) if len(list_at(chat, "participants")) == 2 else ""


def with_namesakes_marked(entries: Iterable[Message | None], chat: Any) -> Iterator[Message | None]:
    """There are no ids, so a name that two participants have must not pass for the owner's."""
    listed = list_at(chat, "participants")
    names = Counter(_repaired(text_at(person, "name") or text_at(person)) for person in listed)
    for entry in entries:
        count = names[entry.sender] if entry else 0
        yield entry._replace(sender=f"{entry.sender} ({count} people)") if entry and count > 1 else entry


def _repaired(text: str) -> str:
    """The export spells each byte of UTF-8 as a character of its own. Text that is mended already stays."""
    try:
        return text.encode("latin-1").decode()
    except UnicodeError:
        return text
