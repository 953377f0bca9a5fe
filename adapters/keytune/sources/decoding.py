"""From a file's bytes to its text."""

import re
import sys

from keytune.errors import InputError

# chardet is not shown the middle of a long run of ASCII. Given the whole file, it misread 8 of 9 code pages
# whose letters came after 5 KB of English. Whole multiples of 16 bytes go, which keeps UTF-16 in step.
_ASCII_RUN = re.compile(rb"(?<![\x01-\x7f])([\x01-\x7f]{16})(?:[\x01-\x7f]{16}(?=[\x01-\x7f]{16}))++")
_MAX_RUNS = 5000  # what is left of so many is all that chardet reads
# What a terminal or an old editor leaves behind: colour codes, and controls that are no kind of space.
_CONTROLS = re.compile(r"\x1b\[[\d;]*m|[\x01-\x08\x0e-\x1b\x7f]")


def encoding_of(data: bytes) -> str:
    import chardet

    # What phones, Windows and Macs save. With the Mac's rarer pages, a tenth of English cp1252 is misread.
    found = chardet.detect(
        _ASCII_RUN.sub(rb"\1", data, _MAX_RUNS),
        encoding_era=chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_MAC,
        exclude_encodings=["mac-greek", "mac-iceland", "mac-latin2", "mac-turkish"],
        prefer_superset=False,
    )
    encoding, kind = found["encoding"], found["mime_type"]
    if not encoding and kind != "application/octet-stream":
        raise InputError(f"it is not text, but {kind}. If it is an archive or is compressed, unpack it.")
    # ASCII is UTF-8 too, with or without controls, and the file may go on with other letters.
    return encoding if encoding and encoding != "ascii" else "utf-8"


def free_encoding_tables() -> None:
    """chardet keeps 23 MiB of them once it has seen a file. It loads them again for the next."""
    for member in getattr(sys.modules.get("chardet.models"), "__dict__", {}).values():
        if hasattr(member, "cache_clear"):
            member.cache_clear()


def text_of(data: bytes, encoding: str, errors: str = "strict") -> str:
    """Each line ends in a line feed alone."""
    try:
        text = data.decode(encoding, errors).lstrip("\ufeff")
    except UnicodeError:
        raise InputError("it is not text, or its encoding is unclear. Save it as UTF-8.") from None
    if "\0" in text:
        raise InputError("it is not text, or it holds NUL bytes. Remove them, or save it as UTF-8.")
    return without_controls(text).replace("\r\n", "\n").replace("\r", "\n")


def without_controls(text: str) -> str:
    return _CONTROLS.sub("", text)
