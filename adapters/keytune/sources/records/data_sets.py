"""Data sets as JSON or as a table: read for a model that is no keyboard's, and refused as messages."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

from keytune.data.chat_records import TURN_LISTS, conversation_in, is_chat, is_pair, text_in
from keytune.data.documents import Conversation, Document
from keytune.data.fields import MAX_FIELDS, Fields, is_blank, is_name, key_of, refuse_varying
from keytune.data.turns import role_of
from keytune.errors import InputError
from keytune.sources import limits
from keytune.sources.message import Message, Source
from keytune.sources.records.authorship import has_two_sides
from keytune.sources.records.columns import Columns, how_to_name
from keytune.sources.records.fields import field_of
from keytune.sources.records.json_file import json_values, read_values
from keytune.sources.records.rows import SAMPLE_CHARACTERS, TABLE_SUFFIXES, Header, header_in, rows_below
from keytune.sources.records.table import read_table

CHATS = "chats"
_WRAPPERS = "examples", "data", "train"
_OTHER_SPLITS = "test", "valid", "validation", "dev", "description"
_OF_A_MESSAGE = {"sender", "committed"}
_OF_MESSAGES = {"text", "committed"}
_TIMES = {"date", "time"}
_COMPARED_RECORDS = 1000
_NESTED = re.compile(
    r"""(?:role|from)["']+: ?["']+(?:system|user|human|assistant|gpt)["']|answer_start["']+:"""
)


class _Record(NamedTuple):
    place: str
    value: Any


def read_chats(text: str, suffix: str) -> Source | None:
    """JSON that is no data set is read as messages. None for any other text."""
    values = json_values(text, suffix)
    if values is None:
        return _read_table(text, suffix)
    source = _read_json(values) or read_values(values)
    names = _names_in(_json_records(values)) if source.format in ("json", "jsonl") else []
    if len(names) > 1 and "messages" not in names:
        _refuse_unless_messages(names)
    return source


def read_columns(columns: Columns, text: str, suffix: str) -> Source:
    """JSON or a table, of which only the named fields are learned."""
    if not text.strip():
        return Source(CHATS, iter(()))
    values = json_values(text, suffix)
    if values is None:
        header = header_in(text, suffix, lambda names: bool(columns.among(names))) or _any_header(
            text, suffix
        )
        if not header:
            raise InputError(
                "it has no fields to choose from, since it is not JSON or a table with a header."
            )
        names = header.names
        records: Iterator[_Record] = map(_with_nested_cells, _table_records(text, header))
    else:
        # A record that has the fields is no wrapper, whatever lists it holds.
        values = [
            [value] if isinstance(value, dict) and columns.among([*value]) else value for value in values
        ]
        for value in values:
            _check_wrapper(value)
        names = _names_in(_json_records(values))
        records = _json_records(values)
    own = columns.among(names)
    if not own:
        raise columns.lacking(names)
    entries = (_named_entry(own, record) for record in records)
    return Source(CHATS, entries, unused_fields=own.unused(names))


def read_unless_data_set(text: str, suffix: str) -> Source | None:
    """JSON as messages, or None for other text.

    A data set is refused in any layout, since its questions or answers would pass for what the owner typed.
    """
    values = json_values(text, suffix)
    if values is None:
        header = header_in(text, suffix, is_header)
        is_data_set = bool(header and _holds_chats(header, text))
    else:
        chats = [item for value in values for item in _items(value) if is_chat(item)]
        is_data_set = bool(chats) and not _has_senders_to_choose(chats)
    if is_data_set:
        raise InputError(
            "it is a data set of questions and answers, and not one person's messages. Give it to a chat "
            "model, with no sender. If you typed one side of it, save that side alone, as a field `text`."
        )
    return None if values is None else read_values(values)


def check_text(item: Any) -> None:
    """Refuse a text that is nobody's message, and has a field that would be lost."""
    name = _text_name(item)
    if name and _OF_A_MESSAGE.isdisjoint(map(field_of, item)):
        text_in(_without_times(item), key_of(name))


def _has_senders_to_choose(chats: list[Any]) -> bool:
    """Bare `messages` are a chat like any other, whose roles are its senders. One role is taken unasked."""
    lists: list[Any] = [chat.get("messages") if isinstance(chat, dict) else chat for chat in chats]
    if not all(isinstance(turns, list) for turns in lists) or any(is_pair(Fields.of(chat)) for chat in chats):
        return False
    senders = (Fields.of(turn).get("role") for turns in lists for turn in turns)
    roles = {str(sender).strip().lower() for sender in senders if sender}
    return len(roles) > 1 or (len(roles) == 1 and not role_of(*roles))


def _all_items(values: list[Any]) -> list[Any]:
    items = [item for value in values for item in _items(value)]
    if len(items) > limits.MAX_EXAMPLES:
        raise InputError(limits.TOO_MANY.format(limits.MAX_EXAMPLES))
    return items


def _json_records(values: list[Any]) -> Iterator[_Record]:
    return (_Record(f"item {number}", item) for number, item in enumerate(_all_items(values), 1))


def _names_in(records: Iterable[_Record]) -> list[str]:
    items = (record.value for record in records if isinstance(record.value, dict))
    return list(dict.fromkeys(name for item in items for name in item))


def _any_header(text: str, suffix: str) -> Header | None:
    return header_in(text, suffix, lambda names: sum(map(is_name, names)) > 1)


def _is_table(header: Header, suffix: str) -> bool:
    """Prose has commas too."""
    if suffix in TABLE_SUFFIXES:
        return header.tight or header.fits
    return header.tight and header.fits and header.is_first


def _refuse_unless_messages(names: Sequence[str]) -> None:
    if _OF_MESSAGES.isdisjoint(map(field_of, names)):
        raise InputError(
            f"it is not clear which field has the prompt, and which the answer. {how_to_name(names)}"
        )


def _read_json(values: list[Any]) -> Source | None:
    items = _all_items(values)
    records = _json_records(values)
    first = next(filter(None, items), None)
    if not any(map(is_chat, items)):
        texts = [item for item in items if _text_name(item) and not is_blank(item[_text_name(item)])]
        if not texts or _are_messages(texts):
            return None
        if any(field_of(name) in _TIMES for item in texts for name in item):
            return _unless_fields_are_lost(read_values(values), records)
        if key_of(_text_name(first)) != "text":
            return _unless_fields_are_lost(None, records)
    for value in values:
        _check_wrapper(value)
    return Source(CHATS, _entries(records))


def _read_table(text: str, suffix: str) -> Source | None:
    header = header_in(text, suffix, is_header)
    if not header:
        unknown = _any_header(text, suffix)
        if unknown and _is_table(unknown, suffix):
            _refuse_unless_messages(unknown.names)
        return None
    records = partial(_table_records, text, header)
    if _holds_chats(header, text):
        return Source(CHATS, _entries(map(_with_nested_cells, records())))
    if len(header.names) == 1 or not _OF_A_MESSAGE.isdisjoint(map(field_of, header.names)):
        return None
    if has_two_sides(record.value for record in records()):
        return None
    has_times = not _TIMES.isdisjoint(map(field_of, header.names))
    return _unless_fields_are_lost(read_table(text, suffix) if has_times else None, records())


def is_header(names: Sequence[str]) -> bool:
    """Of a data set, or of a table of messages."""
    fields = Fields((name, "") for name in names)
    return is_pair(fields) or bool(fields.first(TURN_LISTS)) or "text" in map(field_of, names)


def _holds_chats(header: Header, text: str) -> bool:
    fields = Fields((name, "") for name in header.names)
    return is_pair(fields) or bool(fields.first(TURN_LISTS) and _NESTED.search(text, 0, SAMPLE_CHARACTERS))


def _table_records(text: str, header: Header) -> Iterator[_Record]:
    names: dict[str, None] = {}
    for number, name in enumerate(header.names, 1):  # a repeated name must not hide its first column
        names[f"{name} #{number}" if name in names else name] = None
    blank = dict.fromkeys(filter(None, header.names), "")
    if len(blank) > MAX_FIELDS:
        raise InputError(f"it has over {MAX_FIELDS} columns. Delete those that are not to be learned.")
    for line, cells in rows_below(text, header):
        filled = {name: cell for name, cell in zip(names, cells, strict=False) if cell}
        yield _Record(f"line {line}", blank | filled)


def _with_nested_cells(record: _Record) -> _Record:
    """A table can hold a list of messages only as the text of a cell."""
    nested = (name for name, cell in record.value.items() if cell[:1] in "[{" and _NESTED.search(cell))
    try:
        return record._replace(value=record.value | {name: json.loads(record.value[name]) for name in nested})
    except (ValueError, RecursionError):
        raise InputError(
            f"{record.place} has a list in a cell, and not as JSON. Save the data set as JSON Lines."
        ) from None


def _wrapper_of(value: Any) -> str | None:
    if not isinstance(value, dict) or is_chat(value) or _text_name(value):
        return None
    lists = [name for name, items in value.items() if isinstance(items, list)]
    usual = (name for name in _WRAPPERS if name in lists)
    return next(chain(usual, (name for name in lists if any(map(is_chat, value[name][:1])))), None)


def _items(value: Any) -> list[Any]:
    wrapper = _wrapper_of(value)
    value = value[wrapper] if wrapper else value
    return value if isinstance(value, list) and not is_chat(value) else [value]


def _check_wrapper(value: Any) -> None:
    """What stands beside the list, such as a `system`, is meant for all its items."""
    wrapper = _wrapper_of(value)
    if wrapper:
        try:
            Fields(item for item in value.items() if item[0] not in (wrapper, *_OTHER_SPLITS)).refuse_rest()
        except InputError as error:
            raise InputError(f"it has more than the list `{wrapper}`. {error}") from None


def _text_name(item: Any) -> str | None:
    fields = item.items() if isinstance(item, dict) else ()
    names = [name for name, value in fields if field_of(name) == "text" and isinstance(value, str | None)]
    return min(names, key=lambda name: key_of(name) != "text", default=None)


def _are_messages(records: Sequence[Mapping[str, Any]]) -> bool:
    """Somebody's, since some have a sender, or say that they were sent."""
    names = {name for record in records for name in record}
    return not _OF_A_MESSAGE.isdisjoint(map(field_of, names)) or has_two_sides(records)


def _unless_fields_are_lost(messages: Source | None, records: Iterable[_Record]) -> Source | None:
    """Texts with a time, under another name, or in a table are read as messages: without a `label` or a
    `summary`. Only an app's own reader knows that its other fields do not matter.
    """
    if not messages or messages.format in ("csv", "json", "jsonl"):
        for record in records:
            if _text_name(record.value):
                _entry(record._replace(value=_without_times(record.value)))
    return messages


def _without_times(item: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in item.items() if field_of(name) not in _TIMES}


def _entries(records: Iterator[_Record]) -> Iterator[Message | None]:
    first = [(_entry(record), record.value) for record in islice(records, _COMPARED_RECORDS)]
    chats = ((entry.example, item) for entry, item in first if entry)
    try:
        refuse_varying(
            [((chat.turns[:-1], chat.tools), item) for chat, item in chats if isinstance(chat, Conversation)]
        )
    except InputError as error:
        raise InputError(f"its questions repeat, so they seem to be about another field. {error}") from None
    yield from (entry for entry, _ in first)
    yield from map(_entry, records)


def _named_entry(columns: Columns, record: _Record) -> Message | None:
    try:
        item = record.value and columns.renamed(record.value)
        return _chat_entry(item) if item else None
    except InputError as error:
        raise InputError(f"{record.place} cannot be used. {error}") from None


def _chat_entry(item: object) -> Message | None:
    conversation = conversation_in(item)
    return Message(conversation) if conversation.answers else None


def _entry(record: _Record) -> Message | None:
    """None for what has nothing to learn."""
    item = record.value
    if not item:
        return None
    name = None if is_chat(item) else _text_name(item)
    try:
        if not name:
            return _chat_entry(item)
        text = text_in(item, key_of(name))
    except InputError as error:
        hint = " If it says who wrote the text, choose a sender." if name else ""
        if isinstance(item, dict) and len(item) > 1 and not Fields.of(item).first(TURN_LISTS):
            hint += f" {how_to_name(item)}"
        raise InputError(f"{record.place} cannot be used. {error}{hint}") from None
    return Message(Document(text)) if text.strip() else None
