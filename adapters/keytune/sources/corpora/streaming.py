"""The lines of a corpus of any size: plain text or JSON Lines, compressed or not, or Parquet."""

import io
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, TextIO

from keytune.errors import InputError
from keytune.sources.bundles import TEXT_SUFFIXES
from keytune.sources.corpora.chat_check import (
    refuse_chat_json,
    refuse_chat_text,
    refuse_json_export,
    refuse_sms_backup,
)
from keytune.sources.corpora.record_texts import is_json_lines, json_lines_texts, parquet_texts
from keytune.sources.decoding import encoding_of, text_of, without_controls
from keytune.sources.message import as_typed
from keytune.sources.parquet import PARQUET_START, PARQUET_SUFFIX
from keytune.sources.refusals import errors_naming, refuse_binary, refuse_markup

LONGEST_LINE = 1000
"""In characters. A longer one comes in parts."""
_HEAD_BYTES = 1 << 20


def lines_in(path: Path, field: str | None = None) -> Generator[str]:
    """Trimmed, with single spaces, and none blank.

    `field` holds a record's text. To name it is to say that the records are a corpus, and no chat.
    """
    with errors_naming(path):
        try:
            for part in _parts_in(path, field):
                for line in as_typed(without_controls(part)).splitlines():
                    yield " ".join(line.split())
        except UnicodeError:
            raise InputError("its encoding changes part way. Save it as UTF-8.") from None


class _Unpacked(io.RawIOBase):
    """A file that may be compressed. Each decompressor has errors of its own, which become one here."""

    def __init__(self, packed: io.BufferedReader) -> None:
        from xopen import xopen

        self._file = xopen(packed, "rb", threads=0)  # with threads, it would start other programs

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._file.read(len(buffer))
        except Exception:
            raise InputError(
                "it is damaged or cut short, or is not what its name says. Download or pack it again."
            ) from None
        buffer[: len(data)] = data
        return len(data)


def _parts_in(path: Path, field: str | None) -> Iterator[str]:
    if path.suffix.lower() == PARQUET_SUFFIX:
        with closing(parquet_texts(path, field)) as texts:
            yield from _parts_of_each(texts, field)
        return
    suffixes = (suffix.lower() for suffix in reversed(path.suffixes[-2:]))
    suffix = next((suffix for suffix in suffixes if suffix in TEXT_SUFFIXES), "")  # `.csv`, of `a.csv.gz`
    with path.open("rb") as packed:
        unpacked = io.BufferedReader(_Unpacked(packed), _HEAD_BYTES)
        start, encoding = _decoded_head(unpacked.peek())
        file = io.TextIOWrapper(unpacked, encoding)
        if is_json_lines(start, suffix):
            refuse_json_export(start)
            if field is None:
                refuse_chat_json(start)
            yield from _parts_of_each(json_lines_texts(file, field), field)
        else:
            yield from _checked(_parts(file), suffix)


def _checked(parts: Iterator[str], suffix: str) -> Iterator[str]:
    """None comes before the first of them have proved to be no chat."""
    head = []
    size = 0
    while size < _HEAD_BYTES and (part := next(parts, None)) is not None:
        head.append(part.rstrip("\n"))
        size += len(part) + 1
    refuse_chat_text(without_controls("\n".join(head)).lstrip("\ufeff"), suffix)
    yield from head
    yield from parts


def _decoded_head(head: bytes) -> tuple[str, str]:
    """Its text and its encoding."""
    if head.startswith(PARQUET_START):
        raise InputError("it is Parquet, but its name does not say so. End the name in .parquet.")
    refuse_binary(head, "")
    encoding = encoding_of(head)
    text = text_of(head, encoding, errors="replace")  # it may end in half a character
    refuse_sms_backup(text)
    refuse_markup(text)
    return text, encoding


def _parts_of_each(texts: Iterator[str], field: str | None) -> Iterator[str]:
    parts = (part for text in texts for part in _parts(io.StringIO(text, newline=None)))
    return _checked(parts, "") if field is None else parts


def _parts(file: TextIO) -> Iterator[str]:
    rest = ""
    while more := file.readline(LONGEST_LINE - len(rest)):
        part = rest + more
        rest = ""
        if len(part) == LONGEST_LINE and " " in part and not part.endswith("\n"):
            part, _, rest = part.rpartition(" ")
        yield part
    yield rest
