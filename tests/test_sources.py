"""From people's own files to examples."""

import io
import json
import subprocess
import zipfile
from datetime import UTC, datetime

import numpy as np
import pytest

from keytune import Correction, Example, InputError, SenderError, parse_examples, read_examples
from keytune.sources import reading
from live_server import KEYTUNE, PATIENCE

TEXT = ["Grüße aus Köln, schön war es", "wir müssen früh los, die Straße ist voll", "bis später, naïve £5"]
EVE = datetime(2025, 12, 24, 18, 30, tzinfo=UTC).timestamp()
MARK = "\N{LEFT-TO-RIGHT MARK}"


def parse(content, **options):
    """Of bytes, text, or a value to write as JSON."""
    content = content if isinstance(content, str | bytes) else json.dumps(content, indent=1)
    return parse_examples(content if isinstance(content, bytes) else content.encode(), **options)


def texts(content, **options):
    return [example.text for example in parse(content, **options).examples]


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(data := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


# Any format

SAME_MESSAGES = {
    "text": ["", *TEXT],
    "csv": ["id;text", *(f"1;{text}" for text in TEXT)],
    "jsonl": [json.dumps({"text": text}, ensure_ascii=False) for text in TEXT],
    "whatsapp": [f"24.12.25, 18:30 - Jörg: {text}" for text in TEXT],
}


@pytest.mark.parametrize("kind", SAME_MESSAGES)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", " \n\n"])
def test_encodings_and_line_ends_give_the_same_examples(kind, encoding, line_end):
    parsed = parse(line_end.join(SAME_MESSAGES[kind]).encode(encoding))
    assert (parsed.format, [example.text for example in parsed.examples]) == (kind, TEXT)


@pytest.mark.parametrize(
    "text", ["it\N{RIGHT SINGLE QUOTATION MARK}s £5", "hi 👨\u200d👩\u200d👧 family", "😂😂 !!!???"]
)
def test_short_utf8_is_never_taken_for_another_encoding(text):
    assert texts(text) == [text]


def test_untidy_utf8_is_never_taken_for_another_encoding():
    chat = ANDROID.replace("@", "24/12/2025, 18:30").replace("view", "café").replace("Tap", "笛彼伴痴")
    assert "the café" in texts(chat, sender="Anna")
    assert texts("ok¯\\_(ツ)_/¯\nso£é") == ["ok¯\\_(ツ)_/¯", "so£é"]


def test_marks_that_nobody_types_are_removed():
    assert texts("\x1b[32mhi\x1b[0m @\u2068Ben\u2069\ufeff\n\x1a") == ["hi @Ben"]


def test_a_path_or_standard_input_is_read(tmp_path, monkeypatch):
    (path := tmp_path / "chat").write_bytes(data := b"from,text\nAnna,hi\nBen,hello\n")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert read_examples(path, sender="ben") == read_examples("-", sender="ben") == [Example("hello")]
    with pytest.raises(InputError, match=r"missing\.txt: No such file"):
        read_examples(tmp_path / "missing.txt")


@pytest.mark.parametrize("content", ["", " \n", "[]", "time,text\n"])
def test_an_empty_file_has_no_examples(content):
    assert parse(content).examples == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (np.random.default_rng(0).bytes(900), "not text"),
        ("I\N{RIGHT SINGLE QUOTATION MARK}m here\n".encode() * 50 + b"\xf0\x9f", "Save it as UTF-8"),
        ("привет, как дела\n".encode("cp1251") * 9, "Save it as UTF-8"),
        ("hello there\n".encode("utf-16-le"), "NUL bytes"),
        (b"%PDF-1.7\n\xe2\xe3", "PDF. Save its messages as plain text"),
        (r"{\rtf1\ansi tulip}", "RTF"),
        ("<!DOCTYPE html>\n<p>tulip", "HTML.*choose JSON"),
        ('<?xml version="1.0"?><sms body="tulip"/>', "XML"),
        ('<smses>\n<sms body="tulip"/>\n</smses>\n', "XML"),
        (zipped({"word/document.xml": "tulip"}), "office document"),
        (zipped({"_chat.txt": "tulip"}, zipfile.ZIP_BZIP2), "not one WhatsApp chat"),
        (zipped({"_chat.txt": "tulip"})[:-9], "damaged"),
        ("[" * 100_000, "nested too deeply"),
        ('{"a":' * 100_000, "nested too deeply"),
        ('{"text": "hi"}\n{"text": "tulip', "broken at line 2"),
        ('{"tulip": 1}', "no messages"),
        ('[["tulip"]]', "item 1 is neither"),
        ('["hi", {"text": ["tulip"]}]', "item 2 has a bad `text`"),
        ('[{"committed": "tulip", "taps": [[2, 0]]}]', "item 1 has a bad `taps`"),
        ("text,body\nhi,tulip", "both `text` and `body`"),
        ("date,from,tulip\n2025-12-24,Anna,hi", "Call that column `text`"),
        ("2025-12-24,Anna,tulip\n2025-12-25,Ben,hi", "Put a header above"),
        ("text,from\nhi,Anna\nwell, tulip,Anna", "line 3 has more cells"),
        ('from,text\nAnna,hi\nAnna,"tulip\nAnna,hi', "line 3 has a stray quote"),
        ("time,text\n24/12/2025,hi\ntulip,hi", "time in line 3 is unclear"),
        ("time,text\n24/12/2025,hi\n12/24/2025,tulip", "time in line 3 is unclear"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_refused_with_its_cause_and_without_its_text(content, cause):
    with pytest.raises(InputError, match=f"^Cannot read upload: .*{cause}") as caught:
        parse(content, name="upload")
    assert "tulip" not in str(caught.value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a" * 1001, "over the limit"),
        (zipped({"_chat.txt": "a" * 9999}), "over the limit"),
        ("a\n" * 4, "over 3"),
    ],
    ids=["bytes", "unpacked bytes", "messages"],
)
def test_size_is_limited(monkeypatch, content, cause):
    monkeypatch.setattr(reading, "MAX_FILE_BYTES", 1000)
    monkeypatch.setattr(reading, "MAX_EXAMPLES", 3)
    with pytest.raises(InputError, match=cause):
        parse(content)


# Senders

CHAT = "from,text\nBen,one\n\u202aZoë\u202c,two\nZOË,three\n,Ben left\n"


@pytest.mark.parametrize(("sender", "problem"), [(None, "several senders"), ("Zo", "no sender 'Zo'")])
def test_a_missing_or_wrong_choice_lists_the_senders(sender, problem):
    with pytest.raises(SenderError, match=rf"{problem}.*'Zoë' \(2\), 'Ben' \(1\)") as caught:
        parse(CHAT, sender=sender)
    assert caught.value.senders == {"Zoë": 2, "Ben": 1}


def test_a_sender_is_matched_without_case_or_invisible_marks():
    assert texts(CHAT, sender=f"{MARK}zoe\N{COMBINING DIAERESIS} ") == ["two", "three"]


def test_the_command_line_takes_a_sender_and_standard_input(out):
    command = [*KEYTUNE, "tune", "-", "-o", str(out), "--sender", "Cleo"]
    result = subprocess.run(command, input=CHAT, capture_output=True, encoding="utf-8", timeout=PATIENCE)
    assert result.returncode == 2
    assert "no sender 'Cleo' in standard input" in result.stderr


def test_no_choice_is_needed_or_heeded_without_several_senders():
    assert texts("from,text\nBen,one\n") == texts("one", sender="Ben") == ["one"]
    assert (parse("from,text\nBen,one\n").senders, parse("one").senders) == ({"Ben": 1}, {})


# Plain text


@pytest.mark.parametrize("name", [None, "notes.txt", "notes.csv"])
@pytest.mark.parametrize(
    "lines",
    [
        ["hi, how are you", "fine, thanks", "good, see you"],
        ["text, please", "ok, I will", "thanks"],
        ["what does the form need?", "name, date, message", "thanks", "see you"],
        ['"never" is a long time', 'he said "no'],
        ["[laughs] no way", "{hugs}"],
        ["<3 you", "Anna: hello"],
        ["24/12/2025, 18:30 - went home", "slept"],
        ["look at this", "24/12/2025, 18:30 - Anna: hi", "so odd"],
    ],
    ids=lambda lines: lines[0],
)
def test_prose_is_read_line_by_line(lines, name):
    assert texts("\n".join(lines), name=name) == lines


def test_commas_without_spaces_make_a_table_only_by_the_files_name():
    assert texts("yes,ok\nno,thanks\nwell,fine") == ["yes,ok", "no,thanks", "well,fine"]
    with pytest.raises(InputError, match="Put a header above"):
        parse("yes,ok\nno,thanks\nwell,fine", name="EXPORT.CSV")


# Tables


@pytest.mark.parametrize("separator", [",", ";", "\t", "|", ", "])
@pytest.mark.parametrize("title", ["", "My messages, 2025\n\n", "Messages~~~\n~~~\n"])
def test_a_table_is_read_whatever_its_separator_and_title(separator, title):
    header = "ID~Time Stamp (UTC)~MESSAGE~Language\n"
    rows = '1~2025-12-24 18:30~"a, b; ""c""\n\nd"~en\n~~~\n\n2~~~\n' + header + "3~~bye\n"
    parsed = parse((title + header + rows).replace("~", separator))
    assert parsed.examples == [Example('a, b; "c"\nd', "en", EVE), Example("bye")]


@pytest.mark.parametrize("name", [None, "export.csv"])
@pytest.mark.parametrize("content", ['Text\n"well, yes"\nno, sir\n', '"text"\n"well, yes"\n"no, sir"\n'])
def test_a_single_column_loses_its_header_and_quotes(content, name):
    assert texts(content, name=name) == ["well, yes", "no, sir"]


def test_tabs_need_no_quoting():
    assert texts('id\ttext\n1\t"never" he said\n2\t"no\n') == ['"never" he said', '"no']


def test_a_table_may_hold_corrections():
    table = 'context,typed,committed,importance,taps\nat,hm,him,1,"[[0.5,0.5],[0.8,1]]"\n,,hi,,\n'
    assert parse(table).examples == [
        Correction("at", "hm", "him", ((0.5, 0.5), (0.8, 1)), importance=1),
        Correction("", "", "hi"),
    ]


# Times


@pytest.mark.parametrize(
    "stamp",
    [
        "2025-12-24T18:30:00Z",
        "2025-12-24T19:30:00.000+01:00",
        "2025/12/24 18:30 UTC",
        "24.12.2025, 18.30",
        "24-12-25 18:30:00",
        "12/24/25 6:30\N{NARROW NO-BREAK SPACE}PM",
        "24/12/2025 6:30 p. m.",
        "12/24/2025 1:30 PM -0500",
        "Wed, 24 Dec 2025 18:30:00 GMT",
        "December 24th, 2025 at 6:30pm",
        "24. Dezember 2025 18:30",
        "24-Dec-25 18:30",
        "2025年12月24日 午後6:30",
        "1766601000",
        "1766601000000",
        "46015.7708333",
    ],
)
def test_spellings_of_a_time_agree(stamp):
    assert parse([{"text": "hi", "time": stamp}]).examples == [Example("hi", time=EVE)]


@pytest.mark.parametrize(
    "cells",
    ["24.12.2025,18:30", "24.12.2025,18.30", "2025-12-24 18:30,18:30", "1766601000,18:30", ",1766601000"],
)
def test_a_date_and_a_clock_may_have_a_column_each(cells):
    assert parse(f"date,time,text\n{cells},hi").examples == [Example("hi", time=EVE)]


@pytest.mark.parametrize(
    ("stamps", "first"),
    [
        (["01/02/25", "13/02/25"], "02-01 00"),
        (["01/02/25", "01/13/25"], "01-02 00"),
        (["01/02/25", "02/02/25"], "02-01 00"),
        (["01/02/25", "01/03/25"], "01-02 00"),
        (["01.02.25", "01.03.25"], "02-01 00"),
        (["01/02/25 12:00"], "02-01 12"),
        (["1/2/25 12:00 AM"], "01-02 00"),
    ],
)
def test_the_whole_file_tells_the_day_from_the_month(stamps, first):
    time = parse([{"text": "hi", "time": stamp} for stamp in stamps]).examples[0].time
    assert f"{datetime.fromtimestamp(time, UTC):%m-%d %H}" == first


# JSON

ITEMS = [
    "one",
    {"id": 7, "text": "two\ud83d", "time": EVE, "locale": "en-GB"},
    {"text": None},
    {
        "context": "at",
        "typed": "hm",
        "committed": "him",
        "taps": [[0, 1], [1, 0]],
        "time": "2025-12-24T18:30",
    },
]


@pytest.mark.parametrize(
    ("content", "kind"),
    [(ITEMS, "json"), ({"examples": ITEMS}, "json"), ("\n".join(map(json.dumps, ITEMS)), "jsonl")],
    ids=["list", "batch", "lines"],
)
def test_json_holds_the_examples_of_the_api(content, kind):
    correction = Correction("at", "hm", "him", ((0, 1), (1, 0)), time=EVE)
    assert parse(content).examples == [Example("one"), Example("two", "en-GB", EVE), correction]
    assert parse(content).format == kind


def test_json_lines_may_be_strings_alone():
    assert texts('"one\\ntwo"\n\n"caf\\u00e9"\n') == ["one\ntwo", "café"]


def test_each_entry_of_the_typing_log_is_a_correction():
    shared = {"key": "k", "ngramContext": "you at the", "locale": "en", "timeStamp": int(EVE)}
    entry = shared | {"priorContext": "see you at the", "committedWord": "gym"}
    parsed = parse([entry | {"misspelledWord": typed, "importance": 1} for typed in ("gyn", None)])
    assert parsed.format == "typing-log"
    assert parsed.examples == [
        Correction("see you at the", typed, "gym", None, 1, "en", EVE) for typed in ("gyn", "")
    ]


# Telegram

SAID = {"type": "message", "from": "Anna", "date": "2025-12-24T19:30:00", "date_unixtime": str(int(EVE))}
TELEGRAM = {
    "name": "Ben",
    "messages": [
        {"type": "service", "actor": "Anna", "action": "phone_call", "text": ""},
        SAID | {"text": ["so ", {"type": "bold", "text": "very"}, " late"]},
        SAID | {"text": "", "photo": "photos/1.jpg"},
        SAID | {"text": "the news", "forwarded_from": None},
        SAID | {"text": "hello", "from": None, "from_id": "user2"},
    ],
}


@pytest.mark.parametrize("export", [TELEGRAM, {"about": "", "chats": {"list": [{"messages": []}, TELEGRAM]}}])
def test_telegram_gives_what_the_sender_wrote(export):
    parsed = parse(export, sender="anna")
    assert parsed.examples == [Example("so very late", time=EVE)]
    assert (parsed.format, parsed.senders) == ("telegram", {"Anna": 1, "user2": 1})


# WhatsApp

ANDROID = """\
@ - Messages and calls are end-to-end encrypted. Tap to learn more.
@ - Ben changed the subject from "Trip" to "Trip: Rome"
@ - Anna: plan: two things

1. pack - now
@ - Anna: <Media omitted>
@ - Anna: IMG-20251224-WA0001.jpg (file attached)
the view
@ - Anna: You deleted this message
@ - Anna: null
@ - Anna:
@ - Anna: POLL:
Where?
@ - Anna: location: https://maps.google.com/?q=1,2
@ - +44 20 7946 0958: hello
@ - Anna: <3 see example.org (really) <This message was edited>
"""
IOS = f"""\
[@] Trip: {MARK}Messages and calls are end-to-end encrypted.
[@] Anna: {MARK}Anna added Ben
[@] Anna: plan: two things

1. pack - now
{MARK}[@] Anna: {MARK}Bild weggelassen
{MARK}[@] Anna: the view {MARK}<attached: 00000012-PHOTO.jpg>
{MARK}[@] Anna: tickets.pdf • {MARK}2 pages {MARK}document omitted
[@] Anna: {MARK}This message was deleted.
[@] \u202a+44\xa020\xa07946\xa00958\u202c: hello
[@] Anna: <3 see example.org (really) {MARK}<Diese Nachricht wurde bearbeitet.>
"""
ANNAS = ["plan: two things\n1. pack - now", "the view", "<3 see example.org (really)"]


@pytest.mark.parametrize("chat", [ANDROID, IOS], ids=["android", "ios"])
@pytest.mark.parametrize(
    "stamp",
    [
        "24/12/2025, 18:30",
        "12/24/25, 6:30:00\N{NARROW NO-BREAK SPACE}PM",
        "24.12.25, 6:30 nachm.",
        "24.12.2025 klo 18.30.00",
        "24/12/25 6:30\xa0p.\xa0m.",
        "2025-12-24 18 h 30",
        "2025/12/24 下午6:30",
        "2025. 12. 24. 오후 6:30",
        "18:30, 24/12/2025",
    ],
)
def test_whatsapp_gives_what_the_sender_wrote(chat, stamp):
    parsed = parse(chat.replace("@", stamp), sender="Anna")
    assert parsed.examples == [Example(text, time=EVE) for text in ANNAS]
    assert (parsed.format, parsed.senders) == ("whatsapp", {"Anna": 3, "+44 20 7946 0958": 1})


@pytest.mark.parametrize("name", ["_chat.txt", "WhatsApp Chat with Ben.txt"])
def test_whatsapps_archive_is_read(name):
    archive = zipped(
        {"notes.txt": "attached", name: IOS.replace("@", "24/12/25, 18:30:00"), "1.jpg": b"\xff"}
    )
    assert texts(archive, sender="Anna") == ANNAS
