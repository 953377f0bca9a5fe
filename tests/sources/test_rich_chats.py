"""Tools, reasoning, weights and rejected answers: from a file, past the filter, and through the service."""

import hashlib
import json
import sqlite3
from contextlib import closing

import pytest

import keytune
from chats import chat_model, said, write_lines
from keytune import Conversation, Preference, ToolCall
from keytune.corpus.corpus import as_example
from keytune.data.documents import Turn
from keytune.data.privacy import Screen
from keytune.export.ledger import content_digest
from keytune_service.api.imports import _with_ids
from keytune_service.store.example_rows import columns_of, example_in
from live_server import on_disk
from tool_chats import TOOLS, WEATHER, call, tool_chat

ASKED, RESULT = {"name": "weather", "arguments": {"town": "Tromsø"}}, '{"degrees": 3}'
SHAREGPT = [
    ("human", "is it cold"),
    ("function_call", json.dumps(ASKED)),
    ("observation", RESULT),
    ("gpt", "yes"),
]


def read(*records):
    return keytune.parse_examples("\n".join(map(json.dumps, records)).encode(), chats=True).examples


def answering(**fields):
    return {"messages": [*said("a"), {"role": "assistant", "content": "b"} | fields]}


@pytest.mark.parametrize(
    "record",
    [
        {
            "messages": json.loads(
                json.dumps(tool_chat()).replace("abcdefgh1", "call_Ab3dEf9hIj2kLm4nOp6qRs8t")
            )
        }
        | {"tools": TOOLS, "tool_choice": "auto", "parallel_tool_calls": False},
        {
            "functions": [WEATHER],
            "messages": [
                *tool_chat()[:2],
                {"role": "assistant", "function_call": call("Tromsø")["function"]},
                {"role": "function", "name": "weather", "content": RESULT},
                tool_chat()[4],
            ],
        },
        {
            "tools": [{"type": "function"} | WEATHER],
            "prompt": [
                *tool_chat()[:2],
                {"role": "assistant", "tool_calls": [{"type": "function", "function": ASKED}]},
                {"role": "tool", "name": "weather", "content": {"degrees": 3}},
            ],
            "completion": "yes",
        },
        {
            "conversations": [{"from": name, "value": value} for name, value in SHAREGPT],
            "system": "be brief",
            "tools": json.dumps([WEATHER]),
        },
    ],
    ids=["openai", "older", "transformers", "sharegpt"],
)
def test_each_shape_of_tools_gives_the_same_conversation(record):
    (chat,) = read(record)
    assert chat.turns == (
        Turn("system", "be brief"),
        Turn("user", "is it cold"),
        Turn("assistant", "", (ToolCall("weather", '{"town": "Tromsø"}', "call00001"),)),
        Turn("tool", RESULT, tool_call_id="call00001"),
        Turn("assistant", "yes"),
    )
    assert (list(map(json.loads, chat.tools)), chat.answers) == (TOOLS, [2, 4])


@pytest.mark.parametrize("mark", [{"weight": 0}, {"weight": 0.0}, {"weight": "0"}, {"train": False}], ids=str)
def test_an_answer_of_weight_0_stays_as_context(mark):
    record = {
        "messages": [*answering(**mark)["messages"], *said("c"), {"role": "gpt", "content": "d", "weight": 1}]
    }
    (chat,) = read(record, answering(**mark))
    assert (chat.text, chat.answers) == ("a\nb\nc\nd", [3])


def test_alpacas_history_comes_between_the_system_message_and_the_question_and_is_learned():
    record = {
        "instruction": "e",
        "input": "",
        "output": "f",
        "system": "s",
        "history": [["a", "b"], ["c", "d"]],
    }
    assert read(record) == [Conversation([("system", "s"), *said(*"abcdef")])]


@pytest.mark.parametrize(
    "record",
    [
        *(answering(**{name: "it is so"}) for name in ("reasoning_content", "reasoning", "thinking")),
        answering(content=[{"type": "thinking", "thinking": "it is so"}, {"type": "text", "text": "b"}]),
        {"question": "a", "reasoning": "it is so", "answer": "b"},
    ],
)
def test_reasoning_belongs_to_its_answer(record):
    assert read(record)[0].turns == (Turn("user", "a"), Turn("assistant", "b", reasoning="it is so"))


@pytest.mark.parametrize(
    ("record", "prompt", "chosen", "rejected"),
    [
        ({"chosen": "The sky is blue.", "rejected": "The sky is black."}, "The sky is", " blue.", " black."),
        ({"chosen": said(*"abcd"), "rejected": said(*"abce")}, said(*"abc"), "d", "e"),
        (
            {
                side: f"\n\nHuman: a\n\nAssistant: b\n\nHuman: c\n\nAssistant: {side}"
                for side in ("chosen", "rejected")
            },
            *(said(*"abc"), "chosen", "rejected"),
        ),
        (
            {"conversations": [{"from": "human", "value": "a"}]}
            | {"chosen": {"from": "gpt", "value": "b"}, "rejected": {"from": "gpt", "value": "c"}},
            *"abc",
        ),
        (
            {"instruction": "c", "history": [["a", "b"]], "chosen": "d", "rejected": "e"},
            said(*"abc"),
            "d",
            "e",
        ),
        ({"messages": said("a", "b"), "rejected_response": "c"}, *"abc"),
        (
            {"chosen": tool_chat(), "rejected": [*tool_chat()[:2], ("assistant", "no")]},
            tool_chat()[:2],
            tool_chat()[2:],
            "no",
        ),
    ],
)
def test_a_preference_has_the_prompt_that_its_sides_share(record, prompt, chosen, rejected):
    assert read(record) == [Preference(prompt, chosen, rejected)]


def test_openais_preference_keeps_its_tools_on_both_sides():
    (pair,) = read(
        {
            "input": {"messages": tool_chat()[:2], "tools": TOOLS},
            "preferred_output": [tool_chat()[2]],
            "non_preferred_output": [{"role": "assistant", "content": "no idea"}],
        }
    )
    assert (pair.turns, pair.tools) == (Conversation(tool_chat()[:3]).turns, pair.rejected.tools)
    assert pair.rejected == Conversation([*tool_chat()[:2], ("assistant", "no idea")], tools=TOOLS)


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (answering(tool_calls=[{"name": "f", "arguments": '{"private'}]), "`arguments`.*must be JSON"),
        (answering(tool_calls=[{"name": "f", "arguments": ["private"]}]), "must be a JSON object"),
        (answering(tool_calls=[{"name": "f", "arguments": '{"private": NaN}'}]), "must be JSON"),
        (
            answering(tool_calls=[{"name": "f", "arguments": '{"private":' * 40 + "1" + "}" * 40}]),
            "at most 32 deep",
        ),
        (answering(tool_calls=[{"name": "f", "arguments": "[" * 100_000}]), "must be JSON"),
        (answering(tool_calls=[{"name": "f", "arguments": {"a": "private" * 20_000}}]), "100,000 characters"),
        (answering(tool_calls=[{"name": 'private"'}]), "without quotes"),
        (answering(tool_calls=[{"name": "f", "output": "private"}]), "`output` would be lost"),
        (answering(tool_calls=[call("private")] * 129), "at most 128"),
        (answering() | {"tools": "private"}, "`tools` must be JSON"),
        (
            answering() | {"tools": [{"name": "f", "description": "private" * 1000}] * 20},
            "100,000 characters",
        ),
        (answering() | {"history": ["private"]}, "`history` would be lost"),
        (answering() | {"reasoning": "private"}, "`reasoning` would be lost"),
        ({"chosen": said("private", "b"), "rejected": said("other", "c")}, "same question"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_malformed_or_too_large_is_refused_and_not_quoted(record, cause):
    with pytest.raises(keytune.InputError, match=f"item 1 .*{cause}") as raised:
        read(record)
    assert "private" not in str(raised.value)


PLACES = {
    "tool": lambda text: answering() | {"tools": [{"name": "f", "description": text}]},
    "default": lambda text: answering() | {"tools": [{"name": "f", "parameters": {"a": {"default": text}}}]},
    "arguments": lambda text: {"messages": tool_chat(town=text)},
    "result": lambda text: {
        "messages": [*tool_chat()[:3], ("tool", json.dumps({"a": text})), tool_chat()[4]]
    },
    "reasoning": lambda text: answering(reasoning=text),
    "rejected": lambda text: {"prompt": "a", "chosen": "b", "rejected": text},
    "rejected call": lambda text: answering() | {"rejected": tool_chat(town=text)[2]},
}


@pytest.mark.parametrize("place", PLACES)
def test_every_part_is_screened_digested_and_stored(place):
    harmless, secret, named = (
        as_example(PLACES[place](text)) for text in ("so", "my password is hunter22", "ask\nZoë\r\nfirst")
    )
    assert list(map(Screen(["zoë"]).reason, (harmless, secret, named))) == [None, "password", "forgotten"]
    assert content_digest(harmless, b"salt") != content_digest(named, b"salt")
    assert repr(harmless) != repr(named)  # a checkpoint's identity
    text, *_, turns = columns_of(named)
    assert example_in({"text": text, "turns": turns, "locale": None, "time": None}) == named
    assert "first" not in turns


def test_a_question_makes_a_secret_of_the_reply_whatever_lies_between_them():
    question = "what is the wifi password?"
    reasoned = Conversation(
        [("user", question), Turn("assistant", "marmalade", reasoning="I know that one.")]
    )
    for chat in (reasoned, Preference(question, "I cannot tell you that.", "marmalade")):
        assert Screen().reason(chat) == "password"


def test_a_tools_names_are_no_secrets_but_its_values_are():
    def reason(arguments, **password):
        properties = {"password": {"type": "string", "description": "The user's password"} | password}
        tool = {"name": "logInV2", "parameters": {"properties": properties, "required": ["password"]}}
        return Screen().reason(
            as_example(
                answering(tool_calls=[{"name": "logInV2", "arguments": arguments}]) | {"tools": [tool]}
            )
        )

    assert [reason({}), reason({}, default="hunter22"), reason({"password": "hunter22"})] == [
        None,
        *["password"] * 2,
    ]


def test_a_plain_chat_has_the_digests_and_the_row_that_release_0_1_1_gave_it():
    parsed = keytune.parse_examples(json.dumps(answering()).encode(), chats=True)
    (chat,) = parsed.examples
    turns = "(Turn(role='user', content='a'), Turn(role='assistant', content='b'))"
    assert repr(chat) == f"Conversation(text='a\\nb', locale=None, time=None, turns={turns})"
    assert (
        next(_with_ids(parsed)).id
        == hashlib.sha256(f"['a\\nb', None, None, {turns}]".encode()).hexdigest() + ":1"
    )
    assert columns_of(chat) == ("a\nb", None, None, None, None, '[["user", 1], ["assistant", 1]]')


@pytest.mark.slow
def test_the_service_keeps_limits_and_forgets_every_part(server, tmp_path):
    base = chat_model(tmp_path, max_position_embeddings=1024)[0]
    session = server.session(model=server.owner.post("/v1/models", content=base.read_bytes()).json()["id"])
    records = [make("ask Quillon") for make in PLACES.values()]
    weighted = {"messages": [*answering(weight=0)["messages"], *said("c", "d")]}
    assert session.add([*records, weighted])["added"] == len(records) + 1
    file = write_lines(tmp_path / "set.jsonl", records).read_bytes()
    assert [session.post("/imports", content=file).json()["added"] for _ in range(2)] == [len(records), 0]
    with closing(sqlite3.connect(server.home / "keytune.sqlite3")) as db:
        db.row_factory = sqlite3.Row
        stored = list(map(example_in, db.execute("SELECT * FROM examples ORDER BY arrival")))
    assert stored == read(*records, weighted, *records)

    refused = session.add(
        [make(text) for text in ("my password is hunter22", "so " * 33_333) for make in PLACES.values()]
    )
    assert (refused["added"], refused["private"]) == (0, {"password": len(PLACES)})
    assert session.post("/forget", json={"phrase": "quillon"}).json()["deleted"] == 2 * len(records)
    assert not on_disk(server, "Quillon")
