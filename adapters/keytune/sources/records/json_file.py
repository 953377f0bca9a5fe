"""JSON and JSON Lines: strings, the API's examples, the typing log, and the apps' exports."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from keytune.errors import InputError
from keytune.sources import limits
from keytune.sources.apps import discord, google_chat, meta, signal, slack, sms, telegram
from keytune.sources.apps.values import list_at
from keytune.sources.message import Message, Source
from keytune.sources.records.authorship import Authorship, authorship_of
from keytune.sources.records.fields import columns_of, entry_of, field_of
from keytune.sources.records.rows import TABLE_SUFFIXES
from keytune.sources.refusals import CLIPBOARD

JSON_SUFFIXES = ".json", ".jsonl", ".ndjson"
# A message may start with a bracket too, but hardly with these.
_START = re.compile(r"""\s*+(?:\[{3}|\[\s*+(?:[\[\s]*+[{"]|\]\s*+\Z|\Z)|\{\s*+(?:"|\}|'\w+':|\Z))""")
_STRINGS = re.compile(r'(?:\s*+"(?:[^"\\\n]|\\.)*+"[ \t]*+(?:\n|\Z))++')
_SPACE = re.compile(r"[\s\ufeff]*")
_LISTS = ("examples", "messages")
_APPS = {
    "telegram": (telegram.wrote, telegram.message_in),
    "messenger": (meta.wrote, meta.message_in),
    "discord": (discord.wrote, discord.message_in),
    "slack": (slack.wrote, slack.message_in),
    "google-chat": (google_chat.wrote, google_chat.message_in),
    "signal": (signal.wrote, signal.message_in),
    "sms-ie": (sms.wrote, sms.message_in),
}
_RECOGNISED_WITHIN = 20_000  # Signal lists every contact first
_BYTES_IN_MEMORY = {"{": 190, "[": 90, ",": 50, "\n": 8}
"""About what each of these characters takes, as the value that it starts."""


def json_values(text: str, suffix: str) -> list[Any] | None:
    """None if the text is not JSON."""
    if not (_START.match(text) or suffix in JSON_SUFFIXES or _is_json_lines(text, suffix)):
        return None
    if sum(size * text.count(mark) for mark, size in _BYTES_IN_MEMORY.items()) > limits.MAX_JSON_MEMORY:
        raise InputError("its JSON has too many values to hold. Export fewer chats at once, or split it.")
    return list(islice(_values(text), limits.MAX_EXAMPLES + 1))


def read_values(values: list[Any]) -> Source:
    items = [item for value in values for item in _items(value)]
    if len(items) > limits.MAX_EXAMPLES:
        raise InputError(limits.TOO_MANY.format(limits.MAX_EXAMPLES))
    records = [item for item in items if isinstance(item, dict)]
    for app, (wrote, message_in) in _APPS.items():
        if any(map(wrote, records[:_RECOGNISED_WITHIN])):
            entries: Iterator[Message | None] = map(message_in, records)
            if app == "messenger":
                entries = meta.with_namesakes_marked(entries, values[0])
            return Source(app, entries, title=telegram.title_of(values[0]) or meta.title_of(values[0]))
    people = slack.people_in(records)
    if people:
        return Source("slack", iter(()), people)
    if any(record.keys() >= {"pinned", "mimeTypes"} for record in records[:1]):
        raise InputError(CLIPBOARD)
    authorship = authorship_of(record for record in records if _has_text(record))
    is_log = any(isinstance(item, dict) and "committedWord" in item for item in items[:1])
    kind = "typing-log" if is_log else "jsonl" if len(values) > 1 else "json"
    return Source(kind, _entries(items, authorship), sender_column=authorship.guessed_column)


def _is_json_lines(text: str, suffix: str) -> bool:
    """It starts with strings, and has nothing else but objects. So does a quoted column of a table."""
    if suffix in TABLE_SUFFIXES or not (strings := _STRINGS.match(text)):
        return False
    first = text.lstrip().partition("\n")[0]
    rest = text[strings.end() :].strip()
    return field_of(first) != "text" and (not rest or rest.startswith('{"'))


def _values(text: str) -> Iterator[Any]:
    """One after another, whether each has a line or many."""
    decoder = json.JSONDecoder(strict=False)
    end = 0
    try:
        while (space := _SPACE.match(text, end)) and space.end() < len(text):
            value, end = decoder.raw_decode(text, space.end())
            yield value
    except json.JSONDecodeError as error:
        raise InputError(
            f"its JSON is broken at line {error.lineno}, column {error.colno}. Mend it, or export it again."
        ) from None
    except (RecursionError, ValueError):
        raise InputError("its JSON is nested too deeply, or has an endless number.") from None


def _items(value: Any) -> list[Any]:
    chats = telegram.chats_in(value)
    if chats:
        return [item for chat in chats for item in list_at(chat, "messages")]
    if isinstance(value, dict):
        value = next((value[key] for key in _LISTS if isinstance(value.get(key), list)), value)
    return value if isinstance(value, list) else [value]


def _has_text(record: dict[str, Any]) -> bool:
    return any(value and field_of(key) == "text" for key, value in record.items())


def _entries(items: list[Any], authorship: Authorship) -> Iterator[Message | None]:
    understood = not items
    for number, item in enumerate(items, 1):
        place = f"item {number}"
        names = {}
        if isinstance(item, dict):
            keys = list(item)
            names = {field: keys[index] for field, index in columns_of(keys, place).items()}
            fields = {field: item[name] for field, name in names.items()}
        elif isinstance(item, list | bool):
            raise InputError(f"{place} is neither a string nor an object. Give a list of messages.")
        else:
            fields = {"text": item}
        if "text" in fields or "committed" in fields:
            understood = True
            yield authorship.applied(entry_of(fields, place, names), item if isinstance(item, dict) else {})
    if not understood:
        raise InputError('its JSON has no messages. Give a list of strings, or of objects with a "text".')
