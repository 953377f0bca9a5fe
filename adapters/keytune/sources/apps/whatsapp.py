"""WhatsApp's exported chats, and messages copied out of it.

Android:    24/12/2025, 18:30 - Anna: hello
iOS:        [24/12/2025, 18:30:05] Anna: hello
older iOS:  12/24/15, 6:30:05 PM: Anna: hello
copied:     [24/12, 18:30] Anna: hello
"""

import re

from keytune.sources.apps.stamped import CLOCK, DATE, GAP, TOP, split_at, starts_like
from keytune.sources.apps.whatsapp_notices import ATTACHMENT, MARKER, is_notice
from keytune.sources.message import Message, Source, as_typed, message_of

_MARK = "\N{LEFT-TO-RIGHT MARK}"
_LEAD = r"^(?P<lead>[\u200e\u200f\ufeff \t]{0,8})"
_NAMED_DATE = r"\d\d?\.?[ /-][^\W\d]{3,9}\.?[ /-]\d{2,4}|[^\W\d]{3,9}\.? \d\d?, \d{4}"
_DAY_AND_MONTH = r"\d\d?[./-] ?\d\d?"


def _stamp(date: str) -> str:
    date_first = rf"(?:{date}){GAP}{{1,14}}{CLOCK}{GAP}{{0,16}}?"
    clock_first = rf"{GAP}{{0,3}}{CLOCK}{GAP}{{1,12}}(?:{date})\.?"
    return rf"(?P<stamp>{date_first}|{clock_first})"


_STAMP = _stamp(f"{DATE}|{_NAMED_DATE}")
_ANDROID = re.compile(rf"{_LEAD}{_STAMP}[^\S\n][-\u2013][^\S\n]", re.MULTILINE)
_IOS = re.compile(rf"{_LEAD}\[{_stamp(f'{DATE}|{_NAMED_DATE}|{_DAY_AND_MONTH}')}\][^\S\n]?", re.MULTILINE)
_OLDER_IOS = re.compile(rf"{_LEAD}{_STAMP}[:;][^\S\n]", re.MULTILINE)

# The space after the colon may be missing. A smiley in a name, a clock and a link have colons too.
_SENDER = re.compile(
    r"[\u200e\u200f]?(?:~\s)?(?P<name>[^\n]{1,100}?)"
    r"(?:[ \xa0]?:(?:[^\S\n]|$)|(?<![\s\d]):(?!//)|\N{FULLWIDTH COLON})",
    re.MULTILINE,
)
_LOG_LEVEL = re.compile(r"\b(?:TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|CRITICAL|FATAL)\b")
_QUOTES = re.compile('["“”„«»]')


def read_chat(text: str) -> Source | None:
    for pattern in (_ANDROID, _IOS, _OLDER_IOS):
        senders = (_SENDER.match(text, head.end()) for head in pattern.finditer(text, 0, TOP))
        names = [sender["name"] for sender in senders if sender]
        is_log = sum(bool(_LOG_LEVEL.search(name)) for name in names) >= len(names) / 2
        if not is_log and starts_like(text, pattern):
            return Source("whatsapp", (_message(head, body) for head, body in split_at(text, pattern)))
    return None


def _message(head: re.Match[str], body: str) -> Message | None:
    # A system line has no sender, but it may have a colon in the group name that it quotes.
    sender = _SENDER.match(body)
    if not sender or len(_QUOTES.findall(sender["name"])) % 2:
        return None
    text = body[sender.end() :].strip()
    if head.re is not _ANDROID:
        text = _without_marked_words(text, attached=_MARK in head["lead"])
    text = as_typed(MARKER.sub("", text))
    attachment = ATTACHMENT.match(text)
    if attachment:
        text = text[attachment.end() :].strip()
    return None if is_notice(text) else message_of(text, sender["name"], as_typed(head["stamp"]))


def _without_marked_words(text: str, attached: bool) -> str:
    """iOS puts a direction mark before all of its own words. On Android, the mark means nothing."""
    if attached and _MARK in text:  # a caption or a document's name, then the note
        caption = text.partition(_MARK)[0].strip()
        return "" if re.search(r"\.\w{2,4}(?: •)?\Z", caption) else caption
    return "" if text.startswith(_MARK) and not ATTACHMENT.match(text, 1) else text
