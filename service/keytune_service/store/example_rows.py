"""An example as a row of its table, and back."""

import json
import sqlite3
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from keytune import Conversation, Correction, Document, Example
from keytune_service.store.chat_layout import conversation_from, layout_of
from keytune_service.wire import StoredExample


def columns_of(example: Example | Correction) -> tuple[object, ...]:
    if isinstance(example, Example):
        return example.text, None, None, None, None, _turns_column(example)
    taps = json.dumps(example.taps) if example.taps else None
    return example.context, example.typed, example.committed, taps, example.importance, None


def _turns_column(example: Example) -> str | None:
    if isinstance(example, Conversation):
        return json.dumps(layout_of(example))
    return "[]" if isinstance(example, Document) else None


def _document(row: sqlite3.Row) -> Document:
    layout = json.loads(row["turns"])
    if layout:
        return conversation_from(layout, row["text"], row["locale"], row["time"])
    return Document(row["text"], row["locale"], row["time"])


def as_listed(row: sqlite3.Row, text: str) -> StoredExample:
    stored = StoredExample(
        number=row["arrival"], text=text, time=None, locale=row["locale"], import_id=row["import_id"]
    )
    if row["time"] is not None:
        with suppress(OverflowError):  # a posted zone can push a time past the calendar's ends
            stored.time = datetime.fromtimestamp(0, UTC) + timedelta(seconds=row["time"])
    return stored


def example_in(row: sqlite3.Row) -> Example | Correction:
    if row["turns"]:
        return _document(row)
    if row["committed"] is None:
        return Example(row["text"], row["locale"], row["time"])
    taps = tuple((x, y) for x, y in json.loads(row["taps"] or "null") or ()) or None
    return Correction(
        row["text"], row["typed"], row["committed"], taps, row["importance"], row["locale"], row["time"]
    )
