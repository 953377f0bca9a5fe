"""From a file's bytes to its text, or to what its owner should do instead."""

import io
import re
import zipfile
import zlib
from pathlib import PurePosixPath

from charset_normalizer import from_bytes

from keytune.errors import InputError

# Among all code pages the guess is often wrong, even for valid UTF-8, and the garble would be learned.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
# What a terminal or an old editor leaves behind: colour codes, and controls that are no kind of space.
_CONTROLS = re.compile(r"\x1b\[[\d;]*m|[\x01-\x08\x0e-\x1b\x7f]")
_AS_TEXT = "Save its messages as plain text, one a line, or as CSV."
# Read as lines, these would teach the keyboard their markup.
_MARKUP = {
    r"\{\\rtf": f"it is RTF. {_AS_TEXT}",
    r"<(?:!doctype html|html|head|meta|body|table|div|p)[\s>]": (
        f"it is HTML. {_AS_TEXT} In Telegram's export, choose JSON as the format."
    ),
    r"<(?:\?xml|!doctype|!--)|<([\w:]{1,40})[\s>].*</\1>\s*\Z": f"it is XML. {_AS_TEXT}",
}


def text_of(data: bytes, limit: int) -> str:
    """Each line ends in a line feed alone."""
    if len(data) <= limit and data.startswith(b"PK\3\4"):
        data = _unzipped(data, limit)
    if len(data) > limit:
        raise InputError(f"it is over the limit of {limit >> 20} MiB. Export it without media, or split it.")
    return without_controls(decoded(data)[0]).replace("\r\n", "\n").replace("\r", "\n")


def without_controls(text: str) -> str:
    return _CONTROLS.sub("", text)


def decoded(data: bytes) -> tuple[str, str]:
    """The text, and its encoding's name."""
    if data.startswith(b"%PDF-"):
        raise InputError(f"it is a PDF. {_AS_TEXT}")
    # Chat is untidy, with its emoji and marks, and would else score better as the garble of cp1252.
    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1)
    match = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if match is None:
        raise InputError("it is not text, or its encoding is unclear. Save it as UTF-8.")
    if "\0" in (text := str(match).lstrip("\ufeff")):
        raise InputError("it holds NUL bytes. Remove them, or save it as UTF-8.")
    for start, problem in _MARKUP.items():
        if re.match(rf"\s*+(?:{start})", text, re.IGNORECASE | re.DOTALL):
            raise InputError(problem)
    return text, match.encoding


def _unzipped(data: bytes, limit: int) -> bytes:
    """The chat in WhatsApp's archive, which may hold attached text files too."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            files = {PurePosixPath(member.filename).name: member for member in archive.infolist()}
            texts = [name for name in files if name.endswith(".txt") and not name.startswith(".")]
            chats = [name for name in texts if name == "_chat.txt" or "WhatsApp" in name] or texts
            # zipfile bounds its output for these two methods alone.
            bounded = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
            if len(chats) == 1 and files[chats[0]].compress_type in bounded:
                with archive.open(files[chats[0]]) as chat:
                    return chat.read(limit + 1)
    except (zipfile.BadZipFile, zlib.error, EOFError, OverflowError, RuntimeError, ValueError):
        raise InputError("it is a damaged or encrypted zip file. Export the chat again.") from None
    raise InputError(f"it is an office document, or a zip file that is not one WhatsApp chat. {_AS_TEXT}")
