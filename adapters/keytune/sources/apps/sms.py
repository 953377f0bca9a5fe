"""Android's text messages, as the XML of SMS Backup & Restore or the JSON of SMS Import / Export.

The XML's pictures can fill gigabytes, so it is read a message at a time.
"""

import re
from collections.abc import Iterable, Iterator
from xml.etree import ElementTree

from keytune.errors import InputError
from keytune.sources import limits
from keytune.sources.apps.values import Record, list_at, text_at
from keytune.sources.message import Message, Source, message_of

_START = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|<\?.*?\?>|<!--.*?-->)*+<smses[\s>/]", re.DOTALL)
_BOUNDARY = re.compile(rb"(?=<[sm]ms\s|</smses)")
_DATA = b' data="'
_PICTURE = re.compile(_DATA + rb"[\w+/=&#;\s]*+")
# XML forbids halves of emoji and control characters, but the app writes references to both.
_REFERENCES = re.compile(r"(?:&#(?:\d{1,7}|x[\da-fA-F]{1,6});)++")
_FORBIDDEN = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_IS_SENT = {"1": False, "2": True}  # the other boxes hold drafts, and what failed and was sent again
# A phone without reactions gets them as a message that quotes the other person.
_REACTION = re.compile(
    r"(?:Liked|Loved|Disliked|Laughed at|Emphasi[sz]ed|Questioned|Removed an? [\w ]{1,20} from"
    r"|Gefällt(?: nicht)?:?|A (?:aimé|adoré)|Le (?:gustó|encantó|gusta|encanta)|Curtiu|Amou"
    r"|(?:Reacted (?:with )?)?\s?[^\w\s]{1,12}\s{1,3}to)\s"
    r"(?:[“„«\"].*[”“»\"]\s?|an? (?:image|movie|attachment))"
    # In any language, Google Messages puts characters of no width around the emoji.
    r"|.{0,30}[\u200b\u200c][^\w\s]{1,12}[\u200b\u200c].{0,30}?[“„«「\"].*",
    re.DOTALL,
)


class PictureFilter:
    """Empties the attachments of a backup that comes in pieces, which may end anywhere."""

    def __init__(self) -> None:
        self._held = b""

    def feed(self, piece: bytes, *, last: bool = False) -> bytes:
        kept = _PICTURE.sub(_DATA, self._held + piece)
        self._held = b"" if last else kept[-len(_DATA) :]
        return kept.removesuffix(self._held)


def is_backup(head: bytes) -> bool:
    return bool(_START.match(head))


def is_reaction(text: str) -> bool:
    return bool(_REACTION.fullmatch(text))


def wrote(record: Record) -> bool:
    is_sms = record.keys() >= {"thread_id", "address", "body"} and text_at(record, "type") in _IS_SENT
    return is_sms or ("msg_box" in record and bool(_parts(record)))


def message_in(record: Record) -> Message | None:
    texts = [text_at(part, "text") for part in _parts(record) if text_at(part, "ct") == "text/plain"]
    box = text_at(record, "msg_box") or text_at(record, "type")
    return _typed([text_at(record, "body"), *texts], box, text_at(record, "date"))


def _parts(record: Record) -> list[Record]:
    """Those of an MMS. Before version 2, the app's own keys had no underscores."""
    return list_at(record, "__parts") or list_at(record, "parts")


def read_backup(pieces: Iterable[bytes]) -> Source:
    return Source("sms", (_message(record, number) for number, record in enumerate(_records(pieces), 1)))


def _records(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Each `sms` or `mms` element. Parsed apart, none can define an entity or make the parser grow."""
    pictures = PictureFilter()
    pending = b""
    for piece in pieces:
        *whole, pending = _BOUNDARY.split(pending + pictures.feed(piece))
        yield from filter(_is_message, whole)
        if len(pending) > limits.MAX_RECORD:
            raise InputError(
                f"one of its messages is over {limits.MAX_RECORD >> 20} MiB without its pictures."
            )
    *whole, pending = _BOUNDARY.split(pending + pictures.feed(b"", last=True))
    yield from filter(_is_message, whole)
    if _is_message(pending):
        raise InputError("it ends in the middle. Copy the backup from the phone again.")


def _is_message(part: bytes) -> bool:
    return part.startswith((b"<sms", b"<mms")) and part[4:5].isspace()


def _message(record: bytes, number: int) -> Message | None:
    try:
        element = ElementTree.fromstring(_FORBIDDEN.sub("", _REFERENCES.sub(_paired, record.decode())))
    except (ElementTree.ParseError, UnicodeError):
        raise InputError(f"its XML is broken at message {number:,}. Make the backup again.") from None
    texts = [part.get("text", "") for part in element.iter("part") if part.get("ct") == "text/plain"]
    box = element.get("type" if element.tag == "sms" else "msg_box")
    if box is None:
        raise InputError(f"its XML does not say who sent message {number:,}. Make the backup again.")
    return _typed([element.get("body", ""), *texts], box, element.get("date", ""))


def _typed(texts: list[str], box: str, stamp: str) -> Message | None:
    text = "\n".join(text for text in texts if text != "null").strip()
    sent = _IS_SENT.get(box)
    return None if sent is None or is_reaction(text) else message_of(text, stamp=stamp, sent=sent)


def _paired(references: re.Match[str]) -> str:
    """A run of references, with each pair of halves as one, and without those that XML forbids."""
    digits = references[0][2:-1].split(";&#")
    codes = (int(code[1:], 16) if code.startswith("x") else int(code) for code in digits)
    halves = "".join(chr(code) for code in codes if code <= 0x10FFFF)
    whole = halves.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "ignore")
    return "".join(f"&#{ord(character)};" for character in _FORBIDDEN.sub("", whole))
