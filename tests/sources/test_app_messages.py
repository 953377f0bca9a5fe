"""What the apps add to a chat, what people paste into one, and the layouts of chats as text."""

import json
from datetime import UTC, datetime

import pytest

from exported import chat, parse, texts, zipped
from keytune import Example, InputError, SenderError

MARK = "\N{LEFT-TO-RIGHT MARK}"
EVENING = datetime(2025, 3, 14, 18, 10, tzinfo=UTC).timestamp()


# Quotations

APPS = {
    "android": lambda text: chat(f"Nora: {text}", "Odile: wow"),
    "ios": lambda text: f"[01/03/2025, 09:00:00] Nora: {text}\n[01/03/2025, 09:01:00] Odile: wow",
    "telegram": lambda text: [{"type": "message", "from": "Nora", "text": text}],
    "messenger": lambda text: [{"sender_name": "Nora", "timestamp_ms": 1, "content": text}],
    "discord": lambda text: [{"ID": 1, "Timestamp": "", "Contents": text}],
    "sms": lambda text: [{"thread_id": "1", "address": "5", "type": "2", "body": text}],
}
PASTED = [
    "[28/02, 21:14] Tomas: I am selling\nthe boat\n[28/02, 21:15] Nora: no",
    "[9:14 PM, 2/28/2025] Tomas Reed: I am selling the boat",
    "[28.02.25, 21:14:05] Tomas: I am selling the boat",
    "28/02/2025, 21:14 - Tomas: I am selling the boat",
    "2/28/16, 9:14:05 PM: Tomas: I am selling the boat",
    "28. 2. 2017. 21:14:05 Tomas: I am selling the boat",
    "Tomas Reed, [28.02.2025 21:14]\nI am selling the boat",
    "Tomas Reed  [9:14 PM]\nI am selling the boat",
    "Tomas \N{EM DASH} Today at 9:14 PM\nI am selling the boat",
    "[도윤] [오후 9:14] 배를 팔 거야",
    "2025. 2. 28. 오후 9:14, 도윤 : 배를 팔 거야",
    "21:14\tTomas\tI am selling the boat",
    "[21:14] <tomas> I am selling the boat",
    "> I am selling the boat\n>\n>> really?",
    ">selling the boat",
    "On Fri, 28 Feb 2025 at 21:14, Tomas wrote:\n> I am selling the boat",
]


@pytest.mark.parametrize("app", APPS)
@pytest.mark.parametrize("pasted", PASTED)
def test_what_is_pasted_or_quoted_in_a_message_is_not_its_senders(app, pasted):
    assert texts(APPS[app](f"look what he wrote\n{pasted}"), sender="Nora") == ["look what he wrote"]


@pytest.mark.parametrize("app", APPS)
@pytest.mark.parametrize(
    ("text", "own"),
    [
        ("look: [28/02, 21:14] Tomas: I am selling the boat", "look:"),
        ("yes\n> soup?\nat eight\n> or nine?", "yes\nat eight"),
        ("> soup?\nyes", "yes"),
    ],
)
def test_the_words_around_a_quotation_stay(app, text, own):
    assert texts(APPS[app](text), sender="Nora") == [own]


@pytest.mark.parametrize(
    "head",
    [
        "01/03/2025, 09:00 - Nora: ",
        "[01/03/2025, 09:00:00] Nora: ",
        "Nora, [01.03.2025 09:00]\n",
        "도윤 님과 카카오톡 대화\n저장한 날짜 : 2025-03-15 09:00:00\n[Nora] [오전 9:00] ",
    ],
)
@pytest.mark.parametrize("pasted", ["[28/02, 21:14] Tomas: his", "2025. 2. 28. 오후 9:14, 도윤 : his"])
def test_a_long_paste_does_not_decide_a_files_layout(head, pasted):
    assert texts("\n".join([f"{head}look", *[pasted] * 9])) == ["look"]


def test_a_message_that_is_all_pasted_counts_as_not_typed():
    parsed = parse(chat("Nora: [28/02, 21:14] Tomas: his\n[28/02, 21:15] Tomas: his", "Nora: mine"))
    assert (parsed.senders, parsed.files[0].untyped) == ({"Nora": 1}, 1)


@pytest.mark.parametrize("app", APPS)
@pytest.mark.parametrize(
    "text",
    [
        "the plan\n10:00 - breakfast: eggs\n12:30 lunch",
        "the party\n24.12.2025 18:30 place: the barn",
        "oh no\n>.<\n>:(\n>50 people came",
        "read [John 3:16] today: it helped, and at [12:34] he says: never",
        "the song [at 3:15] starts at 10:30, see https://example.org",
        "Reminder: bring the ladder\nUpdate: running late",
    ],
)
def test_times_colons_and_faces_are_no_quotation(app, text):
    assert texts(APPS[app](text), sender="Nora") == [text]


# Messenger and Instagram


def instagram(content, sender="Nora Vale"):
    garbled = content.encode().decode("latin-1")
    return texts({"messages": [{"sender_name": sender, "timestamp_ms": 1741000000000, "content": garbled}]})


@pytest.mark.parametrize(
    "notice",
    [
        "You started an audio call",
        "Nora started a video chat",
        "You called Tomas.",
        "Nora started sharing live location.",
        "nora.vale started an audio call",
        "You missed a video chat",
        "Tomas Reed missed your call.",
        "You missed a call from Tomas.",
        "Audio call ended",
        "tomas wasn't notified about this message because they're in quiet mode.",
        "Nora changed the theme to Lavender",
        "You set your own nickname to Nor",
        "nora_v liked a message",
        "Nora Vale reacted 😂 to your message ",
        "Hat mit ❤ auf deine Nachricht reagiert",
        "A réagi 😂 à votre message ",
        "Reaccionó con 👍 a tu mensaje",
        "Отреагировала 😂 на ваше сообщение",
        "A aimé un message",
        "Du hast einen Audioanruf gestartet",
        "Nora hat einen Videochat gestartet.",
        "Vous avez manqué un appel vidéo",
        "Iniciaste una llamada de audio",
        "Você iniciou uma ligação de áudio",
        "Videochat beendet",
    ],
)
def test_instagrams_notices_are_not_messages(notice):
    assert instagram(notice) == []


@pytest.mark.parametrize(
    "text",
    [
        "You missed the call",
        "You voted for him",
        "I started a video call",
        "she missed the video call",
        "finally joined the group",
        "You started a video call by accident lol",
        "I liked a message",
        "Will call you later.",
        "Will do.",
        "ich habe den Videoanruf verpasst",
        "Du hast den Videoanruf verpasst, oder?",
        "wie hat er auf deine Nachricht reagiert",
        "no reagió 😂 mira el mensaje",
    ],
)
def test_a_message_about_a_call_or_a_reaction_stays(text):
    assert instagram(text, "Will Vale") == [text]


# WhatsApp


@pytest.mark.parametrize("mark", ["", MARK])
@pytest.mark.parametrize(
    ("body", "own"),
    [
        ("Garden plan.pdf • ~3 pages ~<attached: 00000007-Garden plan.pdf>", []),
        ("Our garden • ~1 page ~<attached: 00000007-plan.pdf>", []),
        ("Garden plan ~<attached: 00000007-Garden plan.docx>", []),
        ("Plan.pdf • ~3 pages ~<attached: 00000007-Plan.pdf>\nread page two", ["read page two"]),
        ("Plan.epub ~<Anhang: 00000007-Plan.epub>", []),
        ("Plan.pdf • ~3 Seiten ~Dokument weggelassen", []),
        ("Plan.pdf • ~3 páginas ~documento omitido", []),
        ("Plan.xlsx ~documento omitido", []),
        ("계획.pdf • ~3페이지 ~<첨부됨: 00000007-계획.pdf>", []),
        ("~Voice call, ~3 min", []),
        ("~Missed video call, ~Tap to call back", []),
        ("the pond ~< pièce jointe : 00000012-PHOTO-2025-03-14.jpg >", ["the pond"]),
        ("the pond ~<attached: 00000012-PHOTO-2025-03-14.jpg>", ["the pond"]),
    ],
)
def test_a_document_from_ios_leaves_nothing_and_a_picture_its_caption(body, own, mark):
    exported = f"~[14/03/25, 9:01:00 AM] Nora: {body}\n[14/03/25, 9:02:00 AM] Nora: mine"
    assert texts(exported.replace("~", mark)) == [*own, "mine"]


@pytest.mark.parametrize(
    ("body", "own"),
    [
        ("Garden plan.pdf (file attached)\nGarden plan.pdf", []),
        ("Garden plan.pdf (Datei angehängt)\nGarden plan", []),
        ("DOC-20250314-WA0001. (soubor byl přiložen)\nGarden plan.odt", []),
        ("Garden plan.PDF (bestand bijgevoegd)\nread page two", ["read page two"]),
        ("hotel • 3 nights", ["hotel • 3 nights"]),
        ("I sent you plan.pdf", ["I sent you plan.pdf"]),
    ],
)
def test_a_document_from_android_leaves_only_a_caption_that_was_typed(body, own):
    assert texts(chat(f"Nora: {body}", "Nora: mine")) == [*own, "mine"]


@pytest.mark.parametrize(
    "head",
    [
        "3/14/25, 6:10:00 PM: ",
        "14.03.25 18:10:00: ",
        "14.03.25, 6:10:00 nachm.: ",
        "14/03/2025 18:10: ",
        "14. 3. 2025. 18:10:00 ",
        "14.\xa03.\xa02025 18:10:00 ",
        "3/14/25, 6:10:00 PM ",
        "14/3/25 6:10:00 p. m. ",
        "14\xa0Mar\xa02025, 18:10 - ",
        "Mar\N{NARROW NO-BREAK SPACE}14,\xa02025, 6:10 PM - ",
        "[14\xa0mars\xa02025 18:10:00] ",
        "14 de mar. de 2025 18:10 - ",
    ],
)
def test_whatsapps_older_layouts_and_named_months(head):
    lines = ["Nora created the group", "Nora: plan: soup\nand bread", "Jo: his", "Nora: <image omitted>"]
    parsed = parse("\n".join(head + line for line in [*lines, "Nora: at 6:30"]), sender="Nora")
    assert parsed.examples == [Example(text, time=EVENING) for text in ("plan: soup\nand bread", "at 6:30")]
    assert (parsed.format, parsed.senders) == ("whatsapp", {"Nora": 2, "Jo": 1})


@pytest.mark.parametrize("lines", [["backup: started", "backup: done"], ["INFO a: up", "ERROR b: down"]])
def test_a_log_is_not_whatsapps_oldest_layout(lines):
    with pytest.raises(InputError, match="a log"):
        parse("\n".join(f"2025-03-14 18:10:00 {line}" for line in lines))


# Text messages


@pytest.mark.parametrize("layout", ["lines", "zip", "version 1"])
def test_sms_import_export_gives_what_was_sent_as_sms_or_mms(layout):
    def sms(box, body):
        return {
            "thread_id": "7",
            "address": "5550142",
            "date": f"{EVENING:.0f}000",
            "type": box,
            "body": body,
        }

    def mms(box, *words):
        parts = [{"ct": "application/smil", "text": "<smil/>"}, {"ct": "image/jpeg", "_data": "/PART_1"}]
        parts += [{"ct": "text/plain", "text": text} for text in words]
        return {"date": f"{EVENING:.0f}", "msg_box": box, "sub": "a subject", "__parts": parts}

    records = [sms("1", "his"), sms("2", "mine"), sms("3", "a draft"), sms("2", "Loved “his”")]
    records += [mms("2", "the view", "from here"), mms("1", "his too"), mms("2"), mms("3", "a draft")]
    lines = "\n".join(map(json.dumps, records))
    content = {
        "lines": lines,
        "zip": zipped({"messages.ndjson": lines, "data/PART_1": b"\xff\xd8\xff\xe0\0\x10JFIF\0"}),
        "version 1": json.dumps(records, indent=2).replace("__parts", "parts"),
    }[layout]
    parsed = parse(content)
    assert parsed.examples == [Example(text, time=EVENING) for text in ("mine", "the view\nfrom here")]
    assert parsed.format == "sms-ie"
    assert texts(json.dumps(mms("2", "alone"))) == ["alone"]


@pytest.mark.parametrize(
    "reaction", ["Gefällt „bis acht“", "A adoré « à demain »", "Mit \u200b👍\u200b auf „bis acht“ reagiert"]
)
def test_a_reaction_by_sms_quotes_the_other_person(reaction):
    assert texts(APPS["sms"](reaction)) == []


# KakaoTalk and LINE

KAKAOTALK = {
    "android": ("2025년 3월 14일 오후 6:10", "2025년 3월 14일 오후 6:10, {} : {}"),
    "android in english": ("March 14, 2025, 6:10 PM", "March 14, 2025, 6:10 PM, {} : {}"),
    "ios": ("2025년 3월 14일 금요일", "2025. 3. 14. 오후 6:10, {} : {}"),
    "ios with 24 hours": ("2025. 3. 14. 금요일", "2025. 3. 14. 18:10, {} : {}"),
    "ios in english": ("Friday, March 14, 2025", "Mar 14, 2025 at 6:10\N{NARROW NO-BREAK SPACE}PM, {} : {}"),
    "windows": ("--------------- 2025년 3월 14일 금요일 ---------------", "[{}] [오후 6:10] {}"),
    "windows in english": ("--------------- Friday, March 14, 2025 ---------------", "[{}] [6:10 PM] {}"),
    "clocks alone": ("2025년 3월 14일 금요일", "오후 6:10, {} : {}"),
}
SAID = [
    ("하린", '준비물 : "우산"\n2025년 6월 2일 월요일\n잊지 마'),
    ("도윤", "깜빡했다"),
    *(("하린", note) for note in ("사진", "사진 3장", "Photo", "파일: 계획.pdf", "보이스톡 0:17")),
    ("하린", "(이모티콘) 사진 보내줘"),
]
HARINS = [Example(text, time=EVENING) for text in (SAID[0][1], "사진 보내줘")]


@pytest.mark.parametrize("layout", KAKAOTALK)
@pytest.mark.parametrize("title", ["", "도윤 님과 카카오톡 대화\n저장한 날짜 : 2025-03-15 09:00:00\n\n"])
def test_kakaotalk_gives_one_senders_words(layout, title):
    day, line = KAKAOTALK[layout]
    one_day = "\n".join([day, *(line.format(*message) for message in SAID)])
    exported = f"{title}{one_day}\n민수님이 들어왔습니다.\n\n{one_day}\n"
    parsed = parse(exported, sender="하린")
    assert (parsed.format, parsed.examples) == ("kakaotalk", HARINS * 2)
    with pytest.raises(SenderError):
        parse(exported)


@pytest.mark.parametrize("joint", [",", ":"])
def test_a_notice_of_kakaotalk_has_a_stamp_and_no_sender(joint):
    stamp = "2025. 3. 14. 오후 6:10"
    parsed = parse(f"{stamp}, 하린 : 안녕\n{stamp}{joint} 방장이 바뀌었습니다.\n{stamp}, 하린 : 잘 가")
    assert ([example.text for example in parsed.examples], parsed.files[0].untyped) == (["안녕", "잘 가"], 1)


def test_kakaotalk_on_a_mac_writes_a_table():
    cells = [(name, text.replace('"', '""')) for name, text in SAID]
    rows = [f'2025-03-14 18:10:00,"{name}","{text}"' for name, text in cells]
    parsed = parse("\n".join(["Date,User,Message", *rows, ',"","메시지가 삭제되었습니다."']), sender="하린")
    assert (parsed.format, parsed.examples) == ("kakaotalk", HARINS)


def test_kakaotalk_is_known_by_its_title_where_it_has_few_heads_or_unknown_ones():
    title = "Talk_2025.3.15 09:00-1.txt\nDate Saved : Mar 15, 2025 at 9:00 AM\n\n"
    letter = "[Tomas] [6:10 PM] dear Nora" + "\nand so on" * 50
    assert texts(f"{title}{letter}\n[Nora] [6:11 PM] thanks", sender="Nora") == ["thanks"]
    with pytest.raises(InputError, match="KakaoTalk"):
        parse(f"{title}Tomas (evening) dear Nora\nNora (evening) thanks")


@pytest.mark.parametrize("title", ["", "[LINE] Chat history with Tomas\nSaved on: 03/15/2025, 09:00\n\n"])
@pytest.mark.parametrize(
    ("day", "clock"),
    [
        ("Fri, 03/14/2025", "6:10PM"),
        ("Friday, March 14, 2025", "6:10 PM"),
        ("2025/03/14(金)", "18:10"),
        ("2025/03/14\N{FULLWIDTH LEFT PARENTHESIS}五\N{FULLWIDTH RIGHT PARENTHESIS}", "下午06:10"),
        ("2025.03.14 Friday", "18:10"),
    ],
)
def test_line_gives_one_senders_words(title, day, clock):
    rows = ['Nora\t"bring:\n\nthe ""long"" ladder"', "Tomas\this", "Tomas left the group.", "\tA notice"]
    rows += ["Nora\t[Sticker]", "Nora\t[写真]", "Nora\t☎ Call time 0:15", 'Nora\t"fine"']
    one_day = "\n".join([day, *(f"{clock}\t{row}" for row in rows)])
    parsed = parse(f"{title}{one_day}\n\n{one_day}", sender="Nora")
    own = [Example(text, time=EVENING) for text in ('bring:\nthe "long" ladder', '"fine"')]
    assert (parsed.format, parsed.examples, parsed.senders) == ("line", own * 2, {"Nora": 4, "Tomas": 2})


def test_line_on_a_computer_is_refused_since_nothing_shows_where_a_name_ends():
    with pytest.raises(InputError, match="LINE"):
        parse("2025.03.14 Friday\n18:10 Nora Vale shall we get soup\n18:11 Tomas only if it stops raining")


def test_a_table_whose_rows_start_with_a_stamp_is_no_chat_of_these_apps():
    rows = [f"2025-03-14 18:10, Léa, {text}" for text in ("salut", "au menu : soupe", "à demain")]
    assert texts("\n".join(["date, from, text", *rows])) == ["salut", "au menu : soupe", "à demain"]
    assert texts("time\tfrom\ttext\n18:10\tNora\tone\n18:11\tNora\t[two]") == ["one", "[two]"]
