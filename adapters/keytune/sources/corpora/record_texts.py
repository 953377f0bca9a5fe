"""The text of each record of a corpus in JSON Lines or Parquet, a few records at a time."""

import json
import re
from collections.abc import Generator, Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, TextIO

from keytune.errors import InputError
from keytune.sources.corpora.chat_check import refuse_chat_records, tells_who_wrote
from keytune.sources.parquet import BATCH_ROWS, open_parquet
from keytune.sources.records.fields import bare_name, field_of
from keytune.sources.records.json_file import JSON_SUFFIXES

LONGEST_RECORD = 16 << 20
"""In characters, of a line of JSON."""
_TEXT_WITHIN = 1000  # records. Some writers leave out a field that is null
_JSON_START = re.compile(r'\s*+(?:\[\s*+)?\{\s*+"[^"\n]*+"\s*+:')


def is_json_lines(head: str, suffix: str) -> bool:
    """Other JSON counts too, so that it is refused and not learned as prose."""
    return suffix in JSON_SUFFIXES or bool(_JSON_START.match(head))


def json_lines_texts(file: TextIO, field: str | None) -> Iterator[str]:
    """Each line is a string, or an object with a field of text."""
    has_text = False
    lacking = 0
    for number, record in _json_records(file):
        text = record
        if isinstance(record, dict):
            name = _text_name(tuple(record), field)
            if name is None:
                lacking += 1
                if lacking >= _TEXT_WITHIN and not has_text:
                    break
                continue
            text = record[name]
        has_text = True
        if not isinstance(text, str | None):
            raise InputError(f"the text on line {number:,} is not a string. Name another field with --field.")
        yield text or ""
    if lacking and not has_text:
        raise _lack_of("field", field)


def parquet_texts(path: Path, field: str | None) -> Generator[str]:
    try:
        with open_parquet(path) as file:
            names = tuple(file.schema_arrow.names)
            name = _text_name(names, field)
            if name is None:
                raise _lack_of("column", field)
            if names.count(name) > 1:
                raise InputError(f"it has several columns `{name}`. Rename all but the one to read.")
            if not _holds_text(file.schema_arrow.field(name).type):
                raise InputError(f"its column `{name}` is not of strings. Name another with --field.")
            if field is None:
                refuse_chat_records(_first_labels(file, name))
            for batch in file.iter_batches(BATCH_ROWS, columns=[name], use_threads=False):
                for value in batch.column(name).to_pylist():
                    yield value.decode() if isinstance(value, bytes) else value or ""
    except UnicodeError:
        raise InputError("its text is not UTF-8. Name another column with --field, or convert it.") from None


def _first_labels(file: Any, text_name: str) -> list[dict[str, Any]]:
    """The first rows, with only the columns that tell a chat from a corpus."""
    from pyarrow.types import is_boolean, is_integer, is_timestamp

    names = [
        column.name
        for column in file.schema_arrow
        if column.name != text_name and tells_who_wrote(column.name)
        if _holds_text(column.type)
        or any(test(column.type) for test in (is_integer, is_boolean, is_timestamp))
    ]
    batch = next(file.iter_batches(BATCH_ROWS, columns=names, use_threads=False), None) if names else None
    if not batch:
        return []
    # As numbers, since Python cannot hold a far date.
    columns = (column.cast("int64") if is_timestamp(column.type) else column for column in batch.columns)
    return list(batch.from_arrays(list(columns), batch.schema.names).to_pylist())


def _holds_text(kind: Any) -> bool:
    """Told by the column's type, since Python cannot hold every value of the others, such as a far date."""
    import pyarrow

    if pyarrow.types.is_dictionary(kind):
        return _holds_text(kind.value_type)
    strings = pyarrow.string(), pyarrow.large_string(), pyarrow.string_view()
    if isinstance(kind, pyarrow.BaseExtensionType):  # JSON is text, and a UUID's bytes are not
        return kind.storage_type in strings
    binaries = pyarrow.binary(), pyarrow.large_binary(), pyarrow.binary_view()
    return kind in (*strings, *binaries, pyarrow.null()) or pyarrow.types.is_fixed_size_binary(kind)


def _json_records(file: TextIO) -> Iterator[tuple[int, Any]]:
    """Each with the number of its line."""
    decoder = json.JSONDecoder(strict=False, parse_int=str, parse_float=str)
    for number, line in enumerate(iter(partial(file.readline, LONGEST_RECORD + 1), ""), 1):
        if len(line) > LONGEST_RECORD:
            raise InputError(f"line {number:,} has over {LONGEST_RECORD:,} characters, which is the limit.")
        line = line.lstrip("\ufeff").strip()
        if not line:
            continue
        try:
            record = decoder.decode(line)
        except (ValueError, RecursionError):
            raise InputError(
                f"its JSON is broken at line {number:,}. JSON Lines has one whole record on each line."
            ) from None
        if isinstance(record, list):
            raise InputError(f"line {number:,} is a list. Save it as JSON Lines, with a record on each line.")
        yield number, record


@lru_cache(maxsize=16)
def _text_name(names: tuple[str, ...], field: str | None) -> str | None:
    if field is not None:
        return field if field in names else None
    usual = [name for name in names if field_of(name) == "text"]
    found = [name for name in usual if bare_name(name) == "text"] or usual
    if len(found) > 1:
        raise InputError(f"it has both `{found[0]}` and `{found[1]}`. Name the one to read with --field.")
    return found[0] if found else None


def _lack_of(kind: str, field: str | None) -> InputError:
    wanted = "`text`, `content` or `sentence`" if field is None else f"`{field}`"
    return InputError(f"it has no {kind} {wanted}. Name the one that holds the text with --field.")
