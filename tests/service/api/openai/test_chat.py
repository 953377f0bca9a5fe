"""Chat completions, through the official client, from one model that a job has tuned."""

import json
from functools import partial

import openai
import pytest
import torch
from tokenizers.decoders import ByteLevel

from chats import said
from live_server import serving
from openai_api import UNJUDGED, add_base, client_of, ended, start, upload

QUESTION = said("is the rain or the sun here")
ANSWER = "yes\nsee you"
TOOLS = [{"type": "function", "function": {"name": "look"}}]


def calling(question):
    calls = [{"function": {"name": "look", "arguments": json.dumps({"at": at})}} for at in ("me", "you")]
    results = [{"role": "tool", "content": "ok"}] * 2
    turns = [question, {"role": "assistant", "tool_calls": calls}, *results, said("", "all done")[1]]
    return {"messages": turns, "tools": TOOLS}


@pytest.fixture(scope="module")
def own_server(tmp_path_factory, chat):
    """Its client and its base, which outlast a test."""
    with serving(tmp_path_factory.mktemp("chat") / "home") as server, client_of(server) as client:
        yield client, add_base(server, chat[0])


@pytest.fixture(scope="module")
def tuned(own_server):
    client, base = own_server
    file = upload(client, [{"messages": said(QUESTION[0]["content"], ANSWER)}, calling(*QUESTION)])
    by_heart = UNJUDGED | {"steps": 200, "lr": 0.005}
    return ended(client, start(client, base, file, by_heart)).fine_tuned_model


@pytest.fixture
def ask_base(own_server):
    client, base = own_server
    return partial(client.chat.completions.create, model=base, messages=QUESTION, temperature=0)


@pytest.fixture
def ask(ask_base, tuned):
    return partial(ask_base, model=tuned)


def text_of(chunks):
    return "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)


@pytest.mark.slow
def test_the_tuned_model_answers_and_counts_as_transformers_does(ask, tuned, chat):
    answer = ask()
    (choice,) = answer.choices
    assert (answer.model, choice.message.content, choice.finish_reason) == (tuned, ANSWER, "stop")
    tokenizer = chat[2]
    asked = len(tokenizer.apply_chat_template(QUESTION, add_generation_prompt=True)["input_ids"])
    written = len(tokenizer.encode(ANSWER))
    usage = answer.usage
    assert (usage.prompt_tokens, usage.completion_tokens, usage.total_tokens) == (
        asked,
        written,
        asked + written,
    )


def test_the_base_answers_as_transformers_does(ask_base, chat):
    _, model, tokenizer = chat
    prompt = tokenizer.apply_chat_template(QUESTION, add_generation_prompt=True)["input_ids"]
    expected = model.generate(torch.tensor([prompt]), max_new_tokens=8, do_sample=False)[0, len(prompt) :]
    text = ByteLevel().decode(tokenizer.convert_ids_to_tokens(expected))
    assert text_of(ask_base(max_tokens=8, stream=True)) == text
    for limit in ("max_tokens", "max_completion_tokens"):
        (choice,) = ask_base(**{limit: 8}).choices
        assert (choice.message.content, choice.finish_reason) == (text, "length")


@pytest.mark.slow
def test_a_stream_adds_up_to_the_answer(ask):
    chunks = list(ask(stream=True))
    assert (chunks[0].choices[0].delta.role, text_of(chunks)) == ("assistant", ANSWER)
    assert [chunk.choices[0].finish_reason for chunk in chunks] == [None] * (len(chunks) - 1) + ["stop"]
    assert (len({chunk.id for chunk in chunks}), len(chunks) > 3) == (1, True)
    *rest, last = ask(stream=True, stream_options={"include_usage": True})
    assert (last.choices, last.usage) == ([], ask().usage)
    assert [chunk.to_dict()["usage"] for chunk in rest] == [None] * len(chunks)


def test_a_stream_ends_with_done(own_server):
    client, base = own_server
    create = client.chat.completions.with_streaming_response.create
    with create(model=base, messages=QUESTION, stream=True, max_tokens=2) as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        assert response.read().endswith(b"\n\ndata: [DONE]\n\n")


@pytest.mark.parametrize("stop", ["ee y", ["never", "ee y"]])
@pytest.mark.slow
def test_it_stops_before_a_stop(ask, stop):
    (choice,) = ask(stop=stop).choices
    assert (choice.message.content, choice.finish_reason) == ("yes\ns", "stop")
    assert text_of(ask(stop=stop, stream=True)) == "yes\ns"


def test_by_default_it_samples_and_a_seed_repeats_that(ask_base):
    def sampled(**options):
        return ask_base(max_tokens=8, temperature=None, **options).choices[0].message.content

    assert sampled(seed=-1) == sampled(seed=-1) != sampled(seed=1)
    assert sampled(seed=1, top_p=0) == ask_base(max_tokens=8).choices[0].message.content


@pytest.mark.slow
def test_it_calls_tools_and_takes_their_results(ask):
    (choice,) = ask(tools=TOOLS).choices
    calls = choice.message.tool_calls
    assert (choice.finish_reason, choice.message.content) == ("tool_calls", None)
    made = [(call.function.name, json.loads(call.function.arguments)) for call in calls]
    assert (made, calls[0].id != calls[1].id) == ([("look", {"at": "me"}), ("look", {"at": "you"})], True)
    results = [{"role": "tool", "tool_call_id": call.id, "content": "ok"} for call in calls]
    for message in (choice.message, choice.message.model_dump()):
        (after,) = ask(tools=TOOLS, messages=[*QUESTION, message, *results]).choices
        assert (after.message.content, after.message.tool_calls) == ("all done", None)

    chunks = list(ask(tools=TOOLS, stream=True))
    deltas = [call for chunk in chunks for call in chunk.choices[0].delta.tool_calls or ()]
    assert [(each.index, each.function.arguments) for each in deltas] == [
        (index, call.function.arguments) for index, call in enumerate(calls)
    ]
    assert (text_of(chunks), chunks[-1].choices[0].finish_reason) == ("", "tool_calls")
    assert len(ask(tools=TOOLS, parallel_tool_calls=False).choices[0].message.tool_calls) == 1
    assert ask(tools=TOOLS, tool_choice="none").choices[0].message.content == ANSWER


def test_an_option_that_has_its_default_value_is_taken(ask_base):
    defaults = {"n": 1, "presence_penalty": 0.0, "logprobs": False, "response_format": {"type": "text"}}
    assert ask_base(max_tokens=4, logit_bias=None, **defaults).choices == ask_base(max_tokens=4).choices


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("param", "options"),
    [
        ("n", {"n": 2}),
        ("frequency_penalty", {"frequency_penalty": 0.5}),
        ("logprobs", {"logprobs": True}),
        ("logit_bias", {"logit_bias": {"1": 100}}),
        ("response_format", {"response_format": {"type": "json_object"}}),
        ("store", {"store": True}),
        ("tool_choice", {"tools": TOOLS, "tool_choice": "required"}),
        ("tools", {"tools": [{"type": "custom", "custom": {"name": "look"}}]}),
        (
            "tools[0].function.strict",
            {"tools": [{"type": "function", "function": {"name": "f", "strict": True}}]},
        ),
        ("stop", {"stop": list("abcde")}),
        ("temperature", {"temperature": 3}),
        ("messages", {"messages": []}),
        ("messages", {"messages": [{"role": "quokkaqueen", "content": "hi"}]}),
        ("messages", {"messages": said([{"type": "image_url", "image_url": {"url": "quokkaqueen"}}])}),
        ("messages", {"messages": said("quokkaqueen " * 2000)}),
    ],
)
def test_what_it_cannot_honour_is_refused_by_name(ask_base, param, options, stream):
    with pytest.raises(openai.BadRequestError) as refused:
        ask_base(stream=stream, **options)
    assert refused.value.param == param
    assert "quokkaqueen" not in refused.value.response.text


def test_stream_options_need_a_stream_and_a_model_must_exist(ask_base):
    with pytest.raises(openai.BadRequestError, match="stream_options"):
        ask_base(stream_options={"include_usage": True})
    with pytest.raises(openai.NotFoundError) as refused:
        ask_base(model="gpt-4o")
    assert refused.value.code == "model_not_found"
