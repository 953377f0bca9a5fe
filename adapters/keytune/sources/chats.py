"""JSON and JSON Lines for a model that is no keyboard's: conversations, instructions and documents."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from keytune.data.documents import Document, conversation_in, is_chat
from keytune.errors import InputError
from keytune.sources import limits
from keytune.sources.json_file import json_values
from keytune.sources.message import Message, Source
from keytune.sources.records import bare_name, field_of

CHATS = "chats"
_TELLING_ITEMS = 20
_WRAPPERS = "examples", "data", "train"
_OF_A_MESSAGE = {"sender", "date", "time", "committed"}


def read_chats(text: str, suffix: str) -> Source | None:
    """None for other text, a chat app's export included."""
    items = [item for value in json_values(text, suffix) or () for item in _items(value)]
    if len(items) > limits.MAX_EXAMPLES:
        raise InputError(limits.TOO_MANY.format(limits.MAX_EXAMPLES))
    first = list(islice(filter(None, items), _TELLING_ITEMS))
    is_data_set = any(map(is_chat, first)) or bool(first and _is_document(first[0]))
    return Source(CHATS, _entries(items)) if is_data_set else None


def _items(value: Any) -> list[Any]:
    if isinstance(value, dict):
        value = next((value[key] for key in _WRAPPERS if isinstance(value.get(key), list)), value)
    return value if isinstance(value, list) and not is_chat(value) else [value]


def _is_document(item: Any) -> bool:
    """A record with a sender or a time is somebody's message."""
    return _text_of(item) is not None and _OF_A_MESSAGE.isdisjoint(map(field_of, item))


def _text_of(item: Any) -> str | None:
    fields = item.items() if isinstance(item, dict) else ()
    texts = (value or "" for name, value in fields if bare_name(name) == "text")
    return next((text for text in texts if isinstance(text, str)), None)


def _entries(items: list[Any]) -> Iterator[Message | None]:
    for number, item in enumerate(items, 1):
        text = None if is_chat(item) else _text_of(item)
        if not item:
            yield None
        elif text is not None:
            yield Message(Document(text.encode(errors="ignore").decode())) if text.strip() else None
        else:
            try:
                conversation = conversation_in(item)
            except InputError as error:
                raise InputError(f"item {number} cannot be used. {error}") from None
            yield Message(conversation) if conversation.answers else None
