"""CSV and its kin. People write commas too, so it takes a header to make a table."""

import re
from collections import deque
from functools import partial

from keytune.errors import InputError
from keytune.sources.apps import discord
from keytune.sources.message import Source
from keytune.sources.records.authorship import authorship_of
from keytune.sources.records.fields import columns_of, entry_of, field_of
from keytune.sources.records.rows import (
    SAMPLE_CHARACTERS,
    SAMPLE_ROWS,
    SEPARATORS,
    TABLE_SUFFIXES,
    Header,
    Row,
    first_rows_of,
    possible_headers,
    rows_below,
    rows_of,
)
from keytune.sources.refusals import refuse_unless_prose

_NO_SEPARATOR = "\0"
_STAMP = re.compile(r"\d{1,4}[./-]\d\d?[./-]\d{1,4}[\d :.+TZAPM-]*|\d{10}|\d{13}")
_COLUMN_LINE = re.compile(r'"(?=.*(?:,|""))(?:[^"]|"")++"|[^",]*')
_ROWS_TO_A_COLUMNS_HEADER = 4  # those above it are dropped as a title
_MAX_COLUMNS = 1000
_NAME_IT = "Put a header above the rows, in which the column of messages is called `text`."


def read_table(text: str, suffix: str) -> Source | None:
    named = suffix in TABLE_SUFFIXES
    headers = [row for row in possible_headers(text) if _has_signs_of_a_header(row, named)]
    if headers:
        return _read_rows(text, max(headers, key=_rank))
    if any(_is_grid(first_rows_of(text, separator), named) for separator in SEPARATORS):
        raise InputError(f"it is a table, but not one with known columns. {_NAME_IT}")
    return _read_column(text, named)


def _has_signs_of_a_header(row: Header, named: bool) -> bool:
    """A known name, and two more."""
    signs = _known_names(row) > 1, row.tight, row.fits, named and (row.tight or row.is_first)
    return _known_names(row) > 0 and len(row.names) > 1 and sum(signs) >= 2


def _rank(row: Header) -> tuple[int, int, int, str]:
    return _known_names(row), sum(map(bool, row.names)), -row.line, row.separator


def _known_names(row: Header) -> int:
    return len(set(map(field_of, row.names)) - {None})


def _is_grid(rows: list[Row], named: bool) -> bool:
    """The sample's last row may be cut short."""
    if len(rows) < 2 or not all(row.tight and len(row.cells) == len(rows[1].cells) > 1 for row in rows[:-1]):
        return False
    return named or all(any(map(_STAMP.fullmatch, row.cells)) for row in rows[1:])


def _read_column(text: str, named: bool) -> Source | None:
    """A table of one column differs from plain text only by its header and its quotes."""
    is_column = named or _is_quoted_as_a_column(text)
    top = first_rows_of(text, _NO_SEPARATOR)[: _ROWS_TO_A_COLUMNS_HEADER if named else 1]
    header = next((line for line, (cell,), _ in top if _is_header(cell.strip(), is_column)), 0)
    if not header:
        if not is_column:
            return None
        refuse_unless_prose(text)
    try:
        deque(rows_of(text, _NO_SEPARATOR), maxlen=0)
    except InputError:
        return None  # its quotes are the writer's own
    skipped = header or int(bool(re.match(r"sep=.\n", text)))  # a line that only Excel reads
    rows = rows_of(text, _NO_SEPARATOR)
    entries = (entry_of({"text": cell}, f"line {line}") for line, (cell,) in rows if line > skipped)
    return Source("csv", filter(None, entries))


def _is_header(cell: str, is_column: bool) -> bool:
    """In plain text, a first line `Message` is a message."""
    return cell.isidentifier() and field_of(cell) == "text" if is_column else cell.lower() == "text"


def _is_quoted_as_a_column(text: str) -> bool:
    """Some lines are in quotes, and they are exactly those that a spreadsheet would have to quote."""
    lines = text[:SAMPLE_CHARACTERS].split("\n")[:SAMPLE_ROWS]
    return any(line.startswith('"') for line in lines) and all(map(_COLUMN_LINE.fullmatch, lines))


def _read_rows(text: str, found: Header) -> Source:
    """The rows are split twice and not kept, since their cells would take several times the file's memory."""
    header = next((cells for line, cells in rows_of(text, found.separator) if line >= found.line), [])
    columns = columns_of(header, "its header")
    if "text" not in columns and "committed" not in columns:
        raise InputError("its header has no column of messages. Call that column `text`.")
    keys = [
        name if name and name not in header[:index] else f"column {index + 1}"
        for index, name in enumerate(header[:_MAX_COLUMNS])
    ]
    body = partial(rows_below, text, found._replace(names=header))

    def record(cells: list[str]) -> dict[str, str]:
        return dict(zip(keys, cells, strict=False))

    if discord.wrote(dict.fromkeys(header)):
        return Source("discord", (discord.message_in(record(cells)) for _, cells in body()))
    authorship = authorship_of(record(cells) for _, cells in body() if _fields(columns, cells).get("text"))
    names = _fields(columns, header)
    entries = (
        authorship.applied(entry_of(_fields(columns, cells), f"line {line}", names), record(cells))
        for line, cells in body()
    )
    return Source("csv", entries, sender_column=authorship.guessed_column)


def _fields(columns: dict[str, int], cells: list[str]) -> dict[str, str]:
    return {field: cells[index] for field, index in columns.items() if index < len(cells)}
