"""Files that would be misread as one message a line, and what their owner should do instead."""

import re
from collections import Counter

from keytune.errors import InputError

AS_TEXT = "Save its messages as plain text, one a line, or as CSV."
_IF_OWN = "If each line is a message of yours, put a first line `text` above them."
_EXPORT = "In WhatsApp, open a chat, then its menu, then Export chat, without media."
_BACKUP = f"it is an encrypted WhatsApp backup, which only WhatsApp can open. {_EXPORT}"
_HTML = f"it is HTML. {AS_TEXT} In an export from Telegram, Facebook or Instagram, choose JSON as the format."

_BY_SUFFIX = {
    ".html": _HTML,
    ".backup": "it is an encrypted backup. For Signal, export the chats from Signal Desktop.",
}
_BY_START = {
    rb"%PDF-": f"it is a PDF. {AS_TEXT}",
    rb"\xd0\xcf\x11\xe0": f"it is an office document. {AS_TEXT}",
    rb"SQLite format 3\0": f"it is an app's database. Export the chats from the app. {_EXPORT}",
    rb"\x1f\x8b|BZh91AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a": "it is compressed, and not as a zip file. Unpack it.",
    # A binary header that has the version of WhatsApp which wrote it.
    rb"(?=.{0,3}[\0-\x08]).{0,160}\n[\x07-\x0c]2\.\d\d\.\d\d?\.\d": _BACKUP,
}
_MARKUP = {
    r"\{\\rtf": f"it is RTF. {AS_TEXT}",
    r"<(?:!doctype html|html|head|meta|body|table|div|p)[\s>]": _HTML,
    r"<(?:\?xml|!doctype|!--)|<([\w:]{1,40})[\s>].*</\1>\s*\Z": (
        f"it is XML, and not the messages of SMS Backup & Restore. {AS_TEXT}"
    ),
    r"# Gboard Dictionary": "it is a keyboard's dictionary, which holds words and no messages.",
    r"#!/|<\?php|window\.[\w.]+ ?= ?[\[{]": f"it is a program's code. {AS_TEXT}",
}

_CLOCK = r"\d\d?[:.]\d\d(?::\d\d)?(?:\s?[APap][Mm])?"
_DATE = (
    r"(?:\d{1,4}(?:[/-]|\. ?)\d\d?(?:[/-]|\. ?)\d{2,4}|\d{4}[년年] ?\d\d?[월月] ?\d\d?"
    r"|[^\W\d]{3,9}\.? \d\d?(?:st|nd|rd|th)?,? \d{4}|\d\d?\.?[ /-][^\W\d]{3,9}\.?[ /-]\d{4})"
)
_STAMPED = re.compile(
    rf"{_DATE}\D{{1,14}}\d\d?(?:[:.]| h )\d\d"  # a date with a clock, anywhere
    rf"|^.{{0,40}}[\[(][^\])]{{0,24}}\d:\d\d[^\])]{{0,16}}[\])]"  # a clock in brackets
    rf"|^\W{{0,3}}(?:\w{{3}},? +\d\d? )?(?:\d\d?:\d\d:\d\d|\d{{10,13}}\b)"
    rf"|^\W{{0,3}}(?:{_DATE}|{_CLOCK})(?:\t| ?[-\u2013|<\]]| [^:]{{1,30}}: )"
    r"|^\d\d?:\d\d\s[AP]M$"
    r"|^.{0,24}\d:\d\d.{0,16} [-\u2013|] [^:]{1,30}: "  # a stamp of any kind, then a name
    r"|^.{0,20}\d:\d\d[.,]\d{3}"  # milliseconds
    rf"|^[^:]{{1,40}}(?:  | [\u2014\u2013-] (?:\w+ at )?|, ){_CLOCK}$"  # a name above each message
)
_NAMED = re.compile(r"(?:> )?(<[^<>]{1,30}>|[^\W\d][\w .'+-]{0,30}(?::(?:\s|$)|\t|[,;|](?=\S)))")
_SPEAKER = re.compile(r"[^\W\d][\w .'-]{0,30}: ")
_MAIL_HEADER = re.compile(
    r"(from|to|cc|subject|date|sent|received|message-id|mime-version|content-type|von|an|betreff): \S"
    r"|(begin|version|uid|dtstart|fn):\S",
    re.IGNORECASE,
)
_CODE = re.compile(
    r"(?:import [\w.]+(?: as \w+)?;?$|from [\w.]+ import |import .* from ['\"]|#include\b|package [\w.]+;)"
    r"|(?:(?:async )?def|class|function|func|fn) \w+ ?[(:{]|(?:const|let|var) \w+ ?="
    r"|(?:SELECT|INSERT INTO|CREATE TABLE|DELETE FROM|UPDATE|WHERE|FROM) .*[;=(*_]"
    r"|[A-Za-z_][\w.\[\]]* [-+:]?= [^\s)]|[A-Za-z_][\w.]+=\w|[\w.]+\(.*\);?$|\"[^\"]+\": "
    r"|(?:if|elif|for|while|with) .*(?:[=<>(\[].*| in \w+):$|return \S+$|[\w-]+: [^;]+;$"
    r"|.*\s\{$|[})\]]+[;,]?$|.*\w\(.*\);$|</?[a-z]\w*(?: [^<>]*)?>.*>$"
    r"|at [\w.$]+\(.*\)|File \".*\", line \d|\[?(?:DEBUG|INFO|WARN|WARNING|ERROR)[\]: ]"
)
_CODE_SUFFIXES = ".c .cpp .css .go .h .ini .java .js .kt .php .py .rb .rs .sh .sql .toml .ts .yaml .yml"
_SAMPLE_BLOCKS = 16
_BLOCK = 4096
_LINE_START = 160


def why_not_read(suffix: str) -> str:
    """For a file that is not opened at all."""
    if suffix.startswith(".crypt"):
        return _BACKUP
    return _BY_SUFFIX.get(suffix, f"its kind of file is not read. {AS_TEXT}")


def refuse_binary(data: bytes, suffix: str) -> None:
    if suffix.startswith((".crypt", ".backup")) and not data.isascii():
        raise InputError(why_not_read(suffix))
    for start, problem in _BY_START.items():
        if re.match(start, data, re.DOTALL):
            raise InputError(problem)


def refuse_markup(text: str) -> None:
    for start, problem in _MARKUP.items():
        if re.match(rf"\s*+(?:{start})", text, re.IGNORECASE | re.DOTALL):
            raise InputError(problem)


def refuse_unless_prose(text: str, suffix: str = "") -> None:
    """People type times, colons and brackets too, so it takes a good share of the lines."""
    lines = _sample(text)
    headers = {found[0].partition(":")[0].lower() for found in map(_MAIL_HEADER.match, lines[:40]) if found}
    quoted = sum(line.startswith("> ") for line in lines)
    if len(headers) >= 3 or headers >= {"from", "subject"} or quoted >= max(2, len(lines) / 4):
        raise InputError(
            "it looks like mail, contacts or a calendar, with headers or other people's words. "
            f"Copy what you wrote to a text file. {_IF_OWN}"
        )
    stamped = sum(bool(_STAMPED.search(line)) for line in lines)
    if stamped >= max(2, len(lines) / 8):
        raise InputError(
            "it looks like a log or a chat, since many lines have a time, but its layout is unknown. Save it "
            f"as CSV with the columns `sender` and `text`, or export it as JSON. {_IF_OWN}"
        )
    names = Counter(found[1] for found in map(_NAMED.match, lines) if found)
    recurring = sum(count for count in names.values() if count > 1)
    is_dialogue = len(lines) > 1 and all(_SPEAKER.match(line) and line[0].isupper() for line in lines)
    if is_dialogue or (recurring >= max(2, len(lines) / 3) and names.total() >= 3):
        raise InputError(
            "it looks like a chat or a table, since many lines start with the same few names. Save it as CSV "
            f"with the columns `sender` and `text`. {_IF_OWN}"
        )
    code = sum(bool(_CODE.match(line)) for line in lines)
    if code >= max(2, len(lines) / 4) or suffix in _CODE_SUFFIXES.split():
        raise InputError(f"it looks like a program's code, settings or log. {_IF_OWN}")


def _sample(text: str) -> list[str]:
    """The starts of lines from all over the text."""
    stride = max(_BLOCK, len(text) // _SAMPLE_BLOCKS)
    blocks = (text[start : start + _BLOCK] for start in range(0, len(text), stride))
    lines = (line.strip()[:_LINE_START] for block in blocks for line in block.split("\n"))
    return [line for line in lines if line]
