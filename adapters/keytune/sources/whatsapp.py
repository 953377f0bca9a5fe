"""WhatsApp's exported chats.

Android:  24/12/2025, 18:30 - Anna: hello
iOS:      [24/12/2025, 18:30:05] Anna: hello
"""

import re
from collections.abc import Iterator
from itertools import chain, islice

from keytune.data.example import Example
from keytune.sources.message import Message, Source, as_typed

_MARK = "\N{LEFT-TO-RIGHT MARK}"
_DATE = r"\d{1,4}\u200f?[./-] ?\d\d?\u200f?[./-] ?\d{1,4}"
_CLOCK = r"\d\d?(?:[:.]| h )\d\d(?:[:.]\d\d)?"
_GAP = r"[^\d\n\]]"  # a comma, a kind of space, or a word such as PM
_STAMP = rf"(?P<stamp>{_DATE}{_GAP}{{1,12}}{_CLOCK}{_GAP}{{0,16}}?|{_CLOCK}{_GAP}{{1,12}}{_DATE})"
_LEAD = r"^(?P<lead>[\u200e\u200f\ufeff \t]{0,8})"
_HEADS = (
    re.compile(rf"{_LEAD}{_STAMP}[^\S\n][-\u2013][^\S\n]", re.MULTILINE),
    re.compile(rf"{_LEAD}\[{_STAMP}\][^\S\n]", re.MULTILINE),
)
_SENDER = re.compile(r"[\u200e\u200f]?(?:~\s)?(?P<name>[^\n]{1,100}?)[ \xa0]?:(?:[^\S\n]|$)", re.MULTILINE)
_QUOTES = re.compile('["“”„«»]')

# iOS puts a direction mark before all of its own words. Android's can only be known by their wording.
_NOTICE = re.compile(
    r"(?:this message was deleted|you deleted this message|diese nachricht wurde gelöscht"
    r"|du hast diese nachricht gelöscht|ce message a été supprimé|vous avez supprimé ce message"
    r"|se eliminó este mensaje|eliminaste este mensaje|mensagem apagada|você apagou esta mensagem"
    r"|questo messaggio è stato eliminato|hai eliminato questo messaggio"
    r"|dit bericht is verwijderd|je hebt dit bericht verwijderd"
    r"|missed (?:group )?(?:voice|video) call|verpasster (?:sprach|video)anruf|live location shared"
    r"|waiting for this message|(?-i:null))\.?"
    r"|(?:messages and calls are end-to-end encrypted|(?-i:POLL|EVENT|UMFRAGE|SONDAGE|ENCUESTA) ?:\n"
    r"|\w{1,20} ?: https://maps\.google\.com/).*",
    re.IGNORECASE | re.DOTALL,
)
# An attachment has the first line, and its caption the rest.
_ATTACHMENT = re.compile(
    r"(?:<[^\W\d][^<>\n]*>|(?:image|video|audio|sticker|GIF|Contact card|.*\bdocument) omitted"
    r"|[A-Z]{3}-\d{8}-WA\d+\.\w+ \(.*\)"
    r"|.*\((?:file attached|Datei angehängt|fichier joint|archivo adjunto|arquivo anexado)\))$",
    re.MULTILINE,
)
_MARKER = re.compile(
    r"(?:\u200e<|<(?=[^<>]{0,40}(?:edit|bearbeit|modifi|bewerkt|attached:)))[^<>\n]{1,200}>\Z"
)


def read_whatsapp(text: str) -> Source | None:
    """A chat starts with a message's head, or has mostly such lines under a title."""
    top = [line for line in text[: 1 << 16].split("\n") if line.strip()][:40]
    for pattern in _HEADS:
        heads = list(map(pattern.match, top))
        has_sender = any(_SENDER.match(text, head.end()) for head in pattern.finditer(text, 0, 1 << 16))
        if has_sender and (heads[0] or sum(map(bool, heads)) > len(top) / 2):
            return Source("whatsapp", _entries(text, pattern))
    return None


def _entries(text: str, pattern: re.Pattern[str]) -> Iterator[Message]:
    line = 1
    counted = 0
    ends = chain((head.start() for head in islice(pattern.finditer(text), 1, None)), [len(text)])
    for head, end in zip(pattern.finditer(text), ends, strict=True):
        line = line + text.count("\n", counted, head.start())
        counted = head.start()
        body = text[head.end() : end]
        # A system line has no sender, but it may have a colon in the group name that it quotes.
        sender = _SENDER.match(body)
        if not sender or len(_QUOTES.findall(sender["name"])) % 2:
            continue
        message = _typed(body[sender.end() :].strip(), attached=_MARK in head["lead"])
        if message:
            yield Message(Example(message), sender["name"], as_typed(head["stamp"]), f"line {line}")


def _typed(message: str, attached: bool) -> str:
    """The part of a message that its sender wrote."""
    if attached and _MARK in message:  # on iOS: a caption or a document's name, then the note
        message = message.partition(_MARK)[0].strip()
        if re.search(r"\.\w{2,4}(?: •)?\Z", message):
            return ""
    elif message.startswith(_MARK) and not _ATTACHMENT.match(message, 1):
        return ""
    message = as_typed(_MARKER.sub("", message))
    attachment = _ATTACHMENT.match(message)
    if attachment:
        message = message[attachment.end() :].strip()
    return "" if _NOTICE.fullmatch(message) else message
