"""Whose messages are taken: columns of senders, people of one name, and what stands beside chats."""

import json

import pytest

from commands import invoke
from exported import chat, parse, sms_backup, texts, timed_chat, zipped
from keytune import InputError, SenderError, read_examples, read_files
from paths import CASES

SMS = b"".join(sms_backup(0))
SENT = ["on my way 😀", "the view"]


def layouts(header, rows):
    """The same records as a table, as JSON and as JSON Lines."""
    records = [dict(zip(header, row, strict=True)) for row in rows]
    table = "\n".join(";".join(map(str, row)) for row in (header, *rows))
    return table, json.dumps(records), "\n".join(map(json.dumps, records))


def texts_of(examples):
    return [example.text for example in examples]


# Columns


@pytest.mark.parametrize(
    ("column", "own", "other"),
    [
        ("Typed by", "Nora", "Tomas"),
        ("Portable", "06.12.34.56.78", "070-12 34 567"),
        ("Mail", f"Nora <{'n' * 60}@example.org>", "Tomas"),
        ("Friend", "Nora Vale", "Tomas Reed"),
        ("Sent/Received", "S", "R"),
        ("Suunta", "Lähetetty", "Vastaanotettu"),
        ("Way", "→", "←"),
        ("mine", 1, 0),
        ("Nr", "+15550100123", "+15550100124"),
        ("Tel", "0171-5550100", "030-5550124"),
        ("发言人", "小林", "小王"),
    ],
)
@pytest.mark.parametrize("turns", [3, 40])
def test_a_column_of_a_few_recurring_values_is_asked_about_whatever_its_name(column, own, other, turns):
    rows = [(f"2025-03-0{n // 9 + 1}", n, other if n % 2 else own, f"line {n}") for n in range(turns)]
    for content in layouts(["When", "No", column, "Message"], [(a, b + 7, c, d) for a, b, c, d in rows]):
        with pytest.raises(SenderError, match=f"column `{column}`") as caught:
            parse(content)
        assert list(caught.value.senders) == [str(own), str(other)]
        assert texts(content, sender=str(own)) == [row[-1] for row in rows[::2]]
        assert len(texts(content, sender="(all)")) == turns


@pytest.mark.parametrize(("own", "other"), [("Nora", "Tomas"), ("Sent", "Received")])
def test_the_other_side_may_first_come_after_thousands_of_rows(own, other):
    for content in layouts(["Kind", "text"], [(own, "mine")] * 3000 + [(other, "his")]):
        assert set(texts(content, sender="Nora")) == {"mine"}


def test_a_blank_may_be_the_owner_and_an_object_may_hold_the_column():
    for content in layouts(["Friend", "text"], [("", "mine"), ("Ben", "his"), ("Ben", "his too")]):
        assert texts(content, sender="(no name)") == ["mine"]
    assert texts([{"key": {"fromMe": is_own}, "text": str(is_own)} for is_own in (True, False)]) == ["True"]
    assert texts([{"meta": {"by": name}, "text": name} for name in "ABA"], sender="B") == ["B"]


def test_several_such_columns_count_together():
    rows = [("Nora", "Tomas", "mine"), ("Tomas", "Nora", "his")] * 2
    for content in layouts(["Typed by", "Typed to", "text"], rows):
        with pytest.raises(SenderError, match="'Nora, Tomas'"):
            parse(content, sender="Nora")
        assert texts(content, sender="Nora, Tomas") == ["mine"] * 2
        assert len(texts(content, sender="(all)")) == 4


@pytest.mark.parametrize(
    ("header", "own", "other", "choice"),
    [
        # A status does not outrank the senders.
        ("sender,sent", "Anna,true", "Ben,true", "Anna"),
        ("sender,Type", "Anna,Sent", "Ben,Sent", "Anna"),
        ("sender,Status", "Anna,Received", "Ben,Delivered", "Anna"),
        ("from,Folder", "Anna,INBOX", "Ben,INBOX", "Anna"),
        ("is_sent,is_from_me", "0,1", "1,0", None),
        # A known column with one value tells nothing.
        ("Participant,Way", "Ben,->", "Ben,<-", "->"),
        ("Sender,Kuka", ",Anna", ",Ben", "Anna"),
        ("User,Written by", "anna,Anna", "anna,Ben", "Anna"),
        ("Contact,Kuka", "Ben,Anna", "Ben,Ben", "Anna"),
        ("Name,tyyppi", "Ben,Lähetetty", "Ben,Vastaanotettu", "Lähetetty"),
        ("ID,Lang", "anna_b,", "ben99,", "anna_b"),
        # Only one side is marked.
        ("Lang,received", ",", ",true", None),
        ("Lang,Status", ",", ",Received", "(no name)"),
        ("Lang,Status", ",Sent.", ",Received", None),
    ],
)
def test_the_column_that_tells_the_sides_apart_is_the_one_that_counts(header, own, other, choice):
    rows = [(*own.split(","), "mine"), (*other.split(","), "his")] * 2
    for content in layouts([*header.split(","), "text"], rows):
        assert texts(content, sender=choice) == ["mine"] * 2
        if choice:
            with pytest.raises(SenderError):
                parse(content)


def test_small_numbers_may_be_the_ids_of_many():
    with pytest.raises(SenderError):
        parse("handle_id,text\n" + "".join(f"{n % 5},hi\n" for n in range(20)))


@pytest.mark.parametrize(
    "signed",
    [
        lambda name: {"from": {"first_name": name}},
        lambda name: {"from": {"user": {"displayName": name}}},
        lambda name: {"meta": {"author": {"name": name}}},
        lambda name: {"authors": [name]},
    ],
)
def test_a_sender_may_be_any_object(signed):
    assert texts([signed(name) | {"text": name} for name in ("Anna", "Ben")], sender="Anna") == ["Anna"]


def test_a_table_of_a_chat_loses_its_quotations_too():
    assert texts('from,text\nAnna,"> his words\nmine"') == ["mine"]


def test_counts_dates_ids_and_constants_name_nobody():
    header = ["Row", "Day", "Likes", "Score", "Ref", "App", "Status", "Country", "text"]
    rows = [
        (
            n,
            f"{n // 8 + 1}.3.2025",
            n % 5,
            n % 2 + 0.5,
            f"m{n}",
            "Chat",
            ("Sent", "Delivered")[n % 2],
            "IN",
            "hi",
        )
        for n in range(24)
    ]
    for content in layouts(header, rows):
        assert len(texts(content)) == 24


def test_everyone_can_be_chosen_only_where_the_column_is_a_guess():
    with pytest.raises(SenderError, match="no sender"):
        parse(chat("Nora: mine", "Ben: his"), sender="(all)")


def test_a_delivered_message_is_the_owners_and_one_that_was_read_may_be_anyones():
    parsed = read_files([CASES / "delivered.csv"])
    assert texts_of(parsed.examples) == ["hello there", "see you", "again"]
    assert "Left out: 2 not marked as sent." in invoke("read", CASES / "delivered.csv").stdout
    assert texts("Status,text\nReceived,his\nReceived,his too") == []


@pytest.mark.parametrize("chats", [False, True])
def test_json_lines_are_messages_if_any_says_who_wrote_it(chats):
    assert texts_of(read_examples(CASES / "received.jsonl", chats=chats)) == ["I wrote this"]
    with pytest.raises(SenderError):
        read_examples(CASES / "first-nameless.jsonl", chats=chats)


# Chats without times


@pytest.mark.parametrize(
    "layout",
    [
        "{}: {}",
        "{} : {}",
        "{}:{}",
        "{} - {}",
        "[{}] {}",
        "{}> {}",
        "**{}**: {}",
        "{} 🌷: {}",
        "- {}: {}",
        "{}\n{}",
        "❤️ {}: {}",
        "{}\N{FULLWIDTH COLON}{}",
        "{} said:\n{}\nand a line more\nand yet another one",
    ],
)
@pytest.mark.parametrize(
    "names",
    [("Nora", "Tomas Reed"), ("me", "mum"), ("Anna Price", "Tom Price"), ("Me", "Friday"), ("하린", "도윤")],
)
def test_a_chat_without_times_is_never_taken_whole(layout, names):
    said = ["shall we get soup", "only if it is dry", "I can bring the ladder", "the long one, please"]
    with pytest.raises(InputError, match="same few names"):
        parse("\n".join(layout.format(names[n % 2], text) for n, text in enumerate(said)))


@pytest.mark.parametrize(
    "lines",
    [
        ["Reminder: bring the ladder", "Update: running late"],
        ["Reminder: bins", "Reminder: keys", "Good news: we won", "Reminder: soup", "P.S.: no rush"],
        ["Step 1: boil", "Step 2: stir"],
        ["Message", "are you there", "hello?"],
        ["Content", "with how it went"],
        ["ok", "see you at eight then", "ok", "yes", "yes", "I will bring it along", "ok"],
    ],
    ids=lambda lines: lines[0],
)
def test_labels_and_a_first_word_are_the_owners(lines):
    assert texts("\n".join(lines)) == lines


# People of one name


def test_two_people_of_one_name_are_told_apart_by_their_ids():
    path = CASES / "two-annas.json"
    with pytest.raises(SenderError, match=r"'Anna \(user1\)' or 'Anna \(user2\)'") as caught:
        read_examples(path, sender="Anna")
    assert caught.value.senders == {"Anna (user1)": 2, "Anna (user2)": 1, "Ben": 1}
    for choice in ("Anna (user1)", "user1", ["Anna", "user1"]):
        assert texts_of(read_examples(path, sender=choice)) == ["mine one", "mine two"]
    assert texts_of(read_examples(path, sender="Ben")) == ["hello"]


def telegram(*messages):
    said = [{"type": "message", "from": name, "from_id": id, "text": text} for name, id, text in messages]
    return json.dumps({"messages": said})


@pytest.mark.parametrize(
    "content",
    [
        zipped({"a.json": telegram(("Anna", "u1", "mine")), "b.json": telegram(("Anna", "u2", "hers"))}),
        "sender,sender_id,text\nAnna,u1,mine\nAnna,u2,hers",
        [{"from": {"name": "Anna", "id": id}, "text": text} for id, text in [("u1", "mine"), ("u2", "hers")]],
        "AuthorID,Author,Content\nu1,Anna,mine\nu2,Anna,hers",
    ],
    ids=["two exports", "table", "json", "discord"],
)
def test_ids_count_in_every_layout_that_has_them(content):
    for sender in (None, "Anna"):
        with pytest.raises(SenderError):
            parse(content, sender=sender)
    assert texts(content, sender="Anna (u1)") == ["mine"]


def test_a_name_that_two_of_messengers_participants_have_is_not_the_owners():
    def thread(*names):
        said = [{"sender_name": name, "timestamp_ms": 1, "content": f"one of {len(names)}"} for name in names]
        return json.dumps({"participants": [{"name": name} for name in names], "messages": said})

    parsed = parse(
        zipped({"a.json": thread("Anna", "Ben"), "b.json": thread("Anna", "Anna", "Ben")}), sender="Anna"
    )
    assert (texts_of(parsed.examples), parsed.senders["Anna (2 people)"]) == (["one of 2"], 2)


def test_an_id_means_nothing_in_another_table():
    files = {"a.csv": "name,user_id,text\nAnna,1,mine\nBen,2,his", "b.csv": "name,user_id,text\nCy,1,hers"}
    assert texts(zipped(files), sender="Anna") == ["mine"]


@pytest.mark.parametrize(
    "title",
    [
        "WhatsApp Chat with Sam.txt",
        "WhatsApp-Chat mit Sam (2).txt",
        "SamとのWhatsAppチャット.txt",
        "chat.txt",
    ],
)
def test_a_name_may_be_the_owners_in_one_chat_and_a_friends_in_another(title):
    files = {"a.txt": chat("Sam: mine", "Carl: his"), title: chat("Sam: the friend's", "Samantha: mine too")}
    archive = zipped(files)
    for names in (["Sam", "Samantha"], ["Sam"])[: 2 if "Sam" in title else 1]:
        with pytest.raises(SenderError, match="not clear who you are") as caught:
            parse(archive, sender=names)
        assert f"'Samantha in {title}'" in str(caught.value)
    for names in (["Sam", f"Samantha in {title}"], ["Sam in a.txt", "samantha"]):
        assert sorted(texts(archive, sender=names)) == ["mine", "mine too"]
        assert parse(archive, sender=names).missing == []
    assert texts(archive, sender=["Sam", f"(nobody) in {title}"]) == ["mine"]
    assert parse(archive, sender=["Carl", "Carl in nowhere.txt"]).missing == ["Carl in nowhere.txt"]


def test_two_names_of_the_owner_may_share_a_file_and_a_name_may_hold_in():
    table = "from,text\nMe,one\nAnna,two\nBen in Bath,his"
    assert texts(table, sender=["Me", "Anna"]) == ["one", "two"]
    assert (
        texts(table, sender="Ben in Bath in a.csv", name="a.csv")
        == texts(table, sender="Ben in Bath")
        == ["his"]
    )


def test_the_owner_may_share_a_first_name_with_the_other_party():
    files = {
        f"WhatsApp Chat with Anna {last}.txt": chat(f"Anna {last}: hers", f"Anna: {last}") for last in "BC"
    }
    assert texts(zipped(files), sender="Anna") == ["B", "C"]


# One sender in a file


def test_two_files_with_a_sender_each_are_two_people(tmp_path):
    for name in ("Nora", "Tomas"):
        (tmp_path / f"{name}.txt").write_text(chat(f"{name}: by {name}"))
    paths = sorted(tmp_path.iterdir())
    with pytest.raises(SenderError, match="several senders in these files"):
        read_files(paths)
    assert texts_of(read_files(paths, sender="Nora").examples) == ["by Nora"]


def test_a_sole_sender_may_be_the_other_side():
    theirs = chat("Tomas: are you there")
    for files in (
        {"sms.xml": SMS, "chat.txt": theirs},
        {"WhatsApp Chat - Tomas.zip": zipped({"_chat.txt": theirs})},
    ):
        with pytest.raises(SenderError, match=r"other side of the chat.*\(nobody\)"):
            parse(zipped(files))
        assert "are you there" in texts(zipped(files), sender="Tomas")
    parsed = parse(zipped({"sms.xml": SMS, "chat.txt": theirs}), sender="(nobody)")
    assert (texts_of(parsed.examples), parsed.missing) == (SENT, [])


@pytest.mark.parametrize(
    "content",
    [
        {
            "name": "Ben",
            "type": "personal_chat",
            "messages": [{"type": "message", "from": "Ben", "text": "hi"}],
        },
        {
            "title": "Ben",
            "participants": [{"name": "Ben"}, {"name": "Anna"}],
            "messages": [{"sender_name": "Ben", "timestamp_ms": 1, "content": "hi"}],
        },
        "Ben 님과 카카오톡 대화\n저장한 날짜 : 2025-03-15 09:00:00\n[Ben] [오전 9:00] hi",
        "[LINE] Chat history with Ben\nSaved on: 2025/03/15 09:00\n\n2025/03/14 Fri\n18:10\tBen\thi",
    ],
    ids=["telegram", "messenger", "kakaotalk", "line"],
)
def test_a_chats_own_title_names_the_other_side(content):
    with pytest.raises(SenderError, match="other side"):
        parse(content)
    assert texts(content, sender="Ben") == ["hi"]


# Beside the chats


def test_an_attachment_is_left_out_beside_two_apps_exports():
    parsed = read_files([CASES / "two-apps"], sender="Anna")
    assert [(file.used, "attachment" in (file.problem or "")) for file in parsed.files] == [
        (0, True),
        (3, False),
        (2, False),
    ]
    assert texts(zipped({"notes.txt": "his", "sms.xml": SMS})) == SENT
    mms = (CASES.with_name("exports") / "sms-ie-mms-1.ndjson").read_bytes()
    assert "his" not in texts(zipped({"messages.ndjson": mms, "data/PART_17": "his"}))


def test_a_keyboards_clipboard_is_never_read():
    copied = json.dumps([{"timestamp": 1, "pinned": False, "text": "tulip", "mimeTypes": ["text/plain"]}])
    backup = {
        "FUTOKeyboardSettings_CfgExportVersion": b"\1abcdefg",
        "clipboard.json": json.dumps([{"text": "tulip"}]),
        "clipboard/long.txt": "tulip",
    }
    for content in (copied, zipped(backup)):
        with pytest.raises(InputError, match="keyboard's backup"):
            parse(content)
    assert texts(zipped(backup | {"mine.txt": "mine"})) == ["mine"]


def test_a_chat_that_is_in_several_files_counts_once():
    said = ["ok", "ok", "see you at six"]
    markdown = "".join(f"[2025-03-01 09:00] Me: {text}\n" for text in said)
    records = [
        {"date": "2025-03-01T09:00:07.25", "sender": "Me", "body": text, "quote": "", "sticker": ""}
        for text in [*said, "ok"]
    ]
    parsed = parse(zipped({"Ben/chat.md": markdown, "Ben/data.json": "\n".join(map(json.dumps, records))}))
    assert (texts_of(parsed.examples), parsed.files[1].repeated) == ([*said, "ok"], 3)
    later = {"a.txt": timed_chat(said), "b.txt": timed_chat(said, "2026-01-03 10:00")}
    assert (
        texts(zipped(later))
        == texts(zipped({"a.txt": "\n".join(said), "b.txt": "\n".join(said)}))
        == said * 2
    )
