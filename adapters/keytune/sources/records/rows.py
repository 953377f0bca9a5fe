"""Splitting CSV and its kin into rows of cells."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from keytune.errors import InputError
from keytune.sources import limits

SEPARATORS = ",;\t|"
SAMPLE_CHARACTERS = 1 << 16
SAMPLE_ROWS = 60
_TITLE_ROWS = 10
TABLE_SUFFIXES = ".csv", ".tsv"
_QUOTED = re.compile(r'"[^"]*"')


class Row(NamedTuple):
    line: int
    """The one that it ends on."""
    cells: list[str]
    tight: bool
    """Prose has a space after its commas, and this has none."""


class Header(NamedTuple):
    """A row near the top, which may be the one that names the columns."""

    separator: str
    line: int
    names: list[str]
    tight: bool
    is_first: bool
    fits: bool
    """Most rows below it have as many cells."""


def first_rows_of(text: str, separator: str) -> list[Row]:
    """The first rows that are not empty."""
    lines = io.StringIO(text[:SAMPLE_CHARACTERS]).readlines()
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = (
        Row(reader.line_num, cells, f"{separator} " not in _QUOTED.sub("", lines[reader.line_num - 1]))
        for cells in reader
        if "".join(cells).strip()
    )
    return list(islice(rows, SAMPLE_ROWS))


def possible_headers(text: str) -> Iterator[Header]:
    """With each separator. A title may stand above the header."""
    for separator in SEPARATORS:
        rows = first_rows_of(text, separator)
        for index, (line, cells, tight) in enumerate(rows[:_TITLE_ROWS]):
            fits = [len(below.cells) == len(cells) for below in rows[index + 1 :]]
            names = [cell.strip() for cell in cells]
            yield Header(separator, line, names, tight, index == 0, sum(fits) > 0.6 * len(fits))


def header_in(text: str, suffix: str, is_header: Callable[[Sequence[str]], bool]) -> Header | None:
    """The first row that has the names asked for, unless it is just a line of prose with a comma."""
    found = (
        row
        for row in possible_headers(text)
        if row.fits or (len(row.names) > 1 and (suffix in TABLE_SUFFIXES or (row.tight and row.is_first)))
        if is_header(row.names)
    )
    return max(found, key=lambda row: (len(row.names) > 1, -row.line, len(row.names)), default=None)


def rows_of(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    # Many programs write tabs with no quoting, and a message may then start with a quote of its own.
    stray_quote = separator == "\t" and re.search(r'(?m)(?:^|\t)"(?:[^"]|"")*+(?!"(?:\t|$))', text)
    row_length = 0

    def lines() -> Iterator[str]:
        nonlocal row_length
        for found in re.finditer(r".*\n|.+", text):
            row_length += len(found[0])
            if row_length > limits.MAX_RECORD:
                raise csv.Error
            yield found[0]

    reader = csv.reader(
        lines(),
        delimiter=separator,
        quoting=csv.QUOTE_NONE if stray_quote else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
        strict=True,
    )
    line = 0
    try:
        for row in reader:
            line = reader.line_num
            row_length = 0
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield line, cells
    except csv.Error:
        raise InputError(
            f"the row at line {line + 1} has a stray quote, or a cell of over {csv.field_size_limit():,} "
            "characters. Put the cell in quotes, and double those inside it."
        ) from None


def rows_below(text: str, header: Header) -> Iterator[tuple[int, list[str]]]:
    for line, cells in rows_of(text, header.separator):
        if line <= header.line:
            continue
        if any(cells[len(header.names) :]):
            raise InputError(f"line {line} has more cells than the header. Put its message in quotes.")
        if cells != header.names:
            yield line, cells
