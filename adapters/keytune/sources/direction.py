"""Tables and lists of text messages, where a column says what was sent and any name is the other party's."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from keytune.data.folding import folded
from keytune.errors import InputError
from keytune.sources.apps.sms import is_reaction
from keytune.sources.message import Message
from keytune.sources.records import bare_name, field_of

SAMPLE_RECORDS = 1000
_MAX_COLUMNS = 100
_SENT = (
    "sent send outgoing outbound outbox out gesendet ausgehend ausgang envoyé envoyés sortant enviado "
    "enviada enviados saliente inviato inviati verzonden uitgaand wysłane wychodząca отправлено исходящее "
    "исходящие gönderilen giden 发送 已发送 送信 발신"
)
_RECEIVED = (
    "received receive incoming inbound inbox in empfangen eingehend eingang reçu reçus entrant recibido "
    "recibidos recebido recebida entrante ricevuto ricevuti ontvangen inkomend odebrane przychodząca "
    "получено входящее входящие alinan gelen 接收 已接收 受信 수신"
)
_WORDS = dict.fromkeys(_SENT.split(), True) | dict.fromkeys(_RECEIVED.split(), False)
_YES = dict.fromkeys(("1", "true", "yes"), True) | dict.fromkeys(("0", "false", "no"), False)
_NO = {value: not is_sent for value, is_sent in _YES.items()}
_ANDROID_BOXES = {"1": False, "2": True}
_TO_AND_FROM = {"to": True, "from": False}
_MEDIUM_WORDS = ("sms", "mms", "rcs", "imessage", "message", "text")

_KIND_NAMES = ("type", "direction", "messagetype", "smstype", "msgbox", "box", "folder", "typ", "richtung")
_SENT_NAMES = (
    "isfromme",
    "fromme",
    "keyfromme",
    "isme",
    "issender",
    "issent",
    "sent",
    "isoutgoing",
    "outgoing",
)
_RECEIVED_NAMES = ("isincoming", "incoming", "received")
_PARTY_NAMES = (
    "address",
    "phone",
    "phonenumber",
    "contact",
    "contactname",
    "handle",
    "telefonnummer",
    "kontakt",
)
_ANYONES_NAMES = frozenset(("name", "displayname"))  # the writer's, or the other party's


class Direction(NamedTuple):
    column: str
    is_sent: Mapping[str, bool]
    """By the column's value."""

    def applied(self, message: Message | None, record: Mapping[str, Any]) -> Message | None:
        """None for a draft, a notice or a reaction."""
        sent = self.is_sent.get(_value(record.get(self.column)))
        if not message or sent is None or is_reaction(getattr(message.example, "text", "")):
            return None
        return message._replace(sender="", sent=sent)


def direction_in(sample: Sequence[Mapping[str, Any]]) -> Direction | None:
    """Raises `InputError` if the records are plainly of both sides, and nothing tells them apart."""
    columns = {column: bare_name(column) for record in sample for column in record}
    names = set(columns.values())
    has_party = not names.isdisjoint(_PARTY_NAMES)
    has_boxes = has_party or not names.isdisjoint({"number", "threadid", "name", "body"})
    candidates = [column for column in columns if field_of(column) != "text"][:_MAX_COLUMNS]
    for column in sorted(candidates, key=lambda column: columns[column] not in _KIND_NAMES + _SENT_NAMES):
        is_sent = _meanings(columns[column], has_boxes)
        found = [is_sent.get(_value(record[column])) for record in sample if column in record]
        # A column of another name must show both directions, since a status may say "Sent" throughout.
        is_named = columns[column] in _KIND_NAMES + _SENT_NAMES + _RECEIVED_NAMES
        if found.count(None) < len(found) / 2 and (is_named or {True, False} <= set(found)):
            return Direction(column, is_sent)
    names_writers = any(field_of(name) == "sender" for name in names - _ANYONES_NAMES)
    if not names_writers and (has_party or _has_one_name_and_two_sides(sample, columns)):
        raise InputError(
            "it seems to name the other party, but not who wrote each message. Add a column `direction` with "
            "`sent` or `received`. If you wrote them all, delete the column of names or contacts."
        )
    return None


def _has_one_name_and_two_sides(sample: Sequence[Mapping[str, Any]], columns: Mapping[str, str]) -> bool:
    """Such is a conversation with one person, whose direction is in words or signs that are not known."""

    def count_values(column: str) -> int:
        return len({_value(record.get(column)) for record in sample} - {""})

    if not any(count_values(column) == 1 for column, name in columns.items() if name in _ANYONES_NAMES):
        return False
    unknown = [column for column in columns if not field_of(column)]
    return any(count_values(column) == 2 for column in unknown[:_MAX_COLUMNS])


def _meanings(name: str, has_boxes: bool) -> Mapping[str, bool]:
    if name in _SENT_NAMES:
        return _WORDS | _YES
    if name in _RECEIVED_NAMES:
        return _WORDS | _NO
    if name in _KIND_NAMES and name != "direction" and has_boxes:
        return _WORDS | _TO_AND_FROM | _ANDROID_BOXES
    return _WORDS | _TO_AND_FROM


def _value(cell: Any) -> str:
    """`Sent SMS` is `sent`, and a spreadsheet's `2.0` is `2`."""
    if not isinstance(cell, str | int | float):
        return ""
    words = folded(str(cell)[:30]).removesuffix(".0").split()
    return " ".join(word for word in words if word not in _MEDIUM_WORDS)
