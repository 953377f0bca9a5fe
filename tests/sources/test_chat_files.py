"""Reading data sets of conversations, instructions and documents."""

import csv
import io
import json

import pytest

import keytune
from chats import chat_model, said
from keytune import Conversation, Document, Example, Preference
from keytune.corpus.corpus import as_example
from paths import CASES
from references import Stored

ANSWER = "line one\n\n  line two, café"
EXPECTED = Conversation([("system", "be brief"), ("user", "ask\n\nthis"), ("assistant", ANSWER)])
PREFERENCE = Preference(EXPECTED.turns[:2], ANSWER, "go away")
MESSAGES = [{"role": "system", "content": "be brief"}, *said("ask\n\nthis", ANSWER)]
PARTS = [{"type": "text", "text": "ask\n\n"}, {"type": "text", "text": "this"}]
SYSTEM = {"system": "be brief"}
PAIR = {"prompt": "a", "completion": "b"}
BAD = {"role": "assistant", "content": "go away"}
FORMS = {
    "messages": {"messages": MESSAGES, "id": 7},
    "parts": {"messages": [MESSAGES[0], *said(PARTS, ANSWER)]},
    "bare": MESSAGES,
    "sharegpt": {
        "system": "be brief",
        "conversations": [
            {"from": "human", "value": "ask\n\nthis", "weight": 0.0},
            {"from": "gpt", "value": ANSWER},
        ],
    },
    "completion": {"system": "be brief", "prompt": "ask\n\nthis", "completion": ANSWER},
    "lists": {"prompt": MESSAGES[:2], "completion": MESSAGES[2:]},
    "alpaca": {"system": "be brief", "instruction": "ask", "input": "this", "output": ANSWER, "text": "all"},
    "capitals": {"Messages": [{"Role": m["role"].title(), "Content": m["content"]} for m in MESSAGES]},
    "parts with a value": {
        "messages": [
            m | {"content": [{"type": "text", "value": m["content"], "image": None}]} for m in MESSAGES
        ]
    },
    "typed parts": {
        "messages": [
            MESSAGES[0],
            *said([{"type": "input_text", "text": "ask\n\nthis"}], {"type": "text", "text": ANSWER}),
        ]
    },
    "dolly": SYSTEM | {"instruction": "ask", "context": "this", "response": ANSWER, "category": "closed_qa"},
    "orca": {"id": "niv.1", "system_prompt": "be brief", "question": "ask\n\nthis", "response": ANSWER},
    "squad": SYSTEM
    | {"title": "A", "question": "ask", "context": "this"}
    | {"answers": {"text": [ANSWER, "two"], "answer_start": [0, 9]}},
    "squad's own": SYSTEM
    | {"question": "ask", "context": "this", "is_impossible": False}
    | {"answers": [{"text": ANSWER, "answer_start": 0}] * 2},
    "preference": SYSTEM | {"prompt": "ask\n\nthis", "rejected": "go away", "chosen": ANSWER},
    "preference in lists": {"prompt": MESSAGES[:2], "chosen": MESSAGES[2:], "rejected": [BAD]},
    "preference with no prompt": {"chosen": MESSAGES, "rejected": [*MESSAGES[:2], BAD]},
    "preference with all again": {"prompt": "ask\n\nthis", "messages": MESSAGES, "chosen": MESSAGES}
    | {"rejected": [*MESSAGES[:2], BAD], "score_chosen": 8.5, "score_rejected": 2, "prompt_id": "f0"},
    "preference after messages": {"conversations": MESSAGES[:2], "chosen": MESSAGES[2], "rejected": BAD},
    "preference over messages": {"messages": [*MESSAGES[:2], BAD], "chosen": ANSWER, "rejected": "go away"},
    "openai's preference": {
        "input": {"messages": MESSAGES[:2], "tools": [], "parallel_tool_calls": True},
        "preferred_output": MESSAGES[2:],
        "non_preferred_output": [BAD],
    },
    "wanted": {"prompt": MESSAGES[:2], "completion": MESSAGES[2:], "label": True},
    "answer after messages": {"messages": MESSAGES[:2], "answer": ANSWER},
    "system twice": SYSTEM | {"messages": MESSAGES},
    "old fields kept": {"messages": MESSAGES, "question": "ask\n\nthis", "answer": ANSWER}
    | {"text": f"<user>ask\n\nthis<bot>{ANSWER}"},
    "filed": {"messages": MESSAGES, "source": "made up", "conversationId": 3, "metadata": {"score": 0}}
    | {
        "images": [],
        "tools": "[]",
        "context": "",
        "n_tokens": 9,
        "created_at": "2025-01-01",
        "task": "qa",
        "Remarks": "a",
    },
}


def lines(*records):
    return "\n".join(json.dumps(record, ensure_ascii=False) for record in records)


def read(text, encoding="utf-8", **options):
    return keytune.parse_examples(text.encode(encoding), chats=True, **options)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_conversation_however_it_is_saved(form):
    record = FORMS[form]
    expected = PREFERENCE if "preference" in form else EXPECTED
    untidy = f"\ufeff\n{lines(record)}\n\n{lines(record)}\n".replace("\n", "\r\n")
    for parsed in (
        read(lines(record, record)),
        read(untidy),
        read(lines(record, record), "utf-16"),
        read(json.dumps([record, record], indent=2)),
        read(json.dumps({"data": [record, record]})),
    ):
        assert (parsed.format, parsed.examples) == ("chats", [expected] * 2)


def test_a_text_is_a_document_unless_somebody_sent_it():
    assert read(
        lines({"text": ANSWER, "language": "en"}, {"text": " "}, {"text": None, "time": 1})
    ).examples == [Document(ANSWER)]
    assert read(lines({"text": "hi\n\nthere", "sender": "me"})).examples == [Example("hi\nthere")]
    assert read("hi\nthere").examples == [Example("hi"), Example("there")]


def test_a_sender_still_takes_that_ones_messages():
    text = lines({"messages": said("hello", "hi there")})
    assert read(text, sender="assistant").examples == [Example("hi there")]
    with pytest.raises(keytune.SenderError):
        keytune.parse_examples(text.encode())


def test_a_chat_without_an_answer_is_counted_as_left_out():
    parsed = read(
        lines({"messages": said("a", "b")}, {"messages": said("a")}, {"messages": said("a", " ")}, {})
    )
    assert (parsed.files[0].used, parsed.files[0].untyped) == (1, 3)


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"messages": said([{"type": "image_url", "image_url": "private"}], "b")}, "Only text"),
        ({"messages": [{"role": "private", "content": "a"}]}, "role must be"),
        ({"messages": [{"role": "assistant", "tool_calls": ["private"]}]}, "need a `name`"),
        ({"question": "private", "choices": ["a", "b"], "answer": 1}, "`choices` would be lost"),
        ({"question": "private", "answer": ["a", "b"]}, "not a list"),
        ({"messages": [{"role": "assistant", "content": "private", "weight": 0.5}]}, "weight"),
        ({"messages": ["private"]}, "needs a `role`"),
        ({"prompt": "private", "completion": {"a": 1}}, "must be a string"),
        ({"prompt": "private"}, "A chat needs"),
        ({"messages": said(*["private"] * 501)}, "at most 500"),
    ],
)
def test_what_cannot_be_learned_is_refused_by_its_number_and_not_quoted(record, cause):
    with pytest.raises(keytune.InputError, match=f"item 2 .*{cause}") as raised:
        read(lines(FORMS["messages"], record))
    assert "private" not in str(raised.value)
    with pytest.raises(keytune.InputError, match=f"item 1 .*{cause}"):
        read(lines(record, FORMS["messages"]))


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (PAIR | {"images": ["private.jpg"]}, "Only text.*`images`"),
        (PAIR | {"image_url": "private"}, "Only text.*`image_url`"),
        (PAIR | {"audio": {"path": "private"}}, "`audio`"),
        (PAIR | {"videos": ["private"]}, "`videos`"),
        ({"file_name": "private.png", "text": "a"}, "Only text.*`file_name`"),
        ({"messages": said([{"type": "image", "text": None}], "b")}, "Only text.*`image`"),
        ({"messages": said([{"text": "a", "image": "private"}], "b")}, "Only text.*`image`"),
        ({"messages": said([{"type": "reasoning", "text": "private"}], "b")}, "`reasoning`"),
        ({"messages": [{"role": "user", "content": "a", "images": ["private"]}]}, "`images`"),
        ({"messages": [{"role": "user", "content": "a", "thinking": "private"}]}, "`thinking`"),
        ({"messages": [*said("a"), BAD | {"train": "private"}]}, "`train`"),
        ({"messages": [*said("a"), BAD | {"weight": 0.1}]}, "`weight`"),
        ({"messages": [*said("a"), BAD | {"rejected": True}]}, "`rejected`"),
        ({"messages": [{"role": "tool", "content": "a", "output": "private"}]}, "`output`"),
        ({"messages": said("a", "b"), "context": "private"}, "`context`"),
        ({"messages": said("a", "b"), "answer": "private"}, "`answer`"),
        ({"messages": said("a", "b"), "tools": [{"type": "private"}]}, "`tools`"),
        ({"input": {"messages": said("a"), "schema": "private"}, "preferred_output": [BAD]}, "`schema`"),
        ({"prompt": "private", "completions": ["a", "b"], "labels": [True, False]}, "`completions`"),
        ({"chosen": "private", "rejected": "b"}, "no question"),
        ({"prompt": "private", "chosen": said("a", "b"), "rejected": "c"}, "`chosen` starts with"),
        (PAIR | {"schema": "private"}, "`schema`"),
        (PAIR | {"Complex_CoT": "private"}, "`Complex_CoT`"),
        (PAIR | {"response": "private"}, "`response`"),
        (PAIR | {"Prompt": "private"}, "`Prompt`"),
        (PAIR | {"examples": ["private"]}, "`examples`"),
        (PAIR | {"text": "private"}, "`text`"),
        (PAIR | {"label": "private"}, "`label`"),
        (PAIR | {"reward": 0}, "`reward`"),
        (PAIR | {"type": "rejected"}, "`type`"),
        (PAIR | {"target_language": "private"}, "`target_language`"),
        (PAIR | {"task": "Translate private"}, "`task`"),
        (PAIR | {"source": "private " * 13}, "`source`"),
        ({"instruction": "Translate it", "source": "Bonjour le private", "output": "b"}, "`source`"),
        ({"instruction": "Translate it", "source": "Merci private.", "output": "b"}, "`source`"),
        ({"instruction": "Translate it", "source": "今日は少し遅くなります", "output": "b"}, "`source`"),
        ({"instruction": "Classify this comment", "comment": "private", "output": "b"}, "`comment`"),
        ({"instruction": "Is the number prime?", "number": 7, "output": "yes"}, "`number`"),
        ({"messages": said("Which weekday is this date?", "b"), "date": "2024-01-01"}, "`date`"),
        ({"system": "Greet {name}", "name": "private"} | PAIR, "`name`"),
        (
            {"system": "Be brief. " * 50, "prompt": "Is the number odd?", "output": "b", "number": 7},
            "`number`",
        ),
        (PAIR | {"note": "Private " * 40}, "`note`"),
        (PAIR | {"comments": ["it is private"]}, "`comments`"),
        (PAIR | {"title": "The private life of cats"}, "`title`"),
        (PAIR | {"answer_type": "incorrect"}, "`answer_type` seems to mark"),
        (PAIR | {"type": "Hard negative"}, "`type` seems to mark"),
        (PAIR | {"tags": ["private", "rejected"]}, "`tags` seems to mark"),
        (PAIR | {"metadata": {"label": False}}, "`metadata` seems to mark"),
        (PAIR | {"meta": {"review": {"isRejected": True}}}, "`meta` seems to mark"),
        ({"text": "a", "label": False, "date": "2024-01-01"}, "`label`"),
        ({"text": "a", "image": "private.png", "created_at": "2024-01-01"}, "Only text.*`image`"),
        (PAIR | {"this is private, you know": "c"}, "no plain name"),
        (PAIR | {f"{number}_id": 1 for number in range(201)}, "over 200 fields"),
        ({"text": "a", "label": "private"}, "`label`"),
        ({"text": "a", "summary": "private"}, "`summary`"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_field_that_would_be_lost_is_refused_by_name_in_a_file_and_in_the_library(record, cause):
    with pytest.raises(keytune.InputError, match=f"item 1 .*{cause}") as raised:
        read(lines(record))
    assert "private" not in str(raised.value)
    with pytest.raises(keytune.InputError, match=cause):
        as_example(record)


@pytest.mark.parametrize(
    ("question", "labels"),
    [
        ("What is the source of the Nile?", {"source": "Library of Congress"}),
        ("Is the number 7 prime?", {"number": 7}),
        ("Pick the category for a fox", {"category": "open_qa"}),
        ("Who held the title?\n\nAli did.", {"title": "A history of boxing"}),
        ("What is -1 times -1?", {"category": "negative numbers", "tags": ["maths"], "title": "Bad"}),
        ("a", {"metadata": {"label": True, "rejected": False, "note": "it is only a remark"}}),
    ],
)
def test_a_label_that_nothing_asks_about_passes(question, labels):
    record = {"prompt": question, "completion": "b"} | labels
    assert read(lines(record)).examples == [Conversation(said(question, "b"))]


def test_a_label_that_varies_under_one_question_is_its_input():
    words = {"Merci": "Thanks", "Chat": "Cat", "Pain": "Bread"}
    records = [{"instruction": "In English", "source": word, "output": words[word]} for word in words]
    for text in (lines(*records), table(records[0], *(record.values() for record in records))):
        with pytest.raises(keytune.InputError, match=r"questions repeat.*`source`"):
            read(text)
    for change in (lambda word: {"source": "mine", "id": word}, lambda word: {"instruction": f"Say {word}"}):
        assert len(read(lines(*(record | change(record["source"]) for record in records))).examples) == 3


def test_an_error_names_the_files_own_field():
    with pytest.raises(keytune.InputError, match="item 1 has a bad `contents`"):
        read(lines({"contents": [{"role": "user", "parts": [{"text": "a"}]}]}))
    with pytest.raises(keytune.InputError, match="line 2 has a bad `Sprache`"):
        keytune.parse_examples(f"Text,Sprache\na,{'b' * 65}".encode())


def test_all_that_a_question_is_about_is_kept():
    record = {"instruction": "sort", "input": "[]", "context": 0, "output": "[]"}
    assert read(lines(record)).examples == [Conversation(said("sort\n\n[]\n\n0", "[]"))]


@pytest.mark.parametrize(
    "record",
    [
        PAIR | {"label": False},
        PAIR | {"label": 0},
        PAIR | {"Label": "False"},
        PAIR | {"kto_tag": False},
        PAIR | {"weight": 0.0},
        PAIR | {"rejected": True},
        PAIR | {"chosen": False},
        PAIR | {"status": "rejected"},
        {"prompt": "a", "rejected": "b"},
        {"prompt": "a", "chosen": "b", "rejected": "b"},
        {"messages": said("a", "b"), "rejected": said("a", "b")},
    ],
    ids=str,
)
def test_an_unwanted_answer_is_left_out_and_counted(record):
    parsed = read(lines(record, {"prompt": "a", "chosen": "no", "rejected": "yes"}))
    assert (parsed.examples, parsed.files[0].untyped) == ([Preference("a", "no", "yes")], 1)


def test_the_reported_files():
    def examples(name):
        return keytune.read_examples(CASES / name, chats=True)

    assert examples("unwanted-answer-1.jsonl") == [
        Conversation(said("When does the bakery shut?", "It shuts at five."))
    ]
    assert examples("data-set-refused-1.jsonl") == [
        Conversation(said("Which bin goes out tonight?", "The brown one."))
    ]
    assert examples("answer-column-1.csv") == [
        Conversation(said("Is the pool open today?", "Yes until six")),
        Conversation(said("May I bring a guest?", "One guest is fine")),
    ]
    with pytest.raises(keytune.InputError, match="`images`"):
        examples("lost-field-1.jsonl")


def test_what_stands_beside_the_list_is_not_dropped():
    assert len(read(json.dumps({"version": 2, "train": [PAIR], "test": [PAIR]})).examples) == 1
    assert read(json.dumps({"messages": [{"message": "a", "response": "b"}]})).examples == [
        Conversation(said("a", "b"))
    ]
    with pytest.raises(keytune.InputError, match=r"more than the list `data`.*`system`"):
        read(json.dumps(SYSTEM | {"data": [PAIR]}))


def table(*rows, separator=","):
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows(rows)
    return file.getvalue()


@pytest.mark.parametrize("name", ["set.csv", None])
@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize(
    "header",
    [("Question", "Answer"), ("user", "assistant"), ("User Input", "Bot response"), ("text", "reply")],
)
def test_a_table_of_questions_and_answers_is_a_set_of_chats(header, separator, name):
    rows = [("0", "a, or b; c?", ANSWER, "TRUE"), (), ("1", "d", "go away", "FALSE"), ("2", "e", "", "")]
    text = table(["Our questions"], ("", *header, "label"), *rows, separator=separator)
    parsed = read(text, name=name)
    assert (parsed.examples, parsed.files[0].untyped) == ([Conversation(said("a, or b; c?", ANSWER))], 2)
    with pytest.raises(keytune.InputError, match="it is a data set"):
        keytune.parse_examples(text.encode(), name=name)


def test_a_spreadsheets_empty_columns_and_short_rows_do_no_harm():
    parsed = read(table(["question", "answer", *[""] * 300], ["a", "b", *[""] * 300], ["c"]))
    assert (parsed.examples, parsed.files[0].untyped) == ([Conversation(said("a", "b"))], 1)


def test_a_cell_may_hold_messages_as_json():
    assert read(table(["messages"], [json.dumps(MESSAGES)])).examples == [EXPECTED]
    with pytest.raises(keytune.InputError, match="line 2 has a list in a cell"):
        read(table(["prompt", "chosen"], ["a", repr([BAD])]))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("question,answer,image\na,b,private", "line 2 .*`image`"),
        ("question,answer,answer\na,b,private", "`answer #3`"),
        ("question,answer,\na,b,private", "no plain name"),
        ("question,answer\na, or b?,private", "line 2 has more cells"),
        ("question,answer," + ",".join(map(str, range(200))), "over 200 columns"),
        ("message,intent\na,private", "line 2 .*`intent`"),
        ("Date,Message,Agent answer\n2024-01-01,a,private", "line 2 .*`Agent answer`"),
        ("date,text,summary\n2024-01-01,a,private", "line 2 .*`summary`"),
        (lines({"sentence": "a", "label": 1}), "item 1 .*`label`"),
    ],
)
def test_a_column_that_would_be_lost_is_refused(text, cause):
    with pytest.raises(keytune.InputError, match=cause):
        read(text)


def test_messages_stay_messages_for_a_chat_model():
    mine = [Example("mine")]
    assert (
        read(lines({"text": "Ben's", "type": "received"}, {"text": "mine", "type": "sent"})).examples == mine
    )
    assert read("text,is_from_me\nBen's,0\nmine,1").examples == mine
    assert read("id,text\n1,mine").examples == mine
    for dated in (
        "Datum,Uhrzeit,Text\n24.12.2025,18:30,mine",
        lines({"text": "mine", "ts": 1766601000}),
        "ID,Timestamp,Contents,Attachments\n1,2025-12-24 18:30:00,mine,https://example.org/a.png",
    ):
        assert [(type(example), example.text) for example in read(dated).examples] == [(Example, "mine")]
    assert read("sender,text\nuser,a").examples == [Example("a")]
    with pytest.raises(keytune.SenderError):
        read(lines({"text": "a notice"}, {"sender": "Ben", "text": "a"}, {"sender": "Anna", "text": "b"}))


@pytest.mark.parametrize(
    "record",
    [
        *(FORMS[form] for form in ("alpaca", "sharegpt", "completion", "preference", "old fields kept")),
        {"message": "a", "response": "b"},
        {"messages": said("a")},
        {"messages": [BAD]},
        {"messages": said("a"), "chosen": "b", "rejected": "c"},
    ],
)
def test_a_keyboard_learns_neither_side_of_a_data_set(record):
    with pytest.raises(keytune.InputError, match=r"it is a data set.*chat model"):
        keytune.parse_examples(lines(record).encode())


def test_a_message_that_is_a_reply_is_no_data_set():
    for record in ({"text": "a", "reply": True}, {"text": "a", "bot": False}):
        assert keytune.parse_examples(lines(record).encode()).examples == [Example("a")]
    assert keytune.parse_examples(b"sender,text,reply\nme,a,12").examples == [Example("a")]


@pytest.mark.slow
def test_the_library_learns_no_unwanted_answer_and_says_so(tmp_path, out):
    base = chat_model(tmp_path)[0]
    unwanted = {"prompt": "the dog", "completion": "the cake", "label": False}
    job = {"model": base, "settings": {"steps": 1, "gate": False, "threads": 1}}
    report = keytune.tune([unwanted, PAIR], output=out, **job)
    keytune.tune([PAIR], output=tmp_path / "alone.gguf", **job)
    assert Stored(out).data == Stored(tmp_path / "alone.gguf").data
    assert "Left out 1 of the chats. An answer that is marked as unwanted is not learned." in report.notes


@pytest.mark.slow
def test_the_service_holds_posts_and_imports_to_the_same_rules(server, tmp_path):
    model = server.owner.post("/v1/models", content=chat_model(tmp_path)[0].read_bytes()).json()["id"]
    session, keyboard = server.session(model=model), server.session()
    refused = [PAIR | {"label": False}, PAIR | {"images": ["a"]}, {"text": "a", "summary": "b", "time": 1}]
    receipt = session.add([*refused, FORMS["preference"] | {"id": "a", "time": 1, "locale": "en"}])
    for skipped, cause in zip(receipt["skipped"], ["unwanted", "`images`", "`summary`"], strict=True):
        assert cause in skipped["reason"]
    for name in ("unwanted-answer-1.jsonl", "answer-column-1.csv"):
        session.post("/imports", content=(CASES / name).read_bytes())
    assert [example["text"] for example in session.get("/examples").json()["examples"]] == [
        "May I bring a guest?\nOne guest is fine",
        "Is the pool open today?\nYes until six",
        "When does the bakery shut?\nIt shuts at five.",
        PREFERENCE.text,
    ]
    assert "`images`" in session.post("/imports", content=(CASES / "lost-field-1.jsonl").read_bytes()).text
    assert keyboard.add([FORMS["alpaca"], {"text": "a", "response": "b"}])["added"] == 0
    assert "data set" in keyboard.post("/imports", content=(CASES / "answer-column-1.csv").read_bytes()).text
