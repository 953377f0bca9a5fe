"""Discord's own data package, which has only the owner's messages, and DiscordChatExporter's JSON and CSV."""

import re

from keytune.sources.apps.markup import without_markup
from keytune.sources.apps.values import Record, list_at, text_at, value_at
from keytune.sources.message import Message, message_of

_PACKAGE_KEYS = frozenset(("ID", "Timestamp", "Contents"))
_TABLE_KEYS = frozenset(("AuthorID", "Author", "Content"))
_TYPED = ("default", "reply", "0", "19")
_MENTION = re.compile(r"<(?:@[!&]?|#|a?:\w+:|t:)\d+(?::\w)?>")
_MAX_MENTIONS = 100
# The exporter's table has no column for a message's type.
_NOTICE = re.compile(
    r"(?:Started a (?:call that lasted [\d,]+ minutes|thread)|Pinned a message|Joined the server"
    r"|(?:Added|Removed) (?:a recipient|.{1,40} (?:to|from) the group)|Left the group"
    r"|Changed the channel (?:icon|name))\.|Changed the channel name: .*"
)


def wrote(record: Record) -> bool:
    is_json = "content" in record and (
        "isPinned" in record or value_at(record, "author", "isBot") is not None
    )
    is_api = "content" in record and "channel_id" in record and isinstance(record.get("author"), dict)
    return is_json or is_api or record.keys() >= _PACKAGE_KEYS or record.keys() >= _TABLE_KEYS


def message_in(record: Record) -> Message | None:
    if "Contents" in record:
        return message_of(_typed(text_at(record, "Contents")), stamp=text_at(record, "Timestamp"), sent=True)
    if "Author" in record:
        text = text_at(record, "Content")
        if _NOTICE.fullmatch(text):
            return None
        sender, account = text_at(record, "Author"), text_at(record, "AuthorID")
        return message_of(_typed(text), sender, text_at(record, "Date"), account=account)
    if text_at(record, "type").lower() not in _TYPED or value_at(record, "author", "isBot"):
        return None
    sender = text_at(record, "author", "name") or text_at(record, "author", "username")
    text = _typed(_without_named_mentions(record))
    return message_of(text, sender, text_at(record, "timestamp"), account=text_at(record, "author", "id"))


def _without_named_mentions(record: Record) -> str:
    """The exporter spells a mention as a name, and lists the people beside the text."""
    text = text_at(record, "content")
    for person in list_at(record, "mentions")[:_MAX_MENTIONS]:
        name = text_at(person, "nickname") or text_at(person, "name")
        if name:
            text = text.replace(f"@{name}", "")
    return text


def _typed(text: str) -> str:
    return without_markup(_MENTION.sub("", text))
