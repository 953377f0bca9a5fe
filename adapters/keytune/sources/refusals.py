"""Files that would be misread as one message a line, and what their owner should do instead."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

from keytune.errors import InputError
from keytune.sources.stamps import AM_OR_PM, CLOCK, DATE, MINUTE, SPACE

AS_TEXT = "Save its messages as plain text, one a line, or as CSV."
CLIPBOARD = (
    "it is from a keyboard's backup. That holds copied text, which anyone may have written, and no messages. "
    "To use its model and its words, upload it as your keyboard's model, or give it as --backup."
)
_IF_OWN = "If each line is a message of yours, put a first line `text` above them."
_EXPORT = "In WhatsApp, open a chat, then its menu, then Export chat, without media."
_BACKUP = f"it is an encrypted WhatsApp backup, which only WhatsApp can open. {_EXPORT}"
_HTML = f"it is HTML. {AS_TEXT} In an export from Telegram, Facebook or Instagram, choose JSON as the format."

_BY_SUFFIX = {
    ".html": _HTML,
    ".backup": "it is an encrypted backup. For Signal, export the chats from Signal Desktop.",
}
_BY_START = {
    rb"%PDF-": f"it is a PDF. {AS_TEXT}",
    rb"\xd0\xcf\x11\xe0": f"it is an office document. {AS_TEXT}",
    rb"SQLite format 3\0": f"it is an app's database. Export the chats from the app. {_EXPORT}",
    # A binary header that has the version of WhatsApp which wrote it.
    rb"(?=.{0,3}[\0-\x08]).{0,160}\n[\x07-\x0c]2\.\d\d\.\d\d?\.\d": _BACKUP,
}
_MARKUP = {
    r"\{\\rtf": f"it is RTF. {AS_TEXT}",
    r"<(?:!doctype html|html|head|meta|body|table|div|p)[\s>]": _HTML,
    r"<(?:\?xml|!doctype|!--)|<([\w:]{1,40})[\s>].*</\1>\s*\Z": (
        f"it is XML, and not the messages of SMS Backup & Restore. {AS_TEXT}"
    ),
    r"# Gboard Dictionary": "it is a keyboard's dictionary, which holds words and no messages.",
    r"#!/|<\?php|window\.[\w.]+ ?= ?[\[{]": f"it is a program's code. {AS_TEXT}",
}

_CLOCK = rf"{CLOCK}(?:{SPACE}?{AM_OR_PM})?"
_DATE = rf"(?:{DATE}|[^\W\d]{{3,9}}\.? \d\d?(?:st|nd|rd|th)?,? \d{{4}})"  # no app writes "May 3rd 2025"
_STAMPED = re.compile(
    rf"{_DATE}\D{{1,14}}{MINUTE}"  # a date with a clock, anywhere
    rf"|^.{{0,40}}[\[(][^\])]{{0,24}}\d:\d\d[^\])]{{0,16}}[\])]"  # a clock in brackets
    rf"|^\W{{0,3}}(?:\w{{3}},? +\d\d? )?(?:\d\d?:\d\d:\d\d|\d{{10,13}}\b)"
    rf"|^\W{{0,3}}(?:{_DATE}|{_CLOCK})(?:\t| ?[-\u2013|<\]]| [^:]{{1,30}}: )"
    r"|^\d\d?:\d\d\s[AP]M$"
    r"|^.{0,24}\d:\d\d.{0,16} [-\u2013|] [^:]{1,30}: "  # a stamp of any kind, then a name
    r"|^.{0,20}\d:\d\d[.,]\d{3}"  # milliseconds
    rf"|^[^:]{{1,40}}(?:  | [\u2014\u2013-] (?:\w+ at )?|, ){_CLOCK}$"  # a name above each message
)
_NAMED = re.compile(
    r"(?:> |[-*•] )?(?:[<\[(【]|\*\*?)(?P<bracketed>[^\W\d][^<>\[\]()【】*]{0,30})[>\])】*]"
    r"|[^\w\s'\"(]{0,4} ?(?P<bare>(?:[^\W\d]|[+@~])[\w .'+-]{0,30}?)[^\w\s,.!?'\":-]{0,4}"
    r"(?: ?:(?:\s|$|(?=[^\W\d]{2}|I ))|\N{FULLWIDTH COLON}|\t|[,;|](?=\S)| [-\u2013\u2014|] | ?[>»]+ )"
)
_SPEAKER = re.compile(r"[^\w\s]{0,4} ?([^\W\d][\w .'-]{0,30})(?::(?: |$)|\N{FULLWIDTH COLON})")
_NAME_ALONE = re.compile(r"[^\W\d][\w.'-]*(?: [\w.'-]+){0,2}")
# What people start a line of their own with, before a colon.
_LABELS = """
reminder update note notes ps pps edit correction todo question answer idea plan tip hint warning news fyi btw
nb re also anyway ok okay so well important urgent today tonight tomorrow yesterday breakfast lunch dinner
monday tuesday wednesday thursday friday saturday sunday shopping list address link problem result status
summary example fact spoiler rule goal step option menu agenda when where what why time place price up
groceries dentist doctor work school meeting eta weather quote story confession request reason conclusion
erinnerung hinweis achtung frage antwort idee tipp wichtig heute morgen übrigens nachtrag rappel remarque
attention demain recordatorio nota aviso pregunta actualización hoy mañana lembrete promemoria
напоминание внимание вопрос важно кстати сегодня завтра
"""
_MAIL_HEADER = re.compile(
    r"(from|to|cc|subject|date|sent|received|message-id|mime-version|content-type|von|an|betreff): \S"
    r"|(begin|version|uid|dtstart|fn):\S",
    re.IGNORECASE,
)
_CODE = re.compile(
    r"(?:import [\w.]+(?: as \w+)?;?$|from [\w.]+ import |import .* from ['\"]|#include\b|package [\w.]+;)"
    r"|(?:(?:async )?def|class|function|func|fn) \w+ ?[(:{]|(?:const|let|var) \w+ ?="
    r"|(?:SELECT|INSERT INTO|CREATE TABLE|DELETE FROM|UPDATE|WHERE|FROM) .*[;=(*_]"
    r"|[A-Za-z_][\w.\[\]]* [-+:]?= [^\s)]|[A-Za-z_][\w.]+=\w|[\w.]+\(.*\);?$|\"[^\"]+\": "
    r"|(?:if|elif|for|while|with) .*(?:[=<>(\[].*| in \w+):$|return \S+$|[\w-]+: [^;]+;$"
    r"|.*\s\{$|[})\]]+[;,]?$|.*\w\(.*\);$|</?[a-z]\w*(?: [^<>]*)?>.*>$"
    r"|at [\w.$]+\(.*\)|File \".*\", line \d|\[?(?:DEBUG|INFO|WARN|WARNING|ERROR)[\]: ]"
)
_CODE_SUFFIXES = ".c .cpp .css .go .h .ini .java .js .kt .php .py .rb .rs .sh .sql .toml .ts .yaml .yml"
_SAMPLE_BLOCKS = 16
_BLOCK = 4096
_LINE_START = 160


@contextmanager
def errors_naming(file: object) -> Iterator[None]:
    """A reader's error is the second half of a sentence, which this begins."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from error
    except InputError as error:
        raise InputError(f"Cannot read {file}: {error}") from None


def why_not_read(suffix: str) -> str:
    """For a file that is not opened at all."""
    if suffix.startswith(".crypt"):
        return _BACKUP
    return _BY_SUFFIX.get(suffix, f"its kind of file is not read. {AS_TEXT}")


def refuse_binary(data: bytes, suffix: str) -> None:
    if suffix.startswith((".crypt", ".backup")) and not data.isascii():
        raise InputError(why_not_read(suffix))
    for start, problem in _BY_START.items():
        if re.match(start, data, re.DOTALL):
            raise InputError(problem)


def refuse_markup(text: str) -> None:
    for start, problem in _MARKUP.items():
        if re.match(rf"\s*+(?:{start})", text, re.IGNORECASE | re.DOTALL):
            raise InputError(problem)


def refuse_unless_prose(text: str, suffix: str = "") -> None:
    """People type times, colons and brackets too, so it takes a good share of the lines."""
    lines = _sample(text)
    quoted = sum(line.startswith("> ") for line in lines)
    if has_mail_headers(text) or quoted >= max(2, len(lines) / 4):
        raise InputError(
            "it looks like mail, contacts or a calendar, with headers or other people's words. "
            f"Copy what you wrote to a text file. {_IF_OWN}"
        )
    if is_stamped(text):
        raise InputError(
            "it looks like a log or a chat, since many lines have a time, but its layout is unknown. Save it "
            f"as CSV with the columns `sender` and `text`, or export it as JSON. {_IF_OWN}"
        )
    if _names_start_lines(lines) or _is_dialogue(lines) or _names_stand_above_lines(lines):
        raise InputError(
            "it looks like a chat or a table, since many lines start with the same few names. Save it as CSV "
            f"with the columns `sender` and `text`. {_IF_OWN}"
        )
    code = sum(bool(_CODE.match(line)) for line in lines)
    if code >= max(2, len(lines) / 4) or suffix in _CODE_SUFFIXES.split():
        raise InputError(f"it looks like a program's code, settings or log. {_IF_OWN}")


def _names_start_lines(lines: list[str]) -> bool:
    starts = (found["bracketed"] or found["bare"] for found in map(_NAMED.match, lines) if found)
    names = Counter(starts)
    recurring = [name for name, count in names.items() if count > 1]
    is_much = sum(names[name] for name in recurring) >= max(2, len(lines) / 3) and names.total() >= 3
    return is_much and not all(map(_is_label, recurring))


def _is_dialogue(lines: list[str]) -> bool:
    """Two people take turns from the top, however long each speaks. Or a short chat has only speakers."""
    speakers = [found[1] if found else "" for found in map(_SPEAKER.match, lines)]
    names = [speaker for speaker in speakers if speaker and not _is_label(speaker)]
    turns = Counter(filter(None, speakers))
    pair = dict(turns.most_common(2))
    if len(pair) == 2 and min(pair.values()) > 1 and sum(pair.values()) >= 0.7 * turns.total():
        return not pair.keys().isdisjoint(speakers[:3]) and not pair.keys().isdisjoint(names)
    below_a_title = speakers[1:] if len(speakers) > 2 and not speakers[0] else speakers
    return names == below_a_title and len(names) > 1 and not any(name[0].islower() for name in names)


def _names_stand_above_lines(lines: list[str]) -> bool:
    """As in a chat that was copied off a screen. People repeat "Ok" too, but not in turns with all else."""
    short = Counter(line for line in lines if _NAME_ALONE.fullmatch(line))
    names = {name for name, count in short.most_common(5) if count >= max(2, len(lines) / 16)}
    is_name = [line in names for line in lines]
    in_a_row = sum(before and after for before, after in pairwise(is_name))
    takes_turns = sum(is_name) >= len(lines) / 4 and in_a_row <= sum(is_name) / 20
    return takes_turns and any(is_name[:3]) and len(names) > 1


def _is_label(start: str) -> bool:
    """By its last word, so that `Good news` and `Step 2` are labels, though `Anna Price` is not."""
    *first, last = re.findall(r"[^\W\d]+", start.replace(".", "")) or [""]
    return last.casefold() in _LABELS.split() and not (first and last.istitle())


def has_mail_headers(text: str) -> bool:
    top = map(_MAIL_HEADER.match, _sample(text)[:40])
    headers = {found[0].partition(":")[0].lower() for found in top if found}
    is_a_books = headers <= {"date", "subject", "version"}
    return (len(headers) >= 3 and not is_a_books) or headers >= {"from", "subject"}


def is_stamped(text: str) -> bool:
    """Whether a good share of the lines have a time, as those of a chat or a log do."""
    lines = _sample(text)
    return sum(bool(_STAMPED.search(line)) for line in lines) >= max(2, len(lines) / 8)


def _sample(text: str) -> list[str]:
    """The starts of lines from all over the text."""
    stride = max(_BLOCK, len(text) // _SAMPLE_BLOCKS)
    blocks = (text[start : start + _BLOCK] for start in range(0, len(text), stride))
    lines = (line.strip()[:_LINE_START] for block in blocks for line in block.split("\n"))
    return [line for line in lines if line]
