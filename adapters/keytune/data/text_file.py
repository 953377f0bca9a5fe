"""A person's messages from a plain text file, one a line."""

import os
import unicodedata
from pathlib import Path

from charset_normalizer import from_bytes

from keytune.errors import InputError

MAX_FILE_BYTES = 64 << 20

# Among all code pages the guess is often wrong, even for valid UTF-8, and the garble would be learned.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
# Read as lines, these would teach the keyboard their punctuation and column names.
_STRUCTURED = {".csv", ".tsv", ".json", ".jsonl", ".html", ".xml", ".rtf", ".pdf"}


def read_examples(path: str | os.PathLike[str]) -> list[str]:
    """The lines that are not blank, whatever the file's line ends."""
    path = Path(path)
    if path.suffix.lower() in _STRUCTURED:
        raise InputError(
            f"Cannot read {path}: keytune reads plain text, one message a line, not {path.suffix}."
        )
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"Cannot read {path}: it is over the limit of {MAX_FILE_BYTES >> 20} MiB.")
    match = from_bytes(data, cp_isolation=_ENCODINGS).best()
    if match is None:
        raise InputError(f"Cannot read {path}: it is not text, or its encoding is unclear. Save it as UTF-8.")
    if "\0" in (text := str(match)):
        raise InputError(f"Cannot read {path}: it holds NUL bytes. Remove them, or save it as UTF-8.")
    return split_lines(text)


def split_lines(text: str) -> list[str]:
    """Trimmed, and as a keyboard types them: with composed accents and plain spaces."""
    text = unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")
    return [line for line in map(str.strip, text.splitlines()) if line]
