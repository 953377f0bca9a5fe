"""From a file's bytes to its text."""

import re
import sys

from keytune.errors import InputError

# What phones, Windows and Macs save. Rarer ones, such as UTF-7 and EBCDIC, win only by mistake.
_ENCODINGS = (
    "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp874 cp932 cp949 cp1250 cp1251 cp1252 cp1253 "
    "cp1254 cp1255 cp1256 cp1257 cp1258 mac-roman mac-cyrillic iso8859-2 koi8-r gb18030 big5hkscs euc-jp"
)
# chardet weighs only the first 16 KiB, so the middle of each long run of ASCII is left out of what it sees.
# Whole multiples of 16 bytes go, which keeps UTF-16 and UTF-32 in step.
_ASCII_RUN = re.compile(rb"(?<![\x01-\x7f])([\x01-\x7f]{16})(?:[\x01-\x7f]{16}(?=[\x01-\x7f]{16}))++")
_MAX_RUNS = 5000  # what is left of so many is all that chardet reads
# What a terminal or an old editor leaves behind: colour codes, and controls that are no kind of space.
_CONTROLS = re.compile(r"\x1b\[[\d;]*m|[\x01-\x08\x0e-\x1b\x7f]")


def encoding_of(data: bytes) -> str:
    import chardet

    excerpt = _ASCII_RUN.sub(rb"\1", data, count=_MAX_RUNS)
    found = chardet.detect(excerpt, include_encodings=_ENCODINGS.split())["encoding"]
    # ASCII is UTF-8 too, and a file that is streamed may go on with other letters.
    return found if found and found != "ascii" else "utf-8"


def free_encoding_tables() -> None:
    """chardet caches 23 MiB of them, an eighth of a run's memory. It loads them again if they are needed."""
    tables = sys.modules.get("chardet.models")
    for function in vars(tables).values() if tables else ():
        if hasattr(function, "cache_clear"):
            function.cache_clear()


def text_of(data: bytes, limit: int, encoding: str | None = None) -> str:
    """Each line ends in a line feed alone. By default, the content tells the encoding."""
    if len(data) > limit:
        raise InputError(f"it is over the limit of {limit >> 20} MiB. Export it without media, or split it.")
    try:
        text = data.decode(encoding or encoding_of(data)).lstrip("\ufeff")
    except UnicodeError:
        raise InputError("it is not text, or its encoding is unclear. Save it as UTF-8.") from None
    if "\0" in text:
        raise InputError("it is not text, or it holds NUL bytes. Remove them, or save it as UTF-8.")
    return without_controls(text).replace("\r\n", "\n").replace("\r", "\n")


def without_controls(text: str) -> str:
    return _CONTROLS.sub("", text)
