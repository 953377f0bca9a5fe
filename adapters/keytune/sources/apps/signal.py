"""Signal Desktop's `main.jsonl`, and the `chat.md` and `data.json` of the signal-export program.

[2025-03-04 10:00:00] Me: hello
"""

import re

from keytune.sources.apps.stamped import TOP, split_at, starts_like
from keytune.sources.apps.values import Record, text_at, value_at
from keytune.sources.message import Message, Source, message_of

_HEAD = re.compile(r"^\[(?P<stamp>\d{4}-\d\d-\d\d,? \d\d:\d\d(?::\d\d)?)\] (?P<name>[^\n:]{1,100}):", re.M)
# WhatsApp has the same head in some countries, but none of these.
_SIGNS = re.compile(r"\] Me:|: *\n+>|^\(- .* -\)|\]\(\./media/", re.MULTILINE)
_ADDED = re.compile(
    r"^>.*|^\(- .{1,2000} -\)|^\(\( .{1,20} \)\)"  # a quote, reactions and a sticker
    r"|!?\[[^\[\]\n]{0,200}\]\(\.\.?/[^\n]{1,300}?\)(?=  |$)|\(\w{1,20} not exported\)",  # attachments
    re.MULTILINE,
)
_NOTICE = re.compile(r"\(This message was deleted\)|(?:Incoming|Outgoing|Missed) (?:\w+ )?call(?: \(.*\))?")
_MENTION = "\N{OBJECT REPLACEMENT CHARACTER}"


def read_markdown(text: str, suffix: str) -> Source | None:
    if not starts_like(text, _HEAD) or not (suffix == ".md" or _SIGNS.search(text, 0, TOP)):
        return None
    entries = (
        _typed(_ADDED.sub("", body), head["name"], head["stamp"]) for head, body in split_at(text, _HEAD)
    )
    return Source("signal", entries)


def wrote(record: Record) -> bool:
    return "chatItem" in record or record.keys() >= {"sender", "body", "quote", "sticker"}


def message_in(record: Record) -> Message | None:
    if "body" in record:
        return _typed(text_at(record, "body"), text_at(record, "sender"), text_at(record, "date"))
    item = record.get("chatItem")
    text = text_at(item, "standardMessage", "text", "body").replace(_MENTION, "")
    return message_of(text, stamp=text_at(item, "dateSent"), sent=value_at(item, "outgoing") is not None)


def _typed(text: str, sender: str, stamp: str) -> Message | None:
    return None if _NOTICE.fullmatch(text.strip()) else message_of(text.replace(_MENTION, ""), sender, stamp)
