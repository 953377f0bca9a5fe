"""From people's own files to examples."""

import io
import json
import subprocess
import zipfile
from datetime import UTC, datetime, timedelta
from unittest import mock

import dateparser
import numpy as np
import pytest

from exported import parse, texts, zipped
from keytune import Correction, Example, InputError, SenderError, read_examples
from keytune.sources import limits, times
from keytune.sources.corpora.streaming import lines_in
from live_server import KEYTUNE, PATIENCE

TEXT = ["Grüße aus Köln, schön war es", "wir müssen früh los, die Straße ist voll", "bis später, naïve £5"]
EVE = datetime(2025, 12, 24, 18, 30, tzinfo=UTC).timestamp()
MARK = "\N{LEFT-TO-RIGHT MARK}"


# Any format

SAME_MESSAGES = {
    "text": ["", *TEXT],
    "csv": ["id;text", *(f"1;{text}" for text in TEXT)],
    "jsonl": [json.dumps({"text": text}, ensure_ascii=False) for text in TEXT],
    "whatsapp": [f"24.12.25, 18:30 - Jörg: {text}" for text in TEXT],
}


@pytest.mark.parametrize("kind", SAME_MESSAGES)
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252", "mac_roman"]
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", " \n\n"])
def test_encodings_and_line_ends_give_the_same_examples(kind, encoding, line_end):
    parsed = parse(line_end.join(SAME_MESSAGES[kind]).encode(encoding))
    assert (parsed.format, [example.text for example in parsed.examples]) == (kind, TEXT)


@pytest.mark.parametrize(
    "text", ["it\N{RIGHT SINGLE QUOTATION MARK}s £5", "hi 👨\u200d👩\u200d👧 family", "😂😂 !!!???"]
)
def test_short_utf8_is_never_taken_for_another_encoding(text):
    assert texts(text) == [text]


@pytest.mark.parametrize(
    ("encoding", "lines"),
    [
        ("cp1251", ["привет, как дела", "буду дома в шесть вечера"]),
        ("cp1250", ["přijdu v šest, ještě něco koupím", "děkuju, těším se na zítřek"]),
        ("cp932", ["今日は少し遅くなります", "駅で待っています"]),
    ],
)
def test_an_old_code_page_is_read(encoding, lines):
    assert texts("\n".join(lines).encode(encoding)) == lines


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(encoding):
    assert texts("\n".join(["see you at eight"] * 10_000 + TEXT).encode(encoding))[-3:] == TEXT


def test_ascii_counts_as_utf8_which_a_streamed_file_may_turn_out_to_be(tmp_path):
    assert parse("see you at eight").files[0].encoding == "utf-8"
    (tmp_path / "long.txt").write_text("see you at eight\n" * 70_000 + "bis später", "utf-8")
    assert list(lines_in(tmp_path / "long.txt"))[-1] == "bis später"


def test_untidy_utf8_is_never_taken_for_another_encoding():
    chat = ANDROID.replace("@", "24/12/2025, 18:30").replace("view", "café").replace("Tap", "笛彼伴痴")
    assert "the café" in texts(chat, sender="Anna")
    assert texts("ok¯\\_(ツ)_/¯\nso£é") == ["ok¯\\_(ツ)_/¯", "so£é"]


def test_a_fence_around_pasted_text_and_excels_first_line_are_no_messages():
    assert texts('```csv\nsep=,\nhi\n"well, yes"\n```\n', name="a.csv") == ["hi", "well, yes"]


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
        ("hello there\n" * 20 + "\0", "NUL bytes"),
        (
            b"\x83\x01\x08\x01\x1a\x12" + bytes(range(18)) + b"\n\t2.25.4.77\xff",
            "WhatsApp backup.*Export chat",
        ),
        (b"SQLite format 3\0tulip", "database"),
        (b"%PDF-1.7\n\xe2\xe3", "PDF. Save its messages as plain text"),
        (r"{\rtf1\ansi tulip}", "RTF"),
        ("<!DOCTYPE html>\n<p>tulip", "HTML.*choose JSON"),
        ('<?xml version="1.0"?><sms body="tulip"/>', "XML"),
        ('<smses>\n<sms body="tulip"/>\n</smses>\n', "XML"),
        (zipped({"word/document.xml": "tulip"}), "office document"),
        (zipped({"_chat.txt": "tulip"}, zipfile.ZIP_BZIP2), "Unpack the zip file"),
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
        ("address,body\n+15550100,tulip", "not who wrote each message"),
        ("name,phone,type,body\nBen,5550100,X,tulip", "not who wrote each message"),
        ("address,display name,body\n+15550100,Ben,tulip", "not who wrote each message"),
        ("handle,text\nben,tulip\nnora,hi", "not who wrote each message"),
        ('<smses><sms type="2" body="tulip"/>', "ends in the middle"),
        ('<!DOCTYPE x [<!ENTITY a "tulip">]><smses><sms type="2" body="&a;"/></smses>', "XML"),
        ('<smses><sms type="2" body="&tulip;"/></smses>', "broken at message 1"),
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
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1000)
    monkeypatch.setattr(limits, "MAX_EXAMPLES", 3)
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
        ["see you at 10:30", "11:00 is fine too", "or 24.12.2025", "ok 11:15 then"],
        ["ps: bring soup", "note: not the red one", "fine ;)", "for you:", "import duty is so high"],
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


NOT_PROSE = {
    "a log": [
        "Mar  4 10:00:00 box sshd[12]: tulip\nMar  4 10:00:09 box cron[7]: done",
        "[2025-03-04 10:00:00] INFO: tulip\n[2025-03-04 10:00:01] ERROR: failed",
        '127.0.0.1 - - [04/Mar/2025:10:00:00 +0000] "GET /tulip"\n' * 2,
        "4 Mar 10:00 - Nora: tulip\n4 Mar 10:01 - Tomas: hi",
        "I0304 10:00:00.123 main.go:12] tulip\nI0304 10:00:01.456 main.go:14] done",
        "(10:00:01) nora: tulip\n(10:00:09) tomas: hi",
        "10:00 <nora> tulip\n10:01 <tomas> hi",
        "[3/4/2025 10:00 AM] nora\ntulip\n\n[3/4/2025 10:01 AM] tomas\nhi",
        "nora — Today at 10:00\ntulip\ntomas — Today at 10:01\nhi",
        "Nora Vale\n  10:00 AM\ntulip\nTomas Reed\n  10:01 AM\nhi",
        "1\n00:00:01,000 --> 00:00:03,000\ntulip\n\n2\n00:00:04,000 --> 00:00:05,000\nhi",
    ],
    "same few names": [
        "Nora: tulip\nTomas: hi\nNora: bye",
        "Nora: tulip\nTomas: hi",
        "Nora:\ntulip\n\nTomas:\nhi\n\nNora:\nbye",
        "<nora> tulip\n<tomas> hi\n<nora> bye",
        "Me\ttulip\nTomas\thi\nMe\tbye",
        "Оля: tulip\nИван: hi\nОля: bye",
    ],
    "mail": [
        "From: Nora\nSent: Tuesday\nTo: Tomas\nSubject: tulip\n\nhello",
        "From: nora@example.org\nSubject: tulip\n\nhello",
        "yes\n\nOn Tuesday, Tomas wrote:\n> a tulip\n> or a rose?",
        "BEGIN:VCARD\nVERSION:3.0\nFN:tulip\nEND:VCARD",
    ],
    "code": [
        "import os\n\ndef tulip(path):\n    return os.stat(path)",
        "function tulip(a) {\n  console.log(a);\n}",
        "[tulip]\nport = 80\nhost = here",
        "SELECT * FROM tulip;\nDELETE FROM rose WHERE id = 1;",
    ],
}


@pytest.mark.parametrize("name", ["upload", "upload.csv"])
@pytest.mark.parametrize(("cause", "content"), [(key, text) for key in NOT_PROSE for text in NOT_PROSE[key]])
def test_text_that_is_not_understood_is_refused_unless_it_has_a_header(cause, content, name):
    with pytest.raises(InputError, match=f"{cause}|a table" if name.endswith(".csv") else cause) as caught:
        parse(content, name=name, sender="nora")
    assert "tulip" not in str(caught.value)
    assert len(texts(f"text\n{content}")) == len([*filter(None, content.split("\n"))])


def test_a_script_is_known_by_its_name_where_its_lines_could_be_prose():
    with pytest.raises(InputError, match="code"):
        parse("set -e\ncd build\nmake all", name="build.sh")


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


def test_a_single_column_needs_neither_a_header_nor_a_name():
    assert texts('hi\n"bread, milk"\n"a ""maybe"""\n') == ["hi", "bread, milk", 'a "maybe"']


@pytest.mark.parametrize(
    ("header", "sent", "received"),
    [
        ("Type", "2", "1"),
        ("msg_box", "2.0", "1.0"),
        ("Type", "Sent", "Received"),
        ("Direction", "OUT", "IN"),
        ("is_from_me", "1", "0"),
        ("Incoming", "false", "true"),
        ("Art", "Gesendet", "Empfangen"),
        ("Kind", "Sent SMS", "MMS received"),
        ("Type", "To", "From"),
    ],
)
@pytest.mark.parametrize("sender", [None, "Ben"])
def test_where_a_column_says_what_was_sent_the_name_is_the_other_partys(header, sent, received, sender):
    rows = [(sent, "mine"), (received, "his"), (sent, "Loved “his”"), ("draft", "half"), (sent, "mine too")]
    records = [{"Name": "Ben", header: way, "Message": text} for way, text in rows]
    table = "\n".join([f"Name;{header};Message", *(f"Ben;{way};{text}" for way, text in rows)])
    assert texts(table, sender=sender) == texts(records, sender=sender) == ["mine", "mine too"]


def test_a_status_or_a_kind_is_no_direction():
    with pytest.raises(SenderError):
        parse("from,status,type,text\nAnna,Sent,text,hi\nBen,Sent,text,hello")


@pytest.mark.parametrize("header", ["sender_id", "userId", "Display Name", "From Number"])
def test_a_sender_may_be_an_id_or_a_number(header):
    assert texts(f"{header},text\n555,his\n556,mine", sender="556") == ["mine"]


def test_the_owner_may_have_no_name_or_an_unknown_column():
    table = "sender,text\n,mine\nBen,his\nBen,his too"
    with pytest.raises(SenderError):
        parse(table)
    assert texts(table, sender="(no name)") == texts("kuka,text\nMe,mine\nBen,his", sender="me") == ["mine"]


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
        "Wed Dec 24 18:30:00 +0000 2025",
        "Wed Dec 24 13:30:00 -0500 2025",
        "December 24th, 2025 at 6:30pm",
        "24. Dezember 2025 18:30",
        "24-Dec-25 18:30",
        "2025年12月24日 午後6:30",
        "2025年12月24日 18時30分",
        "2025年12月24日 18时30分00秒",
        "18:30 24 tháng 12, 2025",
        "12 24 2025 18:30",
        "24 Dec 25 13:30 -0500",
        "24 Dec 25 13:30 GMT-5",
        "1766601000",
        "1766601000000",
        "46015.7708333",
    ],
)
def test_spellings_of_a_time_agree(stamp):
    assert parse([{"text": "hi", "time": stamp}]).examples == [Example("hi", time=EVE)]


@pytest.mark.parametrize(
    ("spelling", "calls"),
    [
        ("%A, %B %d, %Y at %I:%M %p", 7 * 4),
        ("%a, %d %b %Y %H:%M:%S +0000", 7 * 2),
        ("%B %dth, %Y at %I:%M%p", 4),
        ("%d-%b-%y %H:%M", 2),
        ("%b %d, %Y %I%p", 4),
        ("%d %B %Y %Hh", 2),
        ("%Y年%m月%d日 %H時%M分%S秒", 2),
        ("%Y년 %m월 %d일 %H:%M", 2),
        ("%H:%M %d tháng %m, %Y", 2),
    ],
)
def test_dateparser_reads_a_months_words_once_for_all_its_days_and_years(monkeypatch, spelling, calls):
    monkeypatch.setattr(dateparser, "parse", parser := mock.Mock(wraps=dateparser.parse))
    times._parsed.cache_clear()
    starts = [datetime(year, 2, 1, tzinfo=UTC) for year in (1999, 2000, 2012, 2024)]
    moments = [start + timedelta(hours=hours) for start in starts for hours in range(0, 29 * 24, 5)]
    moments = [moment for moment in moments if moment.month == 2]
    examples = parse([{"text": "hi", "time": f"{moment:{spelling}}"} for moment in moments]).examples
    assert [example.time for example in examples] == [moment.timestamp() for moment in moments]
    assert parser.call_count <= calls


@pytest.mark.parametrize("odd", ["29 Feb 2025", "31 April 25", "0 May 2025", "24 Dec 2568", "May 2025"])
def test_a_day_that_its_month_lacks_is_unknown(odd):
    assert parse([{"text": "hi", "time": odd}]).examples == [Example("hi")]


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


@pytest.mark.parametrize(
    "odd", ["tulip", "24 Dec 18:30", "1-Mar", "yesterday", "31/02/2025", "24/12/2568", "7"]
)
def test_a_time_that_cannot_be_read_is_unknown_and_spoils_no_other(odd):
    parsed = parse(f"time,text\n24/12/2025 18:30,one\n{odd},two")
    assert parsed.examples == [Example("one", time=EVE), Example("two")]


@pytest.mark.parametrize(
    ("clock", "hour"), [("12:05 AM", 0), ("12:05 PM", 12), ("0:05", 0), ("11:05 PM", 23)]
)
def test_noon_and_midnight(clock, hour):
    time = parse(f"time,text\n12/24/2025 {clock},hi").examples[0].time
    assert time == datetime(2025, 12, 24, hour, 5, tzinfo=UTC).timestamp()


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
        "25. 12. 24. 오후 6:30",
        "24 Dec 2025, 18:30",
        "2025-12-24, 18 h 30 min 00 s",
        "٢٤\u200f/١٢\u200f/٢٠٢٥، ٦:٣٠ م",
    ],
)
def test_whatsapp_gives_what_the_sender_wrote(chat, stamp):
    parsed = parse(chat.replace("@", stamp), sender="Anna")
    assert parsed.examples == [Example(text, time=EVE) for text in ANNAS]
    assert (parsed.format, parsed.senders) == ("whatsapp", {"Anna": 3, "+44 20 7946 0958": 1})


@pytest.mark.parametrize("chat", [ANDROID, IOS], ids=["android", "ios"])
@pytest.mark.parametrize(
    "stamp", ["29/2/2567 BE 21:40", "۱۴۰۳/۱۲/۳۰، ۱۰:۰۰", "令和7/03/04 10:00", "民國114/3/4 上午10:00"]
)
def test_another_calendar_gives_the_messages_without_their_times(chat, stamp):
    assert parse(chat.replace("@", stamp), sender="Anna").examples == list(map(Example, ANNAS))


@pytest.mark.parametrize(
    "notice",
    [
        "Ta wiadomość została usunięta",
        "Bu mesajı sildiniz",
        "这条消息已被删除。",
        "Appel vidéo manqué",
        "<Без медиафайлов>",
        "Rechnung 7.pdf (bestand bijgevoegd)",
        "ubicación: https://maps.google.com/?q=1,2",
    ],
)
def test_whatsapps_notices_are_known_in_many_languages(notice):
    lines = [notice, "ok <Wiadomość została edytowana>", "fine <sigh>"]
    assert texts("\n".join(f"24.12.25, 18:30 - Anna: {line}" for line in lines)) == ["ok", "fine <sigh>"]


@pytest.mark.parametrize("name", ["_chat.txt", "WhatsApp Chat with Ben.txt"])
def test_whatsapps_archive_is_read(name):
    archive = zipped(
        {"notes.txt": "attached", name: IOS.replace("@", "24/12/25, 18:30:00"), "1.jpg": b"\xff"}
    )
    assert texts(archive, sender="Anna") == ANNAS
