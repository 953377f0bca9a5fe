"""Keeping chats out of a corpus, which is learned whole: names, times and everyone's words.

The readers of messages tell them, from the start of a file. Names before the lines are no sign here, since a
play has those too.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from keytune.errors import InputError
from keytune.sources.apps import sms
from keytune.sources.apps.values import list_at
from keytune.sources.formats import APP_READERS, GENERAL_FORMATS, HEAD_BYTES
from keytune.sources.records.authorship import has_two_sides
from keytune.sources.records.data_sets import is_header
from keytune.sources.records.fields import bare_name, field_of
from keytune.sources.records.json_file import read_values
from keytune.sources.records.rows import SEPARATORS, TABLE_SUFFIXES, first_rows_of, header_in
from keytune.sources.refusals import has_mail_headers, is_stamped

_TUNE = "Give a chat to `keytune tune`, which takes only your own messages."
_TABLE = (
    f"it is a table, and its other columns, such as names and times, would be learned too. {_TUNE} "
    "For a corpus, save the column of text alone."
)
_IF_CORPUS = "If it is a corpus, name its field of text with --field."
_OF_A_PUBLICATION = "title", "headline", "url"
_SAMPLE_RECORDS = 1000
_MOST_CUT_OBJECTS = 20
_AUTHORS = "author", "authorname", "writer", "autor", "auteur", "автор"
_MOMENT = re.compile(r"\d:\d\d|^\d{10}")
_CLOCK_OR_VERSE = re.compile(r"^.{0,40}?\d:(\d+)", re.MULTILINE)
_NAME = re.compile(r"[^\W\d].{0,40}|\+[\d ]{7,20}")


def refuse_sms_backup(head: str) -> None:
    if sms.is_backup(head[:HEAD_BYTES].encode()):
        raise _export_of("sms")


def refuse_chat_text(head: str, suffix: str) -> None:
    for source in filter(None, (read(head, suffix) for read in APP_READERS)):
        if len(list(islice(source.entries, 2))) > 1:  # an article may start with its date
            raise _export_of(source.format)
    header = header_in(head, suffix, _is_header)
    if header and len(header.names) > 1:
        raise InputError(_TABLE)
    if has_mail_headers(head):
        raise InputError("it looks like mail, with names and addresses. For a corpus, take the headers out.")
    if is_stamped(head) and not _has_verses(head):
        raise InputError(
            f"it looks like a chat or a log, since many lines have a time. {_TUNE} "
            "For a corpus, take the times and the names out."
        )
    if _has_column_of_names(head, suffix):
        raise InputError(_TABLE)


def refuse_json_export(head: str) -> None:
    """The head may end anywhere."""
    try:
        source = read_values(values) if (values := list(_whole_objects(head))) else None
    except InputError:  # it is no app's, and a corpus need not be readable as messages
        source = None
    if source and source.format not in GENERAL_FORMATS:
        raise _export_of(source.format)


def refuse_chat_json(head: str) -> None:
    items = (item for value in _whole_objects(head) for item in list_at(value, "messages") or [value])
    refuse_chat_records(list(islice((item for item in items if isinstance(item, dict)), _SAMPLE_RECORDS)))


def refuse_chat_records(records: Sequence[Mapping[str, Any]]) -> None:
    """An article has an author too, but no sender. It has a title or an address, or its authors are many.

    A poem may have neither, but its author is a name and no account, and it has no time of day.
    """
    are_published = sum(map(_is_published, records)) >= len(records) / 2
    writers: dict[str, list[str]] = {}
    for record in records:
        has_moment = _has_moment(record)
        for name, value in record.items():
            is_a_works = bare_name(name) in _AUTHORS and isinstance(value, str) and not has_moment
            if value and field_of(name) == "sender" and not is_a_works:
                writers.setdefault(bare_name(name), []).append(str(value))
    for name, values in writers.items():
        are_few = len(set(values)) <= len(values) / 2 and not are_published
        if len(values) >= len(records) / 4 and (are_few or name.startswith(("sender", "from"))):
            raise InputError(f"it looks like a chat, with its senders in `{name}`. {_TUNE} {_IF_CORPUS}")
    if not are_published and has_two_sides(records):
        raise InputError(
            f"it looks like a list of messages that were sent and received. {_TUNE} {_IF_CORPUS}"
        )


def tells_who_wrote(name: str) -> bool:
    return field_of(name) in ("sender", "date", "time") or bare_name(name) in (*_OF_A_PUBLICATION, "type")


def _is_header(names: Sequence[str]) -> bool:
    return is_header(names) or "sender" in map(field_of, names)


def _has_column_of_names(head: str, suffix: str) -> bool:
    """Whatever the header calls it. In plain text, a play may have a tab after each name."""
    is_table = suffix in TABLE_SUFFIXES
    for separator in SEPARATORS if is_table else ",;":
        rows = first_rows_of(head, separator)
        split = [row.cells for row in rows if len(row.cells) > 1 and (is_table or row.tight)]
        if len(split) < 0.8 * len(rows):
            continue
        for column in zip(*split[1:], strict=False):
            names = [cell for cell in column if _NAME.fullmatch(cell)]
            if len(names) > len(column) / 2 and 1 < len(set(names)) <= len(names) / 2:
                return True
    return False


def _has_verses(head: str) -> bool:
    """`Genesis 1:10` could be a time, but no clock shows `1:9`."""
    numbers = _CLOCK_OR_VERSE.findall(head)
    are_common = len(numbers) >= sum(map(bool, head.split("\n"))) / 8
    return are_common and sum(len(number) != 2 for number in numbers) >= max(2, len(numbers) / 10)


def _has_moment(record: Mapping[str, Any]) -> bool:
    return any(field_of(name) in ("date", "time") and _MOMENT.search(str(record[name])) for name in record)


def _is_published(record: Mapping[str, Any]) -> bool:
    return any(value and bare_name(name) in _OF_A_PUBLICATION for name, value in record.items())


def _whole_objects(head: str) -> Iterator[Any]:
    """Of one that is cut short, those inside it."""
    decoder = json.JSONDecoder(strict=False)
    end = cut = 0
    while (start := head.find("{", end)) >= 0 and cut < _MOST_CUT_OBJECTS:
        try:
            value, end = decoder.raw_decode(head, start)
        except (ValueError, RecursionError):
            end = start + 1
            cut += 1
        else:
            yield value


def _export_of(app: str) -> InputError:
    return InputError(
        f"it is a chat export ({app}), with names, times and other people's words, and not a corpus. {_TUNE}"
    )
