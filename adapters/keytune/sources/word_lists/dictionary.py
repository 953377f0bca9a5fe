"""A list of words and phrases: a keyboard's personal dictionary as it is exported, or one that was typed."""

import csv
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath
from typing import IO, Any

from keytune.errors import InputError
from keytune.sources.bundles import ZIP_START, Member, Unzipper
from keytune.sources.decoding import encoding_of, text_of
from keytune.sources.records.json_file import json_values
from keytune.sources.refusals import errors_naming
from keytune.sources.word_lists.spelling_lists import as_plain_list

MAX_BYTES = 4 << 20
"""Of the list itself. A backup around it may have any size."""
_MAX_LINES = 200_000
_HEADER_WITHIN = 10  # rows, since a title may stand above it
_HEADERS = ("word", "words", "phrase", "phrases", "wort", "wörter", "mots", "palabra", "palabras", "слово")
_AS_LINES = "Put each word or phrase on a line of its own"

_FUTO_FILE = re.compile(r".*/userdictionary\.json", re.IGNORECASE)
_GBOARD_FILE = re.compile(r".*dictionary[^/]*\.txt", re.IGNORECASE)
_GBOARD_HEADER = re.compile(r'^[ "]*+# ?Gboard Dictionary', re.IGNORECASE | re.MULTILINE)
_LOCALE = re.compile(r"[a-z]{2,3}(?:[-_][A-Z\d][^\W_]{1,7}){1,4}")
# A comment, though not a #hashtag; an empty row; Excel's note of the separator; and a fence of Markdown.
_NO_ENTRY = re.compile(r' *+"?#(?:\s|$|gboard )|[\s,;]*+$|sep=.$|```', re.IGNORECASE)
_DOCUMENT = re.compile(r"\s*+(?:<[?!]|<\w++(?:>\s*+<|\s++\w++=)|\{\\rtf|%PDF-)")
_BULLET = re.compile(r"^ *+(?:[-*•]|\d++[.)]) ++")
_CLOCK = re.compile(r"\d:\d\d")
_WITH_COUNT = re.compile(r"\s*+(?:[^\s\"]++ ++\d[\d.,]*+|\d++ ++[^\s\"]++)\s*+$")
_QUOTED = re.compile(r'"[^"]*+"')
# In a phrase, a space follows a comma. Between a table's cells there is none.
_QUOTED_OR_PUNCTUATION = re.compile(rf"{_QUOTED.pattern}|[,;] |\d,\d{{3}}\b")


def read_dictionary(path: str | os.PathLike[str]) -> list[str]:
    """The words and phrases in a file, for a `dictionary` argument.

    It may be FUTO Keyboard's settings backup or the `userdictionary.json` in it, Gboard's export or the text
    file in it, or text with an entry on each line.
    """
    return read_list(Path(path), "dictionary")


def read_list(path: Path, what: str) -> list[str]:
    with errors_naming(f"the {what} {path}"), path.open("rb") as file:
        return entries_in(file, path.name)


def entries_in(file: IO[bytes], name: str) -> list[str]:
    """Each once, and with single spaces. An error is the second half of a sentence about the file."""
    start = file.read(MAX_BYTES + 1)
    found = _in_zip(file) if start.startswith(ZIP_START) else _in_file(start, PurePath(name).suffix.lower())
    # JSON can spell half of a surrogate pair.
    tidied = (" ".join(entry.encode(errors="ignore").decode().split()) for entry in found)
    return list(dict.fromkeys(filter(None, tidied)))


def _in_zip(file: IO[bytes]) -> Iterator[str]:
    """Files are chosen by name, so that no other is opened: FUTO's backup also holds the clipboard."""
    if not file.seekable():
        raise InputError("a zip file cannot be read from a pipe. Save it first.")
    members = Unzipper(file).members(file, "")
    chosen = _named(members, _FUTO_FILE) or _named(members, _GBOARD_FILE)
    if not chosen:
        raise InputError(
            "it is a zip file without FUTO Keyboard's userdictionary.json or Gboard's dictionary.txt. "
            "If it holds another list, unpack that."
        )
    room = MAX_BYTES
    for member in chosen:
        with member.unpacking() as packed:
            data = packed.read(room + 1)
        yield from _in_file(data, member.suffix, room)
        room -= len(data)


def _named(members: list[Member], pattern: re.Pattern[str]) -> list[Member]:
    return [member for member in members if pattern.fullmatch(member.name)]


def _in_file(data: bytes, suffix: str, room: int = MAX_BYTES) -> list[str]:
    if len(data) > room:
        raise InputError(f"it is over the limit of {MAX_BYTES >> 20} MiB for a list of words.")
    text = text_of(data, encoding_of(data))
    values = json_values(text, suffix)
    return _in_text(text, suffix) if values is None else _in_json(values)


def _in_json(values: list[Any]) -> list[str]:
    """FUTO Keyboard sorts by frequency, and gives its model only the first entries."""
    ranked = []
    items = (item for value in values for item in (value if isinstance(value, list) else [value]))
    for number, item in enumerate(items, 1):
        fields = {key.lower(): item[key] for key in item} if isinstance(item, dict) else {"word": item}
        word, frequency = fields.get("word"), fields.get("frequency")
        if not isinstance(word, str):
            raise InputError(f'item {number} of its JSON is neither a string nor an object with a "word".')
        ranked.append((-frequency if isinstance(frequency, int) else 0, number, word))
    return [word for _, _, word in sorted(ranked)]


def _in_text(text: str, suffix: str) -> list[str]:
    if _DOCUMENT.match(text):
        raise InputError(f"it is XML, HTML, RTF or a PDF. {_AS_LINES}, in a plain text file.")
    if text.count("\n") > _MAX_LINES:
        raise InputError(f"it has over {_MAX_LINES:,} lines, which is the limit.")
    text = as_plain_list(text, suffix)
    header = _GBOARD_HEADER.search(text)
    lines = text[header.start() if header else 0 :].split("\n")
    lines = [line for line in lines if not _NO_ENTRY.match(line)]
    if _mostly(list(map(_BULLET.match, lines))):
        lines = [_BULLET.sub("", line) for line in lines]
    separator = _separator(lines, suffix)
    rows = [row for line in lines if any(row := _cells(line, separator or "\t"))]
    if not header and (column := _headed_column(rows, _HEADER_WITHIN if separator else 1)):
        return column
    if header or _mostly(list(map(_is_gboard_row, rows))):
        return list(map(_in_gboard_row, rows))
    if not separator:
        _refuse_unless_list(lines)
    return _only_row_or_column(rows)


def _separator(lines: list[str], suffix: str) -> str | None:
    """None if each line is one entry."""
    within_cells = _QUOTED if suffix == ".csv" else _QUOTED_OR_PUNCTUATION
    bare = [within_cells.sub("", line) for line in lines]
    for separator in "\t;,":
        if _mostly([separator in line for line in bare]):
            return separator
    return "," if suffix == ".csv" else None


def _cells(line: str, separator: str) -> list[str]:
    """Each line is read alone, so that a stray quotation mark takes no other with it."""
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        cells = line.split(separator)
    return [cell.strip() for cell in cells]


def _is_gboard_row(row: list[str]) -> bool:
    return len(row) > 2 and any(map(str.isalpha, row[1])) and bool(_LOCALE.fullmatch(row[2]))


def _in_gboard_row(row: list[str]) -> str:
    """A shortcut, the word, its language and maybe its part of speech. Editors trim an empty first cell."""
    is_trimmed = len(row) == 1 or (_LOCALE.fullmatch(row[1]) and not any(row[2:]))
    return row[0] if is_trimmed else row[1]


def _refuse_unless_list(lines: list[str]) -> None:
    if _mostly(list(map(_CLOCK.search, lines))):
        raise InputError("it looks like a chat or a log, since most lines have a time. Give a list of words.")
    if len(lines) > 1 and _mostly(list(map(_WITH_COUNT.match, lines))):
        raise InputError(
            "it looks like a frequency list, since most lines are a word and a number. Take the numbers out, "
            "or if they belong to the entries, put a first line `word` above them."
        )
    if _mostly([len(re.findall("[,;]", _QUOTED.sub("", line))) > 1 for line in lines]):
        raise InputError(
            f"its commas may part words, or belong to phrases. {_AS_LINES}, and such a phrase in quotes."
        )


def _headed_column(rows: list[list[str]], within: int) -> list[str]:
    for place, row in enumerate(rows[:within]):
        for column, cell in enumerate(row):
            if cell.lower() in _HEADERS:
                return [below[column] for below in rows[place + 1 :] if column < len(below)]
    return []


def _only_row_or_column(rows: list[list[str]]) -> list[str]:
    filled = [list(filter(None, row)) for row in rows]
    if len(filled) > 1 and any(len(row) > 1 for row in filled):
        raise InputError(f"it has several columns, and none is headed `word`. {_AS_LINES}, or add a header.")
    return [cell for row in filled for cell in row]


def _mostly(findings: Sequence[object]) -> bool:
    return 2 * sum(map(bool, findings)) > len(findings)
