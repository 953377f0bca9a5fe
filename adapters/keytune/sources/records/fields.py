"""Named fields, as a table's rows and JSON's objects have them."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, Json, ValidationError

from keytune.data.example import Correction, Example
from keytune.errors import InputError
from keytune.sources.message import Message, as_typed
from keytune.text.folding import folded

_ACCOUNTS = "fromnumber", "sendernumber", "senderid", "fromid", "authorid", "userid"
"""They tell two senders of one name apart."""
# Each field's usual names, the surest first. The typing log's are among them.
_NAMES = {
    "text": "text message body content msg messagetext messagebody messagecontent contents messages texts "
    "fulltext tweet sentence nachricht inhalt texte texto mensaje mensagem messaggio testo bericht "
    "сообщение текст",
    "sender": "sender sendername from fromname author authorname absender von expéditeur remitente "
    "isfromme direction speaker role username user who wer person participant writer nick nickname "
    "sentby writtenby postedby autor auteur remetente mittente afzender отправитель автор "
    "name displayname screenname " + " ".join(_ACCOUNTS),
    "date": "timestamp timestampms datetime date createdat created sentat datesent messagedate ts "
    "zeitstempel datum fecha дата",
    "time": "time uhrzeit zeit heure hora",
    "locale": "locale language lang sprache langue idioma",
    "context": "context priorcontext ngramcontext",
    "typed": "typed misspelledword",
    "committed": "committed committedword",
    "id": "id",
    "taps": "taps",
    "importance": "importance",
}
_FIELDS = {name: field for field, names in _NAMES.items() for name in names.split()}
_RANKS = {name: rank for rank, name in enumerate(_FIELDS)}

_MAX_PARTS = 8

_Share = Annotated[float, Field(ge=0, le=1)]
_Taps = tuple[tuple[_Share, _Share], ...]


class _Record(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    text: str = ""
    sender: str = ""
    account: str = ""
    date: str = ""
    time: str = ""
    locale: str = Field("", max_length=64)
    context: str = ""
    typed: str = ""
    committed: str = ""
    taps: _Taps | Json[_Taps] | None = None
    importance: int = 0


def field_of(name: str) -> str | None:
    return _FIELDS.get(bare_name(name))


@lru_cache(maxsize=1024)
def bare_name(name: str) -> str:
    """`Time stamp (UTC)` is `timestamp`."""
    return re.sub(r"\(.*|[\W_]|(?<=[ _])utc$", "", folded(name[:64]))


def columns_of(names: Iterable[str], place: str) -> dict[str, int]:
    """Where each field is among the names."""
    known = sorted(
        (_RANKS[bare], index, bare) for index, bare in enumerate(map(bare_name, names)) if bare in _RANKS
    )
    texts = [bare for _, _, bare in known if _FIELDS[bare] == "text"]
    if len(texts) > 1:
        raise InputError(
            f"{place} has both `{texts[0]}` and `{texts[1]}`. Rename the one that was not typed."
        )
    columns = {_FIELDS[bare]: index for _, index, bare in reversed(known)}
    accounts = [index for _, index, bare in known if bare in _ACCOUNTS]
    return columns | {"account": accounts[0]} if accounts else columns


def entry_of(fields: Mapping[str, Any], place: str, names: Mapping[str, str] | None = None) -> Message | None:
    """None if nothing was typed. `names` are the file's own for the fields."""
    given = {field: value for field, value in fields.items() if value not in (None, "")}
    sender = given.get("sender")
    given["account"] = name_in(given.get("account") or (sender.get("id") if isinstance(sender, dict) else ""))
    given["sender"] = str(int(sender)) if isinstance(sender, bool) else name_in(sender)
    try:
        record = _Record.model_validate({name: _encodable(value) for name, value in given.items()})
    except ValidationError as error:
        fault = error.errors()[0]
        field = str(fault["loc"][0])
        name = (names or {}).get(field, field)[:64]
        raise InputError(f"{place} has a bad `{name}`. {fault['msg']}.") from None
    locale = record.locale.strip() or None
    example: Example | Correction
    committed = as_typed(record.committed)
    if committed:
        context = as_typed(record.context.rpartition("\n")[2])  # the keyboard sees the current line
        typed = as_typed(record.typed)
        taps = record.taps if len(record.taps or ()) == len(typed) else None  # else they fit no letter
        example = Correction(context, typed, committed, taps, record.importance, locale)
    elif text := as_typed(record.text):
        example = Example(text, locale)
    else:
        return None
    return Message(example, record.sender, _stamp(record.date, record.time), record.account)


def name_in(value: Any, depth: int = 3) -> str:
    """A value as a sender's name. An object gives its own name, or else all that it holds."""
    if isinstance(value, dict):
        value = value.get("name") or value.get("username") or list(value.values())
    if not isinstance(value, list):
        return str(value) if isinstance(value, str | int | float) else ""
    parts = (name_in(part, depth - 1) for part in value[:_MAX_PARTS] if depth)
    return " ".join(dict.fromkeys(filter(None, parts)))


def _stamp(date: str, time: str) -> str:
    """`time` is a whole stamp, or the clock that goes with a `date` that has none."""
    is_clock = re.match(r"\d\d?(?::\d\d|\.\d\d(?!\.\d\d\.|\.\d{4}))", time)
    return f"{date} {time}" if is_clock and ":" not in date and not date.isdigit() else date or time


def _encodable(value: Any) -> Any:
    """JSON can spell half an emoji, which pydantic refuses."""
    return value.encode(errors="ignore").decode() if isinstance(value, str) else value
