"""Messenger's and Instagram's `message_1.json`, and Messenger's download of end-to-end encrypted chats."""

import re

from keytune.sources.apps.values import Record, text_at
from keytune.sources.message import Message, message_of

_TYPED = ("", "Generic", "Share", "text", "link", "media")
_EVENTS = ("is_unsent", "isUnsent", "users", "missed")
_ATTACHED = ("share", "photos", "videos", "audio_files", "files", "gifs", "sticker")
# Newer exports give a notice no type. These follow "You", or the name of whoever did it.
_DEED = re.compile(
    r"(?:sent (?:an attachment|a (?:photo|video|link|sticker|GIF|voice message|(?:live )?location)"
    r"|\d+ (?:photos|videos))|shared a (?:story|post|reel|product)|(?:left|created|joined) the group"
    r"|(?:added|removed) .+ (?:to|from) the group|named the group .+|changed the (?:group|chat|theme).*"
    r"|(?:set|cleared) (?:the|your|his|her|their) (?:own )?(?:nickname|emoji|quick reaction).*"
    r"|(?:started|joined|missed) (?:an?|the|your) (?:audio |video )?(?:call|chat)(?: from .+| with .+)?"
    r"|(?:created a poll: |voted for |changed (?:your|their) vote to ).+|.+ in the poll.*|called you"
    r"|(?:pinned|unpinned|unsent) a message|waved (?:at .+|hello to the group))\."
)
_NOTICE = re.compile(
    r"(?:\S+ )?(?:[Ll]iked a message|[Rr]eacted \S+ to your message)\.?|This poll is no longer available\."
    r"|(?:The )?(?:[Vv]ideo |[Aa]udio )?(?:call|chat) ended\.?|(?:\S+ ){1,4}reacted \S+ to your message"
    r"|(?:You are now connected|You can now (?:call|message) each other|Say hi to your new Facebook).*"
)
_LONGEST_NOTICE = 300


def wrote(record: Record) -> bool:
    is_classic = "sender_name" in record and "timestamp_ms" in record
    return is_classic or ("senderName" in record and "isUnsent" in record)


def message_in(record: Record) -> Message | None:
    sender = _repaired(text_at(record, "sender_name")) or text_at(record, "senderName")
    text = _repaired(text_at(record, "content")) or text_at(record, "text")
    if text_at(record, "type") not in _TYPED or "call_duration" in record or any(map(record.get, _EVENTS)):
        return None
    if len(text) <= _LONGEST_NOTICE and _is_notice(text.strip(), sender, any(map(record.get, _ATTACHED))):
        return None
    stamp = text_at(record, "timestamp_ms") or text_at(record, "timestamp")
    return message_of(text.removesuffix(" (edited)"), sender, stamp)


def _is_notice(text: str, sender: str, has_attachment: bool) -> bool:
    for subject in (sender, sender.partition(" ")[0], "You"):
        if text.startswith(f"{subject} "):
            # In any language, the note on an attachment is a sentence about its sender.
            is_note = has_attachment and subject != "You" and text.endswith(".")
            if is_note or _DEED.fullmatch(text, len(subject) + 1):
                return True
    return bool(_NOTICE.fullmatch(text)) or (has_attachment and text.endswith(" sent an attachment."))


def _repaired(text: str) -> str:
    """The export spells each byte of UTF-8 as a character of its own. Text that is mended already stays."""
    try:
        return text.encode("latin-1").decode()
    except UnicodeError:
        return text
