"""The lines of a plain text file of any size."""

import io
from collections.abc import Iterator
from pathlib import Path

from keytune.errors import InputError
from keytune.sources.decoding import encoding_of, without_controls
from keytune.sources.message import as_typed
from keytune.sources.refusals import refuse_binary, refuse_markup

LONGEST_LINE = 1000
"""In characters. A longer one comes in parts."""
_HEAD_BYTES = 1 << 20


def lines_in(path: Path) -> Iterator[str]:
    """Trimmed, with single spaces, and none blank."""
    try:
        with path.open("rb") as file:
            encoding = _encoding(file.read(_HEAD_BYTES))
            file.seek(0)
            for part in _parts(io.TextIOWrapper(file, encoding)):
                for line in as_typed(without_controls(part)).splitlines():
                    yield " ".join(line.split())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeError:
        raise InputError(f"Cannot read {path}: its encoding changes part way. Save it as UTF-8.") from None
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}") from None


def _encoding(head: bytes) -> str:
    if head.startswith((b"PK\3\4", b"\x1f\x8b", b"BZh9", b"\xfd7zXZ")):
        raise InputError("it is compressed. Unpack it, or save it as plain text.")
    refuse_binary(head, "")
    encoding = encoding_of(head)
    text = head.decode(encoding, errors="replace")  # it may end in half a character
    if "\0" in text:
        raise InputError("it is not text, or it holds NUL bytes. Remove them, or save it as UTF-8.")
    refuse_markup(text.lstrip("\ufeff"))
    return encoding


def _parts(file: io.TextIOWrapper) -> Iterator[str]:
    rest = ""
    with file:
        while more := file.readline(LONGEST_LINE - len(rest)):
            part = rest + more
            rest = ""
            if len(part) == LONGEST_LINE and " " in part and not part.endswith("\n"):
                part, _, rest = part.rpartition(" ")
            yield part
    yield rest
