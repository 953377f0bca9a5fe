"""Google Chat's `messages.json` from Takeout. A quote and the reactions have keys of their own."""

import re

from keytune.sources.apps.markup import without_markup
from keytune.sources.apps.values import Record, text_at
from keytune.sources.message import Message, message_of

_NOTICE = re.compile(r"Updated (?:room|space) (?:membership|name|details)\.?")


def wrote(record: Record) -> bool:
    return isinstance(record.get("creator"), dict) and ("created_date" in record or "topic_id" in record)


def message_in(record: Record) -> Message | None:
    text = text_at(record, "text")
    if _NOTICE.fullmatch(text) or text_at(record, "creator", "user_type") == "Bot":
        return None
    stamp = text_at(record, "created_date") or text_at(record, "updated_date")
    sender = text_at(record, "creator", "name")
    return message_of(without_markup(text), sender, stamp, account=text_at(record, "creator", "email"))
