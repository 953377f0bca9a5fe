"""JSON and JSON Lines: strings, the API's examples, the typing log, and Telegram's exports."""

import json
import re
from collections.abc import Iterator
from typing import Any

from keytune.errors import InputError
from keytune.sources import telegram
from keytune.sources.message import Message, Source
from keytune.sources.records import columns_of, entry_of, field_of

# A message may start with a bracket too, but hardly with these.
_START = re.compile(r"""\s*+(?:\[{3}|\[\s*+(?:[\[\s]*+[{"]|\]\s*+\Z|\Z)|\{\s*+(?:"|\}|'\w+':|\Z))""")
_STRINGS = re.compile(r'(?:\s*+"(?:[^"\\\n]|\\.)*+"[ \t]*+(?:\n|\Z))++')
_SPACE = re.compile(r"[\s\ufeff]*")
_LISTS = ("examples", "messages")


def read_json(text: str, suffix: str) -> Source | None:
    if not (_START.match(text) or suffix in (".json", ".jsonl", ".ndjson") or _is_json_lines(text, suffix)):
        return None
    values = list(_values(text))
    if len(values) == 1 and (chats := telegram.chats_in(values[0])) is not None:
        return Source("telegram", _entries(list(telegram.messages_in(chats))))
    items = [item for value in values for item in _items(value)]
    is_log = any(isinstance(item, dict) and "committedWord" in item for item in items[:1])
    return Source("typing-log" if is_log else "jsonl" if len(values) > 1 else "json", _entries(items))


def _is_json_lines(text: str, suffix: str) -> bool:
    """It starts with strings, and has nothing else but objects. So does a quoted column of a table."""
    if suffix in (".csv", ".tsv") or not (strings := _STRINGS.match(text)):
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
    if isinstance(value, dict):
        value = next((value[key] for key in _LISTS if isinstance(value.get(key), list)), value)
    return value if isinstance(value, list) else [value]


def _entries(items: list[Any]) -> Iterator[Message]:
    understood = not items
    for number, item in enumerate(items, 1):
        place = f"item {number}"
        if isinstance(item, dict):
            values = list(item.values())
            fields = {field: values[index] for field, index in columns_of(item, place).items()}
        elif isinstance(item, list | bool):
            raise InputError(f"{place} is neither a string nor an object. Give a list of messages.")
        else:
            fields = {"text": item}
        if "text" in fields or "committed" in fields:
            understood = True
            entry = entry_of(fields, place)
            if entry:
                yield entry
    if not understood:
        raise InputError('its JSON has no messages. Give a list of strings, or of objects with a "text".')
