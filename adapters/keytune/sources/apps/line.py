"""LINE's exported chats. Under a line for each day, tabs part a message's clock, sender and text."""

import re

from keytune.errors import InputError
from keytune.sources.apps.stamped import DAY, TOP, split_by_day, unquoted
from keytune.sources.message import Message, Source, message_of
from keytune.sources.stamps import CLOCK

_CLOCK = rf"(?:[^\W\d]{{2}} ?)?{CLOCK}(?:[^\d\t\n]{{1,6}})?"
_HEAD = re.compile(
    rf"^(?:(?P<clock>{_CLOCK})\t(?:(?P<name>[^\t\n]{{0,100}})\t)?|{DAY} *(?=\n\s*+{_CLOCK}\t))", re.MULTILINE
)
_TITLE = r"(?:.*\n\s*+){0,3}?\[LINE\].*\n\s*+.*\d[:.]\d\d"
_START = re.compile(rf"\s*+(?:{_TITLE}|{DAY} *\n\s*+{_CLOCK}\t[^\t\n]*\t)")
_DESKTOP_START = re.compile(r"\s*+\d{4}\.\d\d\.\d\d [^\W\d]+ *\n\s*+\d\d:\d\d \S")
# In any language, an attachment is a word in brackets, and a call starts with a telephone.
_NOT_TYPED = re.compile(
    r"\[[^\[\]\n]{1,30}\]|\N{BLACK TELEPHONE}(?!\ufe0f).*"
    r"|\[(?:File|Album|Notes?|Contact|Location|ファイル|アルバム|ノート|連絡先|位置情報)\](?s:.*)"
)


def read_chat(text: str) -> Source | None:
    if not _START.match(text, 0, TOP) and not _DESKTOP_START.match(text, 0, TOP):
        return None
    if not any(head["name"] for head in _HEAD.finditer(text, 0, TOP)):
        raise InputError(
            "it looks like a LINE chat in which no tab parts a name from its message, as on a computer. "
            "Export it on your phone, or save it as CSV with the columns `sender` and `text`."
        )
    entries = (_typed(body, name, stamp) for name, stamp, body in split_by_day(text, _HEAD))
    title = re.match(r"\s*+\[LINE\](.*)", text[:TOP])
    return Source("line", entries, title=title[1] if title else "")


def _typed(body: str, sender: str, stamp: str) -> Message | None:
    text = body.strip()
    if not sender or _NOT_TYPED.fullmatch(text):
        return None
    return message_of(unquoted(text) if "\n" in text else text, sender, stamp)
