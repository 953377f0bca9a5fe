"""Which column of a table, or which key of JSON's objects, tells who wrote each message.

A column's values count for more than its name, since every exporter has names of its own.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from keytune.data.folding import folded
from keytune.errors import InputError
from keytune.sources.apps.sms import is_reaction
from keytune.sources.message import Message
from keytune.sources.records import bare_name, field_of

Record = Mapping[str, Any]

_MAX_COLUMNS = 100
_MAX_VALUES = 1000
"""A column with more is no list of people."""
_LONGEST_VALUE = 60
_FEW = 3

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
_NO = {value: not is_sent for value, is_sent in _YES.items()}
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
_TIME_OR_MEASURE = re.compile(r"\d{1,4}[./:-]\d\d?\b(?![-. ]\d{5}).*|-?\d+\.\d+")
_SMALL_NUMBER = re.compile(r"-?\d{1,4}")


class Authorship(NamedTuple):
    column: str | None = None
    """None if a field of a known name has the senders, or none has."""
    is_sent: Mapping[str, bool] | None = None
    """By the column's value, if it tells what was sent. Otherwise its values are taken for senders."""

    @property
    def guessed_column(self) -> str | None:
        return None if self.is_sent else self.column

    def applied(self, message: Message | None, record: Record) -> Message | None:
        if not message or self.column is None:
            return message
        cell = next((cell for column, cell in _cells(record) if column == self.column), "")
        if not self.is_sent:
            return message._replace(sender=cell)
        if is_reaction(getattr(message.example, "text", "")):
            return None
        return message._replace(sender="", account="", sent=self.is_sent.get(_bare_value(cell), False))


def authorship_of(records: Iterable[Record]) -> Authorship:
    """Raises `InputError` if the records seem to be of several people, and it is unclear which are whose."""
    columns = _tally(records)
    return _direction(columns) or _senders(columns)


def has_two_sides(records: Iterable[Record]) -> bool:
    """Whether they mark what was sent, or name the other party. No column is guessed to have senders."""
    columns = _tally(records)
    return bool(_direction(columns)) or not _PARTY_NAMES.isdisjoint(map(bare_name, columns))


def _direction(columns: Mapping[str, Counter[str]]) -> Authorship | None:
    is_sms = not _SIGNS_OF_SMS.isdisjoint(map(bare_name, columns))
    for column in sorted(columns, key=lambda column: bare_name(column) not in _DIRECTION_NAMES):
        name = bare_name(column)
        is_sent = _meanings(name, is_sms)
        found = Counter[bool | None]()
        for value, count in columns[column].items():
            found[is_sent.get(_bare_value(value))] += count if value else 0
        # A status may say "Sent" of everyone's messages, and "IN" throughout may be a country.
        has_received = found[False] and (found[True] or set(map(_bare_value, columns[column])) != {"in"})
        if found[None] < found.total() / 2 and (name in _DIRECTION_NAMES or has_received):
            return Authorship(column, is_sent)
    return None


def _senders(columns: Mapping[str, Counter[str]]) -> Authorship:
    names = {column: bare_name(column) for column in columns}
    named = [column for column in columns if field_of(column) == "sender"]
    if any(names[column] not in _ANYONES_NAMES for column in named):
        return Authorship()
    guesses = [column for column, values in columns.items() if not field_of(column) and _recurs(values)]
    is_one_name = any(len(columns[column].keys() - {""}) == 1 for column in named)
    if not _PARTY_NAMES.isdisjoint(names.values()) or (is_one_name and guesses):
        raise InputError(
            "it seems to name the other party, but not who wrote each message. Add a column `direction` with "
            "`sent` or `received`. If you wrote them all, delete the column of names or contacts."
        )
    if named or not guesses:
        return Authorship()
    if len(guesses) > 1:
        listed = ", ".join(f"`{column[:_LONGEST_VALUE]}`" for column in guesses[:5])
        raise InputError(
            f"several of its columns may say who wrote each message: {listed}. Call the right one `sender`. "
            "If you wrote them all, delete those columns."
        )
    return Authorship(guesses[0])


def _recurs(values: Counter[str]) -> bool:
    """Whether the column has a few values that recur, as names do. A blank may be the owner."""
    filled = [value for value in values if value]
    if len(values) < 2 or any(len(value) > _LONGEST_VALUE for value in filled):
        return False
    if all(map(_TIME_OR_MEASURE.fullmatch, filled)):
        return False
    if len(filled) == len(values) and all(_WORDS.get(_bare_value(value)) for value in filled):
        return False  # Sent and Delivered
    if all(map(_SMALL_NUMBER.fullmatch, filled)):  # a flag, but not a count or a row's number
        return len(values) <= _FEW and (len(values) < values.total() or values.keys() == {"0", "1"})
    has_digits = any(character.isdigit() for value in filled for character in value)
    if has_digits and len(values) == values.total():  # ids
        return False
    return len(values) <= max(_FEW, values.total() * 2 / 3)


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


def _cells(record: Record) -> Iterator[tuple[str, str]]:
    """All but the message itself, as text. An unknown object gives its own, such as `key.fromMe`."""
    for column, cell in record.items():
        field = field_of(column)
        if isinstance(cell, dict) and not field:
            yield from ((f"{column}.{key}", _as_text(inner)) for key, inner in cell.items())
        elif field != "text":
            yield column, _as_text(cell)


def _as_text(cell: Any) -> str:
    return str(cell)[: _LONGEST_VALUE + 1] if isinstance(cell, str | int | float) else ""


def _meanings(name: str, is_sms: bool) -> Mapping[str, bool]:
    if name in _SENT_NAMES:
        return _WORDS | _YES
    if name in _RECEIVED_NAMES:
        return _WORDS | _NO
    return _WORDS | _ANDROID_BOXES if is_sms and name in _BOX_NAMES else _WORDS


def _bare_value(cell: str) -> str:
    """`Sent SMS` is `sent`, and a spreadsheet's `2.0` is `2`."""
    words = folded(cell).removesuffix(".0").split()
    return " ".join(word for word in words if word not in _MEDIUM_WORDS)
