"""Telling a file's format from its content."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import IO

from keytune.data.example import Example
from keytune.errors import InputError
from keytune.sources import limits
from keytune.sources.apps import kakaotalk, line, signal, sms, telegram, whatsapp
from keytune.sources.decoding import encoding_of, text_of
from keytune.sources.message import Message, Source, as_typed
from keytune.sources.parquet import PARQUET_START, PARQUET_SUFFIX, as_json_lines
from keytune.sources.records.data_sets import CHATS, read_chats, read_unless_data_set
from keytune.sources.records.table import read_table
from keytune.sources.refusals import refuse_binary, refuse_markup, refuse_unless_prose

GENERAL_FORMATS = ("text", "csv", "json", "jsonl", CHATS)
"""The others are each one app's."""
HEAD_BYTES = 1 << 12
_CHUNK = 1 << 16

Reader = Callable[[str, str], Source | None]
"""From a file's text and its suffix. None if it is of another format."""
APP_READERS: Sequence[Reader] = (
    signal.read_markdown,
    lambda text, _: kakaotalk.read_chat(text),
    lambda text, _: line.read_chat(text),
    lambda text, _: whatsapp.read_chat(text),
    lambda text, _: telegram.read_copied(text),
)
MESSAGE_READERS: Sequence[Reader] = (*APP_READERS, read_unless_data_set, read_table)
CHAT_READERS: Sequence[Reader] = (*APP_READERS, read_chats, read_table)
"""For a model that is no keyboard's."""


def source_of(head: bytes, file: IO[bytes], suffix: str, readers: Sequence[Reader]) -> tuple[Source, str]:
    """The messages and the encoding of a file whose head is read. It must stay open for the messages."""
    if sms.is_backup(head):
        return sms.read_backup(chain([head], iter(partial(file.read, _CHUNK), b""))), "utf-8"
    refuse_binary(head, suffix)
    data = head + file.read(max(0, limits.MAX_FILE_BYTES + 1 - len(head)))
    if len(data) > limits.MAX_FILE_BYTES:
        limit = limits.MAX_FILE_BYTES >> 20
        raise InputError(f"it is over the limit of {limit} MiB. Export it without media, or split it.")
    if suffix == PARQUET_SUFFIX or head.startswith(PARQUET_START):
        return _read_text(as_json_lines(data), ".jsonl", readers), "utf-8"
    encoding = encoding_of(data)
    return _read_text(text_of(data, encoding), suffix, readers), encoding


def _read_text(text: str, suffix: str, readers: Sequence[Reader]) -> Source:
    if sms.is_backup(text[:HEAD_BYTES].encode()):  # an editor has saved it in another encoding
        return sms.read_backup(text[start : start + _CHUNK].encode() for start in range(0, len(text), _CHUNK))
    text = _without_fence(text)
    refuse_markup(text)
    sources = (read(text, suffix) for read in readers)
    return next(filter(None, sources), None) or _read_plain(text, suffix)


def _without_fence(text: str) -> str:
    """Text that was copied out of a chat or a note may be a block of Markdown."""
    fenced = re.fullmatch(r"\s*+```\w*\n(.*)\n```\s*+", text, re.DOTALL)
    return fenced[1] if fenced else text


def _read_plain(text: str, suffix: str) -> Source:
    refuse_unless_prose(text, suffix)
    if next(islice(_lines(text), limits.MAX_EXAMPLES, None), None):
        raise InputError(limits.TOO_MANY.format(limits.MAX_EXAMPLES))
    lines = (line for found in _lines(text) for line in as_typed(found[0]).splitlines())
    return Source("text", (Message(Example(line)) for line in lines))


def _lines(text: str) -> Iterator[re.Match[str]]:
    return re.finditer(r"\S.*", text)
