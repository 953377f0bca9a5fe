"""Each app's export, and folders and zip files of them. All are made up, in the apps' layouts."""

import io
import json
import struct
import subprocess
import sys
import zipfile
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

import pytest

from commands import QUICK, invoke
from exported import GERMAN, chat, parse, sms_backup, texts, zipped
from factory import MESSAGES
from keytune import Example, InputError, SenderError, read_examples, read_files
from keytune.sources import MAX_FILE_BYTES, limits
from keytune.sources.apps.sms import read_backup
from paths import EXPORTS

EXPECTED = json.loads((EXPORTS / "expected.json").read_text("utf-8"))
REFUSED = {
    "chat-log-1.log": "a log or a chat",
    "futo-settings-1.backup": "keyboard's backup",
    "gboard-1.zip": "dictionary",
    "imessage-1.txt": "a log or a chat",
    "mbox-1.mbox": "mail",
    "twitter-js-1.js": "code",
    "unknown-columns.csv": "no column of messages",
}


@pytest.mark.parametrize("is_named", [True, False], ids=["named", "nameless"])
@pytest.mark.parametrize("name", EXPECTED)
def test_a_sample_gives_its_owners_words_or_a_refusal_where_that_will_do(name, is_named):
    expected = EXPECTED[name]
    options = {"sender": expected["sender"], "name": name if is_named else None}
    if name in REFUSED:
        assert expected["refusal_ok"]
        with pytest.raises(InputError, match=REFUSED[name]):
            parse((EXPORTS / name).read_bytes(), **options)
        return
    examples = parse((EXPORTS / name).read_bytes(), **options).examples
    assert [example.text for example in examples] == expected["texts"]
    if "times" in expected:
        times = [datetime.fromtimestamp(example.time, UTC) for example in examples]
        assert [f"{time:%Y-%m-%dT%H:%M}" for time in times] == expected["times"]


# SMS Backup & Restore


@pytest.mark.parametrize("size", [1, 7, 50, 1000])
def test_a_backup_reads_the_same_wherever_its_pieces_end(size):
    data = b"".join(sms_backup(400))
    entries = read_backup(data[start : start + size] for start in range(0, len(data), size)).entries
    assert [(entry.example.text, entry.sent) for entry in entries] == [
        ("on my way 😀", True),
        ("the view", True),
        ("lovely", False),
    ]


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ('type="2" body="a&#10;b &amp;#39; &lt;3&#0; &#xD83D;&#xDE00;&#55357;"', ["a\nb &#39; <3 😀"]),
        ("type='2' body='she said \"no\"'", ['she said "no"']),
        ('type="3" body="a draft"', []),
        ('type="2" body="Laughed at “his joke”"', []),
        ('type="2" body="\u200b👍\u200b to “his joke”"', []),
        ('type="2" body="Loved it"', ["Loved it"]),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_text_message_is_what_was_typed_and_sent(attributes, expected, encoding):
    assert texts(f"<smses>\n<sms {attributes} />\n</smses>".encode(encoding)) == expected


# Chats as JSON


def test_instagram_is_mended_and_loses_its_notices():
    def said(text, **more):
        garbled = [part.encode().decode("latin-1") for part in ("Zoë Vale", text)]
        return {"sender_name": garbled[0], "timestamp_ms": 1766601000000, "content": garbled[1]} | more

    messages = [
        said("så… 😅 (edited)", reactions=[{"reaction": "x", "actor": "Ben"}]),
        said("Liked a message"),
        said("Reacted 😂 to your message "),
        said("You sent an attachment.", share={"link": "https://example.org", "share_text": "his"}),
        said("Zoë hat einen Anhang gesendet.", share={"link": "https://example.org"}),
        said("Zoë named the group Soup."),
        said("Anruf beendet", call_duration=0),
        said("You sent me the wrong one."),
    ]
    parsed = parse({"messages": messages}, sender="Zoë Vale")
    assert [example.text for example in parsed.examples] == ["så… 😅", "You sent me the wrong one."]
    assert (parsed.format, parsed.files[0].untyped) == ("messenger", 6)


def test_messengers_encrypted_chats_are_read():
    said = {"senderName": "Zoë", "isUnsent": False, "timestamp": 1766601000000, "type": "text"}
    messages = [said | {"text": "café"}, said | {"text": "User unsent a message", "isUnsent": True}]
    assert parse({"messages": messages}).examples == [Example("café", time=1766601000)]


DISCORD = "> his words\n<@!123> that is **so _very_** ||good|| <:soup:456> :tada:\n```py\nx = 1\n```2*3 a_b_c"
DISCORD_TYPED = ["that is so very good\n2*3 a_b_c"]


def test_discord_loses_quotes_markup_bots_and_notices():
    said = {"type": "Reply", "content": DISCORD, "author": {"name": "nora", "isBot": False}}
    bot = said | {"author": {"name": "dice", "isBot": True}}
    assert texts({"messages": [said, bot, said | {"type": "ChannelPinnedMessage"}]}) == DISCORD_TYPED
    rows = [f'1,nora,2025-03-04T10:00:00+00:00,"{text}",,' for text in (DISCORD, "Pinned a message.")]
    assert texts("\n".join(["AuthorID,Author,Date,Content,Attachments,Reactions", *rows])) == DISCORD_TYPED


def test_discord_loses_a_mention_that_its_exporter_has_spelled_out():
    said = {"type": "Default", "content": "hey @Tomas Reed come @ eight", "isPinned": False}
    assert texts([said | {"mentions": [{"name": "tomas", "nickname": "Tomas Reed"}]}]) == ["hey come @ eight"]


def test_discords_own_package_is_all_the_owners():
    record = {"ID": 1, "Timestamp": "2025-03-04 10:00:00", "Contents": DISCORD, "Attachments": ""}
    archive = zipped({"README.txt": "Welcome", "messages/c1/messages.json": json.dumps([record])})
    assert texts(archive) == DISCORD_TYPED


@pytest.mark.parametrize("sender", ["Nora Vale", "U01"])
def test_slack_knows_a_person_by_name_or_id_across_files(sender):
    said = {"type": "message", "user": "U01", "ts": "1741082400.000100"}
    text = "&gt; his words\n<@U02> *bread* &amp; <https://example.org|this> &lt;3 :+1::skin-tone-2:"
    files = {
        "users.json": [{"id": "U01", "name": "nora"}],
        "soup/1.json": [said | {"text": text, "user_profile": {"real_name": "Nora Vale"}}],
        "soup/2.json": [said | {"text": "later"}, said | {"text": "built", "bot_id": "B1"}],
    }
    parsed = parse(zipped({name: json.dumps(value) for name, value in files.items()}), sender=sender)
    assert [example.text for example in parsed.examples] == ["bread & this <3", "later"]
    assert parsed.senders == {"Nora Vale": 2}


def test_slack_takes_a_name_from_its_list_of_people_where_a_message_has_none():
    users = [{"id": "U01", "team_id": "T1", "name": "nora", "profile": {"real_name": "Nora Vale"}}]
    said = {"type": "message", "ts": "1741082400.000100"}
    messages = [said | {"user": "U01", "text": "mine"}, said | {"user": "U02", "text": "his"}]
    archive = zipped({"users.json": json.dumps(users), "soup/1.json": json.dumps(messages)})
    assert texts(archive, sender="Nora Vale") == texts(archive, sender="U01") == ["mine"]
    assert parse(archive, sender="U01").senders == {"Nora Vale": 1, "U02": 1}


def test_google_chat_leaves_out_the_quoted_message():
    creator = {"name": "Nora", "email": "nora@example.org", "user_type": "Human"}
    said = {"creator": creator, "created_date": "Dienstag, 4. März 2025 um 10:00:00 UTC"}
    messages = [
        said | {"text": "*yes*", "quoted_message_metadata": {"creator": {"name": "Ben"}, "text": "soup?"}},
        said | {"text": "Updated room membership."},
    ]
    assert parse({"messages": messages}, sender="nora@example.org").examples == [
        Example("yes", time=1741082400)
    ]


def test_signal_is_read_in_its_three_layouts():
    bodies = ["the view![a.jpg](./media/a (1).jpg)  ", "Outgoing voice call (unanswered)", "\n(( 🐱 ))"]
    markdown = "".join(f"[2025-03-04 10:00:00] Me: {body}\n" for body in bodies)
    said = {"date": "2025-03-04T10:00:00", "sender": "Me", "quote": "\n\n> his\n\n", "sticker": None}
    item = {"dateSent": "1741082400000", "standardMessage": {"text": {"body": "the view"}}}
    frames = [{"account": {}}, {"chatItem": item | {"outgoing": {}}}, {"chatItem": item | {"incoming": {}}}]
    for content in (markdown, [said | {"body": "the view"}], "\n".join(map(json.dumps, frames))):
        parsed = parse(content)
        assert (parsed.format, parsed.examples) == ("signal", [Example("the view", time=1741082400)])


@pytest.mark.parametrize(
    "head", ["{}, [14.03.2025 09:00]", "{}, [3/14/25 9:00 AM]", "> {}, [14 Mar 2025 at 09:00:00]:"]
)
def test_text_copied_out_of_telegram(head):
    bodies = ["[In reply to Ben]\nyes\nat eight", "[Forwarded from Ben]\nhis", "[ Photo ]", "[laughs] no"]
    copied = "".join(f"{head.format('Vale, Nora')}\n{body}\n\n" for body in bodies)
    assert parse(copied).examples == [
        Example(text, time=1741942800) for text in ("yes\nat eight", "[laughs] no")
    ]


@pytest.mark.parametrize(
    "stamp", ["[10:00, 04/03/2025]", "[10:00 AM, 3/4/2025]", "[4.3., 10:00]", "[3/4, 10:00 am]"]
)
def test_text_copied_out_of_whatsapp(stamp):
    copied = f"{stamp} Nora: one\n{stamp} Ben :): his\n{stamp} Nora:two: three"
    assert texts(copied, sender="Nora") == ["one", "two: three"]
    assert parse(copied, sender="Nora").senders == {"Nora": 2, "Ben :)": 1}


# Folders and zip files

BUNDLE = {
    "a/ben.txt": chat("Nora: one", "Ben: his").encode(),
    "b/choir.zip": zipped({"_chat.txt": chat("N. Vale: two", "Ida: hers"), "song.txt": "attached"}),
    "c/others.txt": chat("Ben: his", "Ida: hers").encode(),
    "d/sms.xml": b"".join(sms_backup(400)),
    "e/notes.txt": b"three",
    "f/msgstore.db.crypt14": b"\xff",
    "f/photo.jpg": b"\xff",
    "f/broken.json": b"[{",
    ".hidden/notes.txt": b"hidden",
}


@pytest.fixture(params=["folder", "zip"])
def bundle(request, tmp_path):
    path = tmp_path / "chats"
    if request.param == "zip":
        path.write_bytes(zipped(BUNDLE))
        return path
    for name, content in BUNDLE.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content)
    return path


def test_a_bundle_gives_all_of_one_persons_messages_and_the_cause_for_each_file_left_out(bundle):
    parsed = read_files([bundle], sender=["nora", "N. Vale", "Nobody"])
    assert {example.text for example in parsed.examples} == {
        "one",
        "two",
        "on my way 😀",
        "the view",
    }
    assert (parsed.format, parsed.missing) == ("mixed", ["Nobody"])
    problems = {Path(file.name).name: file.problem for file in parsed.files if file.problem}
    causes = {
        "others.txt": "chosen sender",
        "song.txt": "attachment",
        "notes.txt": "attachment",
        "msgstore.db.crypt14": "Export chat",
        "broken.json": "JSON is broken",
    }
    assert problems.keys() == causes.keys()
    assert all(cause in problems[name] for name, cause in causes.items())
    with pytest.raises(SenderError) as caught:
        read_files([bundle])
    assert caught.value.senders == {"Ben": 2, "Ida": 2, "Nora": 1, "N. Vale": 1}


def test_a_zip_may_come_through_a_pipe(monkeypatch):
    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(Pipe(BUNDLE["b/choir.zip"])))
    assert [example.text for example in read_examples("-", sender="Ida")] == ["hers"]


@pytest.fixture(params=["path", "folder", "nested", "redirected", "bytes"])
def read_zip(request, tmp_path, monkeypatch):
    """Each way in which a zip file arrives."""

    def read(data):
        path = tmp_path / "chats.zip"
        path.write_bytes(zipped({"inner.zip": data}) if request.param == "nested" else data)
        if request.param == "bytes":
            return parse(data).examples
        with path.open() as file:
            monkeypatch.setattr("sys.stdin", file)
            return read_examples({"folder": tmp_path, "redirected": "-"}.get(request.param, path))

    return read


def zip_of_many(files, *, zip64):
    """Its directory lists one file many times. Without zip64, the stated number of files wraps."""
    one = zipped({"a.jpg": ""})
    start = one.index(b"PK\1\2")
    directory = one[start : one.index(b"PK\5\6")] * files
    end = b""
    if zip64:
        end += struct.pack("<4sQ2H2L4Q", b"PK\6\6", 44, 45, 45, 0, 0, files, files, len(directory), start)
        end += struct.pack("<4sLQL", b"PK\6\7", 0, start + len(directory), 1)
    stated = 0xFFFF if zip64 else files & 0xFFFF
    end += struct.pack("<4s4H2LH", b"PK\5\6", 0, 0, stated, stated, len(directory), start, 0)
    return one[:start] + directory + end


@pytest.mark.parametrize("zip64", [True, False])
def test_a_zip_of_too_many_files_is_refused_before_its_directory_is_parsed(read_zip, zip64):
    assert len(zipfile.ZipFile(io.BytesIO(zip_of_many(3, zip64=zip64))).namelist()) == 3
    data = zip_of_many(250_000, zip64=zip64)
    parsed = []

    class Entry(zipfile.ZipInfo):
        def __init__(self, filename, *arguments, **options):
            super().__init__(filename, *arguments, **options)
            parsed.append(filename)

    with mock.patch("zipfile.ZipInfo", Entry), pytest.raises(InputError, match="200,000 files"):
        read_zip(data)
    assert parsed.count("a.jpg") == 0


def test_only_a_zips_directory_counts_toward_its_files(read_zip, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILES", 3)
    data = zipped({"a.txt": "hello", "b.jpg": b"PK\1\2" * 9}, zipfile.ZIP_STORED)
    assert [example.text for example in read_zip(data)] == ["hello"]


def test_the_zips_in_a_zip_share_its_limit_of_files(monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILES", 4)
    inner = zipped({"a.txt": "hello", "b.jpg": ""})
    first, second = sorted(parse(zipped({"1.zip": inner, "2.zip": inner})).files, key=lambda file: file.name)
    assert (first.used, second.used, "4 files in all" in second.problem) == (1, 0, True)


def test_a_damaged_member_leaves_out_only_itself():
    archive = zipped({"a.txt": "first words", "b.txt": "second"}, 0).replace(b"first", b"worst")
    assert [(file.used, "damaged" in (file.problem or "")) for file in parse(archive).files] == [
        (0, True),
        (1, False),
    ]


# The commands


@pytest.fixture
def chats(tmp_path):
    lines = [*MESSAGES[:40], *GERMAN, "write to ada@example.org", "<Media omitted>"]
    (tmp_path / "mine.txt").write_text(chat(*(f"Nora: {line}" for line in lines), "Ben: his"), "utf-8")
    (tmp_path / "theirs.txt").write_text(chat("Ben: his", "Ida: hers"))
    return tmp_path / "mine.txt", tmp_path / "theirs.txt"


def test_read_shows_what_would_be_used_and_left_out(chats):
    answer = json.loads(invoke("read", *chats, "--sender", "Nora", "--json").stdout)
    assert (answer["used"], answer["languages"]) == (MESSAGES[:40], {"en": 40, "de": 20})
    assert answer["left_out"] == [
        *({"text": text, "reason": "language"} for text in GERMAN),
        {"text": "write to ada@example.org", "reason": "email"},
    ]
    assert [(file["used"], file["others"], file["untyped"]) for file in answer["files"]] == [
        (61, 1, 1),
        (0, 2, 0),
    ]
    shown = invoke("read", *chats, "--sender", "Nora", "--keep-languages").stdout
    assert ("60 messages would be trained on" in shown, "ada@" in shown) == (True, False)
    assert "[email] write to ada@" in invoke("read", *chats, "--sender", "Nora", "--all").stdout
    assert invoke("read", *chats).returncode == 2


def test_tune_names_each_files_format_sender_and_count_and_the_languages(chats, out):
    result = invoke("tune", *chats, "--sender", "Nora", "--sender", "Nroa", "-o", out, *QUICK)
    assert result.returncode == 0
    assert f"{chats[0]}: whatsapp, 61 messages by Nora." in result.stdout
    assert all(part in result.stdout for part in ("on 40 examples", "20 in German. They are left out."))
    assert all(part in result.stderr for part in (f"left out {chats[1]}", "no file has a sender 'Nroa'"))


# Memory

PEAK = """
import re, sys, keytune
def peak():
    return int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) << 10
before = peak()
try:
    outcome = len(keytune.read_examples(sys.argv[1]))
except keytune.InputError as error:
    outcome = error
print(peak() - before, outcome)
"""


def peak_and_outcome(path):
    peak, outcome = subprocess.check_output([sys.executable, "-c", PEAK, path], text=True).split(maxsplit=1)
    return int(peak), outcome.strip()


@pytest.mark.slow
def test_a_backup_far_over_the_limit_takes_little_memory(tmp_path):
    with (tmp_path / "sms.xml").open("wb") as file:
        file.writelines(sms_backup(3 * MAX_FILE_BYTES))
    peak, outcome = peak_and_outcome(tmp_path / "sms.xml")
    assert (outcome, peak < MAX_FILE_BYTES / 4) == ("2", True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("start", "repeated", "cause"),
    [
        ("[", "[[]],", "too many values"),
        ('[{"text":"a","x":[', "{},", "too many values"),
        ("", "ab\n", "over 2,000,000 messages"),
        ("id,text\n", '"\n",', "stray quote"),
        ("24.12.25, 18:30 - Anna: ", "ab\n", "over 100,000 lines"),
        ('<smses><sms type="2">', "<a>", "without its pictures"),
    ],
)
def test_a_small_zip_that_unpacks_to_the_limit_takes_a_small_multiple_of_it(tmp_path, start, repeated, cause):
    content = start + repeated * (MAX_FILE_BYTES // len(repeated) - 20)
    (tmp_path / "small.zip").write_bytes(zipped({"chat.txt": content}))
    peak, outcome = peak_and_outcome(tmp_path / "small.zip")
    assert cause in outcome
    assert peak < 5 * MAX_FILE_BYTES
