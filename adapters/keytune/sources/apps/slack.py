"""A workspace's export from Slack, with a file for each channel and day."""

import re

from keytune.sources.apps.markup import without_markup
from keytune.sources.apps.values import Record, text_at
from keytune.sources.message import Message, message_of

_TYPED = ("", "thread_broadcast", "me_message", "file_share")
_QUOTE = re.compile(r"^&gt;&gt;&gt;[\s\S]*|^&gt;.*", re.MULTILINE)
_REFERENCE = re.compile(r"<(?P<target>[^<>|]*)(?:\|(?P<label>[^<>]*))?>")
_ADDRESSED = re.compile(r"^<@[^<>]*>[:,]", re.MULTILINE)
_UPLOAD = re.compile(r"<@[^<>]*> (?:uploaded|shared) a file")


def wrote(record: Record) -> bool:
    return "ts" in record and (
        record.get("type") == "message" or record.keys() >= {"type", "user", "subtype"}
    )


def message_in(record: Record) -> Message | None:
    text = text_at(record, "text")
    if text_at(record, "subtype") not in _TYPED or record.get("bot_id") or _UPLOAD.match(text):
        return None
    text = _ADDRESSED.sub("", _QUOTE.sub("", text))
    text = without_markup(_REFERENCE.sub(_shown, text))
    text = text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    name = text_at(record, "user_profile", "real_name") or text_at(record, "user_profile", "name")
    return message_of(text, name, text_at(record, "ts"), account=text_at(record, "user"))


def people_in(records: list[Record]) -> dict[str, str]:
    """The names in `users.json`. In older exports, a message has only its sender's id."""
    users = [record for record in records if record.keys() >= {"id", "team_id", "profile"}]
    return {
        text_at(user, "id"): text_at(user, "profile", "real_name") or text_at(user, "name") for user in users
    }


def _shown(reference: re.Match[str]) -> str:
    """A link leaves its words. A person or a channel was picked from a list, and leaves nothing."""
    if reference["target"].startswith(("@", "#", "!")):
        return ""
    return reference["label"] or reference["target"]
