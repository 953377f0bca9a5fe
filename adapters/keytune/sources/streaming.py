"""The lines of a corpus of any size: plain text or JSON Lines, compressed or not, or Parquet."""

import bz2
import gzip
import io
import lzma
import sys
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, TextIO

from keytune.errors import InputError
from keytune.sources.corpus_check import (
    refuse_chat_json,
    refuse_chat_text,
    refuse_json_export,
    refuse_sms_backup,
)
from keytune.sources.corpus_records import is_json_lines, json_lines_texts, parquet_texts
from keytune.sources.decoding import encoding_of, without_controls
from keytune.sources.message import as_typed
from keytune.sources.refusals import refuse_binary, refuse_markup

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

LONGEST_LINE = 1000
"""In characters. A longer one comes in parts."""
_HEAD_BYTES = 1 << 20
_COMPRESSED: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
}
_DAMAGED = "it is damaged or cut short, or is not what its name says. Download or pack it again."


def lines_in(path: Path, field: str | None = None) -> Generator[str]:
    """Trimmed, with single spaces, and none blank.

    `field` holds a record's text. To name it is to say that the records are a corpus, and no chat.
    """
    try:
        for part in _parts_in(path, field):
            for line in as_typed(without_controls(part)).splitlines():
                yield " ".join(line.split())
    except OSError as error:  # gzip's and bz2's have no strerror
        problem = f"{error.strerror}." if error.strerror else _DAMAGED
        raise InputError(f"Cannot read {path}: {problem}") from error
    except (EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError):
        raise InputError(f"Cannot read {path}: {_DAMAGED}") from None
    except UnicodeError:
        raise InputError(f"Cannot read {path}: its encoding changes part way. Save it as UTF-8.") from None
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}") from None


def _parts_in(path: Path, field: str | None) -> Iterator[str]:
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        with closing(parquet_texts(path, field)) as texts:
            yield from _parts_of_each(texts, field)
        return
    open_file = _COMPRESSED.get(suffix, open)
    with open_file(path, "rb") as file:
        head = file.read(_HEAD_BYTES)
    encoding = _encoding(head)
    start = head.decode(encoding, errors="replace")
    with open_file(path, "rt", encoding=encoding) as file:
        if is_json_lines(start, path.name):
            refuse_json_export(start)
            if field is None:
                refuse_chat_json(start)
            yield from _parts_of_each(json_lines_texts(file, field), field)
        else:
            unpacked = path.with_suffix("") if suffix in _COMPRESSED else path
            yield from _checked(_parts(file), unpacked.suffix.lower())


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


def _encoding(head: bytes) -> str:
    if head.startswith((b"PK\3\4", b"7z\xbc\xaf", b"Rar!\x1a")) or head[257:263] in (b"ustar\0", b"ustar "):
        raise InputError("it is an archive. Unpack it, and give the files inside.")
    if head.startswith((b"\x1f\x8b", b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"PAR1\x15")):
        raise InputError(
            "it is compressed or Parquet, but its name does not say so. "
            f"End the name in {', '.join(_COMPRESSED)} or .parquet, or unpack it."
        )
    refuse_binary(head, "")
    encoding = encoding_of(head)
    text = head.decode(encoding, errors="replace")  # it may end in half a character
    if "\0" in text:
        raise InputError("it is not text, or it holds NUL bytes. Remove them, or save it as UTF-8.")
    refuse_sms_backup(text)
    refuse_markup(text.lstrip("\ufeff"))
    return encoding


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
