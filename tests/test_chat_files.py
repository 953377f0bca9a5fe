"""Reading data sets of conversations, instructions and documents."""

import json

import pytest

import keytune
from chats import said
from keytune import Conversation, Document, Example

ANSWER = "line one\n\n  line two, café"
EXPECTED = Conversation([("system", "be brief"), ("user", "ask\n\nthis"), ("assistant", ANSWER)])
MESSAGES = [{"role": "system", "content": "be brief"}, *said("ask\n\nthis", ANSWER)]
PARTS = [{"type": "text", "text": "ask\n\n"}, {"type": "text", "text": "this"}]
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
}


def lines(*records):
    return "\n".join(json.dumps(record, ensure_ascii=False) for record in records)


def read(text, encoding="utf-8", **options):
    return keytune.parse_examples(text.encode(encoding), chats=True, **options)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_conversation_however_it_is_saved(form):
    record = FORMS[form]
    untidy = f"\ufeff\n{lines(record)}\n\n{lines(record)}\n".replace("\n", "\r\n")
    for parsed in (
        read(lines(record, record)),
        read(untidy),
        read(lines(record, record), "utf-16"),
        read(json.dumps([record, record], indent=2)),
        read(json.dumps({"data": [record, record]})),
    ):
        assert (parsed.format, parsed.examples) == ("chats", [EXPECTED] * 2)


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
        ({"messages": [{"role": "assistant", "tool_calls": ["private"]}]}, "`tool_calls` would be lost"),
        ({"question": "private", "choices": ["a", "b"], "answer": 1}, "`choices` would be lost"),
        ({"question": "private", "answer": ["a", "b"]}, "not a list"),
        ({"messages": [{"role": "assistant", "content": "private", "weight": 0}]}, "weight"),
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
