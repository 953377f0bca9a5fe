"""WhatsApp's exported chats, and messages copied out of it.

Android:    24/12/2025, 18:30 - Anna: hello
iOS:        [24/12/2025, 18:30:05] Anna: hello
older iOS:  12/24/15, 6:30:05 PM: Anna: hello
            24. 12. 2015. 18:30:05 Anna: hello
copied:     [24/12, 18:30] Anna: hello
"""

import re

from keytune.sources.apps.stamped import TOP, split_at, starts_like
from keytune.sources.apps.whatsapp_notices import (
    ATTACHMENT,
    MARKER,
    is_notice,
    without_attachment,
    without_document,
)
from keytune.sources.message import Message, Source, as_typed, message_of
from keytune.sources.stamps import AM_OR_PM, CLOCK, DATE, GAP, MINUTE, SECONDS, SPACE

_MARK = "\N{LEFT-TO-RIGHT MARK}"
_LEAD = r"^(?P<lead>[\u200e\u200f\ufeff \t]{0,8})"
_DATE_OR_DAY = rf"(?:{DATE}|\d\d?[./-]{SPACE}?\d\d?)"


def _stamp(date: str, clock: str = CLOCK) -> str:
    date_first = rf"{date}{GAP}{{1,14}}{clock}{GAP}{{0,16}}?"
    clock_first = rf"{GAP}{{0,3}}{clock}{GAP}{{1,12}}{date}\.?"
    return rf"(?P<stamp>{date_first}|{clock_first})"


_ANDROID = re.compile(rf"{_LEAD}{_stamp(DATE)}{SPACE}[-\u2013]{SPACE}", re.MULTILINE)
# Only an export has seconds, which tells its own heads from those that someone pasted into a message.
_IOS = re.compile(rf"{_LEAD}\[{_stamp(DATE, MINUTE + SECONDS)}\]{SPACE}?", re.MULTILINE)
_COPIED = re.compile(rf"{_LEAD}\[{_stamp(_DATE_OR_DAY)}\]{SPACE}?", re.MULTILINE)
_OLDER_IOS = re.compile(rf"{_LEAD}{_stamp(DATE)}[:;]{SPACE}", re.MULTILINE)
_BARE = re.compile(
    rf"{_LEAD}(?P<stamp>{DATE}{GAP}{{1,14}}{MINUTE}{SECONDS}(?:{SPACE}?{AM_OR_PM})?+){SPACE}", re.MULTILINE
)

# The space after the colon may be missing. A smiley in a name, a clock and a link have colons too.
_SENDER = re.compile(
    r"[\u200e\u200f]?(?:~\s)?(?P<name>[^\n]{1,100}?)"
    r"(?:[ \xa0]?:(?:[^\S\n]|$)|(?<![\s\d]):(?!//)|\N{FULLWIDTH COLON})",
    re.MULTILINE,
)
_LOG_LEVEL = re.compile(r"\b(?:TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|CRITICAL|FATAL)\b")
_QUOTES = re.compile('["“”„«»]')


def read_chat(text: str) -> Source | None:
    for layout in (_ANDROID, _IOS, _COPIED, _OLDER_IOS, _BARE):
        if _fits(text, layout):
            return Source("whatsapp", (_message(head, body) for head, body in split_at(text, layout)))
    return None


def _fits(text: str, layout: re.Pattern[str]) -> bool:
    if not starts_like(text, layout):
        return False
    senders = [_SENDER.match(text, head.end()) for head in layout.finditer(text, 0, TOP)]
    names = [sender["name"] for sender in senders if sender]
    if sum(bool(_LOG_LEVEL.search(name)) for name in names) >= len(names) / 2:
        return False
    if layout not in (_OLDER_IOS, _BARE):
        return True
    # Little sets these two apart from each other and from a log, so most heads must be followed by a name.
    return len(names) >= len(senders) / 2 and (layout is _OLDER_IOS or len(set(names)) > 1)


def _message(head: re.Match[str], body: str) -> Message | None:
    # A system line has no sender, but it may have a colon in the group name that it quotes.
    sender = _SENDER.match(body)
    if not sender or len(_QUOTES.findall(sender["name"])) % 2:
        return None
    text = without_document(body[sender.end() :].strip())
    if head.re is not _ANDROID:
        text = _without_marked_words(text, attached=_MARK in head["lead"])
    text = without_attachment(as_typed(MARKER.sub("", text)))
    return None if is_notice(text) else message_of(text, sender["name"], as_typed(head["stamp"]))


def _without_marked_words(text: str, attached: bool) -> str:
    """iOS puts a direction mark before all of its own words. On Android, the mark means nothing."""
    if attached and _MARK in text:  # a caption or a document's name, then the note
        caption = text.partition(_MARK)[0].strip()
        return "" if re.search(r"(?:\.\w{2,4}|•)\Z", caption) else caption
    return "" if text.startswith(_MARK) and not ATTACHMENT.match(text, 1) else text
