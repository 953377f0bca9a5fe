"""Which column of a table, or which key of JSON's objects, tells who wrote each message.

Every exporter has names of its own, so a column's values count as well as its name. In this order:

1. a direction: the column says which messages were sent;
2. a column of a known name, such as `from`, with more than one sender;
3. a guess: the columns whose few values recur. The owner is then asked which value is theirs.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from keytune.data.example import Example
from keytune.errors import InputError
from keytune.sources.apps.sms import is_reaction
from keytune.sources.message import Message
from keytune.sources.quotations import without_quotations
from keytune.sources.records.fields import bare_name, columns_of, field_of, name_in
from keytune.text.folding import folded

Record = Mapping[str, Any]

_MAX_COLUMNS = 100
_MAX_VALUES = 1000
"""A column with more is no list of people."""
_LONGEST_VALUE = 200
_MAX_DEPTH = 3
_FEW = 3
_SMALL_TABLE = 10

_SENT = (
    "sent send delivered outgoing outbound outbox out gesendet zugestellt ausgehend ausgang envoyé envoyés "
    "distribué remis sortant enviado enviada enviados entregado entregue saliente inviato inviati consegnato "
    "verzonden afgeleverd uitgaand wysłane dostarczono wychodząca отправлено доставлено исходящее исходящие "
    "gönderilen iletildi giden 发送 已发送 已送达 送信 配信済み 발신"
)
_RECEIVED = (
    "received receive incoming inbound inbox in empfangen eingehend eingang reçu reçus entrant recibido "
    "recibidos recebido recebida entrante ricevuto ricevuti ontvangen inkomend odebrane przychodząca "
    "получено входящее входящие alinan gelen 接收 已接收 受信 수신"
)
_WORDS = dict.fromkeys(_SENT.split(), True) | dict.fromkeys(_RECEIVED.split(), False)
_WORDS |= {"to": True, "from": False}
_YES = dict.fromkeys(("1", "true", "yes"), True) | dict.fromkeys(("0", "false", "no"), False)
_NO = {value: not is_sent for value, is_sent in _YES.items()} | {"": True}
_ANDROID_BOXES = {"1": False, "2": True}
_MEDIUM_WORDS = ("sms", "mms", "rcs", "imessage", "message", "text")


def _names(spelled: str) -> frozenset[str]:
    return frozenset(spelled.split())


_BOX_NAMES = _names("type messagetype smstype msgbox box folder typ")
_SENT_NAMES = _names("isfromme fromme keyfromme isme issender issent sent isoutgoing outgoing")
_RECEIVED_NAMES = _names("isincoming incoming isreceived received")
_DIRECTION_NAMES = _BOX_NAMES | _SENT_NAMES | _RECEIVED_NAMES | _names("direction richtung")
_PARTY_NAMES = _names("address phone phonenumber contact contactname handle telefonnummer kontakt")
_SIGNS_OF_SMS = _PARTY_NAMES | _names("number threadid name body")
_ANYONES_NAMES = _names("name displayname")  # the writer's, or the other party's
_STATUS_NAMES = _names("status state sent received")  # they may tell only how far a message has got
_TIME_OR_MEASURE = re.compile(r".*\d:\d\d.*|\d{1,4}[./-]\d\d?(?:[./-]\d{1,4}(?:[ T].*)?)?\.?|-?\d+\.\d+")
_SMALL_NUMBER = re.compile(r"-?\d{1,4}")

_Columns = Mapping[str, Counter[str]]


class Direction(NamedTuple):
    column: str
    is_sent: Mapping[str, bool]
    """By the column's value."""


class Authorship(NamedTuple):
    """With neither a direction nor a guess, the messages keep the senders that they have."""

    direction: Direction | None = None
    guessed: tuple[str, ...] = ()
    """The columns whose values, taken together, stand for a sender."""

    @property
    def guessed_column(self) -> str | None:
        return ", ".join(self.guessed) or None

    def applied(self, message: Message | None, record: Record) -> Message | None:
        if not message or not isinstance(example := message.example, Example):
            return message
        if self.guessed:
            cells = dict(_cells(record))
            values = (cells.get(column) for column in self.guessed)
            return message._replace(sender=", ".join(filter(None, values)), account="")
        if self.direction:
            if is_reaction(example.text):
                return None
            value = _bare_value(dict(_cells(record)).get(self.direction.column, ""))
            message = message._replace(sender="", account="", sent=self.direction.is_sent.get(value, False))
        elif not message.sender:
            return message
        own = without_quotations(example.text)  # as in any app's chat
        return message._replace(example=replace(example, text=own)) if own else None


def authorship_of(records: Iterable[Record]) -> Authorship:
    """Raises `InputError` if the records name the other party, and nothing tells the two sides apart."""
    columns = _tally(records)
    named = [column for column in columns if field_of(column) == "sender"]
    used = [named[index] for index in columns_of(named, "its header").values()]  # the sender and the account
    writers = [column for column in used if bare_name(column) not in _ANYONES_NAMES]
    has_writers = any(_varies(columns[column]) for column in writers)
    direction = _direction(columns, has_writers)
    if direction or has_writers:
        return Authorship(direction)
    has_party = not _PARTY_NAMES.isdisjoint(map(bare_name, columns))
    if not has_party and any(_varies(columns[column]) for column in used):
        return Authorship()
    unused = (column for column in columns if column not in used)
    guessed = tuple(column for column in unused if _may_name_people(column, columns[column]))
    if has_party and not guessed and not any(columns[column].keys() - {""} for column in writers):
        raise InputError(
            "it seems to name the other party, but not who wrote each message. Add a column `direction` with "
            "`sent` or `received`. If you wrote them all, delete the column of names or contacts."
        )
    return Authorship(guessed=guessed)


def has_two_sides(records: Iterable[Record]) -> bool:
    """Whether they mark what was sent, or name the other party. No column is guessed to have senders."""
    columns = _tally(records)
    return bool(_direction(columns, False)) or not _PARTY_NAMES.isdisjoint(map(bare_name, columns))


def _direction(columns: _Columns, has_writers: bool) -> Direction | None:
    is_sms = not _SIGNS_OF_SMS.isdisjoint(map(bare_name, columns))
    for column in sorted(columns, key=_least_sure_last):
        name = bare_name(column)
        is_sent = _meanings(name, is_sms)
        values = Counter[str]()
        for value, count in columns[column].items():
            values[_bare_value(value)] += count
        known = sum(count for value, count in values.items() if value in is_sent)
        if 2 * known <= values.total() - values[""] or values.keys() == {""}:
            continue
        sides = {is_sent[value] for value in values if value in is_sent}
        if has_writers:  # "Sent" or "Inbox" may then be said of everyone's messages
            is_direction = len(sides) == 2 and name not in _STATUS_NAMES
        elif sides == {False}:  # the blanks may be the owner's, and "IN" throughout a country
            is_direction = "" not in values and (name in _DIRECTION_NAMES or "in" not in values)
        else:
            is_direction = len(sides) == 2 or name in _DIRECTION_NAMES
        if is_direction:
            return Direction(column, is_sent)
    return None


def _least_sure_last(column: str) -> tuple[bool, bool]:
    """iMessage has `is_from_me`, and an `is_sent` that tells whether it went through."""
    name = bare_name(column)
    return not name.endswith("fromme"), name not in _DIRECTION_NAMES


def _varies(values: Counter[str]) -> bool:
    """The tally of a column with very many values is empty."""
    return len(values) != 1


def _may_name_people(column: str, values: Counter[str]) -> bool:
    """Whether it has a few values that recur, as names do. A blank may be the owner."""
    name = bare_name(column)
    if len(values) < 2 or field_of(column) not in (None, "id", "sender") or name in _PARTY_NAMES:
        return False
    filled = [value.removesuffix(".0") for value in values if value]
    if any(len(value) > _LONGEST_VALUE for value in filled) or all(map(_TIME_OR_MEASURE.fullmatch, filled)):
        return False
    if "" not in values and all(_WORDS.get(_bare_value(value)) for value in filled):
        return False  # Sent and Delivered
    count, rows = len(values), values.total()
    if name == "id":
        return count <= rows / 2
    if not name.endswith("id") and all(map(_SMALL_NUMBER.fullmatch, filled)):  # a flag, but not a count
        return count <= _FEW and (count < rows or values.keys() == {"0", "1"})
    if count == rows:  # in a table of two or three rows, nothing has had room to recur
        return count <= _FEW and not any(character.isdigit() for value in filled for character in value)
    return count <= max(_SMALL_TABLE, rows * 2 / 3)


def _tally(records: Iterable[Record]) -> dict[str, Counter[str]]:
    """Each column's values, in all the records, since a table may be sorted by any. Empty if it has many."""
    columns: dict[str, Counter[str]] = {}
    count = 0
    for record in records:
        count += 1
        for column, cell in _cells(record):
            if column not in columns and len(columns) < _MAX_COLUMNS:
                columns[column] = Counter()
            values = columns.get(column)
            if values is not None and cell and len(values) <= _MAX_VALUES:
                values[cell] += 1
    for values in columns.values():
        if len(values) > _MAX_VALUES:
            values.clear()
        elif values.total() < count:
            values[""] = count - values.total()
    return columns


def _cells(record: Record, path: str = "", depth: int = 1) -> Iterator[tuple[str, str]]:
    """All but the message itself, as text. An unknown object gives its own, such as `key.fromMe`."""
    for key, cell in record.items():
        field = None if path else field_of(key)
        if isinstance(cell, dict) and not field and depth < _MAX_DEPTH:
            yield from _cells(cell, f"{path}{key}.", depth + 1)
        elif field != "text":
            yield path + key, name_in(cell)[: _LONGEST_VALUE + 1]


def _meanings(name: str, is_sms: bool) -> Mapping[str, bool]:
    if name in _SENT_NAMES:
        return _WORDS | _YES
    if name in _RECEIVED_NAMES:
        return _WORDS | _NO
    return _WORDS | _ANDROID_BOXES if is_sms and name in _BOX_NAMES else _WORDS


def _bare_value(cell: str) -> str:
    """`Sent SMS` is `sent`, and a spreadsheet's `2.0` is `2`."""
    words = folded(cell).removesuffix(".0").rstrip(".").split()
    return " ".join(word for word in words if word not in _MEDIUM_WORDS)
