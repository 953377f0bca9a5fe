"""CSV and its kin. People write commas too, so it takes a header to make a table."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from keytune.errors import InputError
from keytune.sources.message import Message, Source
from keytune.sources.records import columns_of, entry_of, field_of

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\0"
_SAMPLE_CHARACTERS = 1 << 16
_SAMPLE_ROWS = 60
_TITLE_ROWS = 10
_STAMP = re.compile(r"\d{1,4}[./-]\d\d?[./-]\d{1,4}[\d :.+TZAPM-]*|\d{10}|\d{13}")
_QUOTED = re.compile(r'"[^"]*"')
_NAME_IT = "Put a header above the rows, in which the column of messages is called `text`."


class _Row(NamedTuple):
    line: int
    """The one that it ends on."""
    cells: list[str]
    tight: bool
    """Prose has a space after its commas, and this has none."""


def read_table(text: str, suffix: str) -> Source | None:
    named = suffix in (".csv", ".tsv")
    samples = {separator: _sample(text, separator) for separator in _SEPARATORS}
    guesses = [
        (known, sum(map(bool, row.cells)), -row.line, separator)
        for separator, rows in samples.items()
        for known, row in _headers(rows, named)
    ]
    if guesses:
        *_, line, separator = max(guesses)
        return Source("csv", _entries(_rows(text, separator), -line))
    if any(_is_grid(rows, named) for rows in samples.values()):
        raise InputError(f"it is a table, but not one with known columns. {_NAME_IT}")
    return _read_column(text, named)


def _sample(text: str, separator: str) -> list[_Row]:
    """The first rows that are not empty."""
    lines = io.StringIO(text[:_SAMPLE_CHARACTERS]).readlines()
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = (
        _Row(reader.line_num, cells, f"{separator} " not in _QUOTED.sub("", lines[reader.line_num - 1]))
        for cells in reader
        if "".join(cells).strip()
    )
    return list(islice(rows, _SAMPLE_ROWS))


def _headers(rows: list[_Row], named: bool) -> Iterator[tuple[int, _Row]]:
    """The rows that have a known name and two more signs of a header, with their numbers of known names."""
    for index, row in enumerate(rows[:_TITLE_ROWS]):
        known = len(set(map(field_of, row.cells)) - {None})
        fits = [len(below.cells) == len(row.cells) for below in rows[index + 1 :]]
        signs = (known > 1, row.tight, sum(fits) > 0.6 * len(fits), named and (row.tight or index == 0))
        if known and len(row.cells) > 1 and sum(signs) >= 2:
            yield known, row


def _is_grid(rows: list[_Row], named: bool) -> bool:
    """The sample's last row may be cut short."""
    if len(rows) < 2 or not all(row.tight and len(row.cells) == len(rows[1].cells) > 1 for row in rows[:-1]):
        return False
    return named or all(any(map(_STAMP.fullmatch, row.cells)) for row in rows[1:])


def _read_column(text: str, named: bool) -> Source | None:
    """A table of one column differs from plain text only by its header and its quotes."""
    top = _sample(text, _NO_SEPARATOR)[: _TITLE_ROWS if named else 1]
    headers = (line for line, (cell,), _ in top if cell.strip().isidentifier() and field_of(cell) == "text")
    header = next(headers, 0)
    if not header and not named:
        return None
    try:
        deque(_rows(text, _NO_SEPARATOR), maxlen=0)
    except InputError:
        return None  # its quotes are the writer's own
    rows = _rows(text, _NO_SEPARATOR)
    entries = (entry_of({"text": cell}, f"line {line}") for line, (cell,) in rows if line > header)
    return Source("csv", filter(None, entries))


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    # Many programs write tabs with no quoting, and a message may then start with a quote of its own.
    stray_quote = separator == "\t" and re.search(r'(?m)(?:^|\t)"(?:[^"]|"")*+(?!"(?:\t|$))', text)
    reader = csv.reader(
        io.StringIO(text),
        delimiter=separator,
        quoting=csv.QUOTE_NONE if stray_quote else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
        strict=True,
    )
    line = 0
    try:
        for row in reader:
            line = reader.line_num
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield line, cells
    except csv.Error:
        raise InputError(
            f"the row at line {line + 1} has a stray quote, or a cell of over {csv.field_size_limit():,} "
            "characters. Put the cell in quotes, and double those inside it."
        ) from None


def _entries(rows: Iterator[tuple[int, list[str]]], header_line: int) -> Iterator[Message]:
    header = next((cells for line, cells in rows if line >= header_line), [])
    columns = columns_of(header, "its header")
    if "text" not in columns and "committed" not in columns:
        raise InputError("its header has no column of messages. Call that column `text`.")
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise InputError(f"line {line} has more cells than the header. Put its message in quotes.")
        fields = {field: cells[index] for field, index in columns.items() if index < len(cells)}
        if cells != header and (entry := entry_of(fields, f"line {line}")):
            yield entry
