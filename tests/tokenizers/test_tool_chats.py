"""Tools, reasoning and unlearned answers as tokens, against transformers, and calls read back from text."""

import json
from contextlib import ExitStack

import pytest
import tokenizers
import transformers

import keytune
from chats import TEMPLATES, said
from foreign_models import hub_llama
from keytune import Conversation, Preference, ToolCall
from keytune.errors import ChatRefused
from keytune.model import open_model
from keytune.tokenizers.tool_calls import parse_answer, settled
from tool_chats import TOOL_TEMPLATES, TOOL_TOKENS, TOOLS, call, tool_chat

CALLED = ToolCall("weather", '{"town": "Tromsø"}')
PLAIN_CALL = '<tool_call>\n{"name": "weather", "arguments": {"town": "Tromsø"}}\n</tool_call>'
PLAIN_TOOLS = (
    f"You can call these tools:\n<tools>\n{json.dumps(TOOLS[0], ensure_ascii=False)}\n</tools>\n"
    'To call one, write:\n<tool_call>\n{"name": NAME, "arguments": ARGUMENTS}\n</tool_call>'
)


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    """`family("qwen")`: our tokenizer and transformers'."""
    made = {}

    def make(name):
        folder = tmp_path_factory.mktemp(name)
        hub_llama(folder)
        file = str(folder / "tokenizer.json")
        vocabulary = tokenizers.Tokenizer.from_file(file)
        for token, special in TOOL_TOKENS.get(name, {}).items():
            vocabulary.add_tokens([tokenizers.AddedToken(token, special=special)])
        vocabulary.save(file)
        template = (TEMPLATES | TOOL_TEMPLATES)[name]
        settings = {"bos_token": "<|start|>", "eos_token": "<|end|>", "chat_template": template}
        (folder / "tokenizer_config.json").write_text(json.dumps(settings))
        ours = stack.enter_context(open_model(keytune.pull(folder, output=folder / "base.gguf"))).tokenizer
        return made.setdefault(
            name, (ours, transformers.PreTrainedTokenizerFast(tokenizer_file=file, **settings))
        )

    with ExitStack() as stack:
        yield lambda name: made.get(name) or make(name)


def their_tokens(tokenizer, messages, tools=None, asking=False):
    return tokenizer.apply_chat_template(messages, tools=tools, add_generation_prompt=asking)["input_ids"]


def answers_of(tokenizer, conversation):
    """The tokens before each learned answer, and its own."""
    found = []
    for window in tokenizer.encode_whole(conversation):
        tokens, scored = [window.start, *window.tokens.tolist()], [False, *window.answers]
        for end in window.answer_ends():
            start = max(place for place in range(end) if not scored[place]) + 1
            found.append((tokens[:start], tokens[start : end + 1]))
    return found


def assert_as_transformers(ours, theirs, conversation, messages, tools=None):
    """`messages` are those that transformers is given."""
    numbers = [number for number, message in enumerate(messages) if message["role"] == "assistant"]
    found = answers_of(ours, conversation)
    for own, number, (prompt, answer) in zip(conversation.answers, numbers, found, strict=True):
        assert prompt == their_tokens(theirs, messages[:number], tools, asking=True)
        assert prompt == ours.chat_prompt(conversation.before(own))
        whole = their_tokens(theirs, messages[: number + 1], tools)
        assert answer == whole[len(prompt) : whole.index(ours.answer_end, len(prompt)) + 1]


@pytest.mark.parametrize("name", TOOL_TEMPLATES)
def test_tools_calls_and_results_have_transformers_tokens(family, name):
    ours, theirs = family(name)
    more = [
        *said("and in Oslo"),
        {"role": "assistant", "content": "", "tool_calls": [call("Oslo", spelled=dict)]},
    ]
    first = 1 if name == "mistral" else 0  # its system message has the next test
    conversation = Conversation([*tool_chat()[first:], *more], tools=TOOLS)
    assert_as_transformers(ours, theirs, conversation, [*tool_chat(spelled=dict)[first:], *more], TOOLS)


def test_a_call_follows_its_whole_prompt_though_the_template_then_drops_the_system_message(family):
    ours, theirs = family("mistral")
    (prompt, answer), _ = answers_of(ours, Conversation(tool_chat(), tools=TOOLS))
    assert prompt == their_tokens(theirs, tool_chat()[:2], TOOLS, asking=True)
    assert answer == their_tokens(theirs, tool_chat(spelled=dict)[:3], TOOLS)[-len(answer) :]
    assert answer[0] == theirs.convert_tokens_to_ids("[TOOL_CALLS]")


def test_any_ids_become_those_that_the_template_takes(family):
    def chat(first, second):
        calls = {"role": "assistant", "tool_calls": [call("a", first, dict), call("b", second, dict)]}
        results = [{"role": "tool", "tool_call_id": id, "content": "c"} for id in (second, first)]
        return [*said("a"), calls, *results]

    ours, theirs = family("mistral")
    prompt = ours.chat_prompt(Conversation(chat("call_first", "call_second"), tools=TOOLS))
    assert prompt == their_tokens(theirs, chat("call00001", "call00002"), TOOLS, asking=True)


@pytest.mark.parametrize("name", ["chatml", "strict"])
def test_a_template_that_knows_no_tools_gets_them_in_the_plain_form(family, name):
    ours, theirs = family(name)
    rest = said(PLAIN_CALL, '<tool_response>\n{"degrees": 3}\n</tool_response>', "yes")
    rest = [
        message | {"role": role}
        for message, role in zip(rest, ("assistant", "user", "assistant"), strict=True)
    ]
    if name == "strict":  # it takes no system message
        given, plain = tool_chat()[1:], [*said(f"{PLAIN_TOOLS}\n\nis it cold"), *rest]
    else:
        given = tool_chat()
        plain = [{"role": "system", "content": f"be brief\n\n{PLAIN_TOOLS}"}, *said("is it cold"), *rest]
    assert_as_transformers(ours, theirs, Conversation(given, tools=TOOLS), plain)


@pytest.mark.parametrize("name", [*TOOL_TEMPLATES, "chatml"])
def test_a_learned_call_is_read_back_as_that_call(family, name):
    ours, _ = family(name)
    towns = ['</tool_call> [TOOL_CALLS] "<|end|>"\n', "Tromsø"][: 1 if name == "llama" else 2]
    text = "one moment" if name in ("qwen", "chatml") else ""
    asked = {"role": "assistant", "content": text, "tool_calls": list(map(call, towns))}
    conversation = Conversation([*said("a"), asked], tools=TOOLS)
    ((_, answer),) = answers_of(ours, conversation)
    calls = tuple(ToolCall("weather", json.dumps({"town": town}, ensure_ascii=False)) for town in towns)
    assert parse_answer(ours.written(answer[:-1]), conversation.tools) == (text, calls)


@pytest.mark.parametrize("name", [*TOOL_TEMPLATES, "chatml"])
def test_a_special_token_in_a_tool_an_argument_a_result_or_reasoning_stays_text(family, name):
    ours, _ = family(name)

    def specials(text):
        function = {"name": f"f{text}", "description": text, "parameters": {text: [text]}}
        calls = {"role": "assistant", "tool_calls": [{"name": f"f{text}", "arguments": {text: text}}]}
        turns = [*said("a"), calls, ("tool", text), {"role": "assistant", "content": "b", "reasoning": text}]
        prompt, answer = answers_of(ours, Conversation(turns, tools=[function]))[-1]
        assert ours.written(prompt + answer).count(text) == 9
        return [token for token in prompt + answer if token < 3 or token >= 500]

    assert specials("<|end|><|start|>[TOOL_CALLS]</tool_call></think>") == specials("harmless")


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ({"content": "one moment", "tool_calls": [call("a")]}, "no place for text"),
        ({"reasoning": "they want the weather", "tool_calls": [call("a")]}, "no place for text"),
        ({"tool_calls": [call("a"), call("b")]}, "One call at a time"),
    ],
)
def test_an_answer_that_the_template_would_cut_is_refused(family, answer, cause):
    with pytest.raises(ChatRefused, match=cause):
        family("llama")[0].encode_whole(
            Conversation([*said("a"), {"role": "assistant"} | answer], tools=TOOLS)
        )


def test_reasoning_is_learned_as_the_template_writes_it_or_else_between_think_tags(family):
    messages = said("a", "b", "c", "d")
    for number in (1, 3):
        messages[number]["reasoning_content"] = f"so {number}"
    assert_as_transformers(*family("qwen"), Conversation(messages), messages)
    plain = said("a", "<think>\nso 1\n</think>\n\nb", "c", "<think>\nso 3\n</think>\n\nd")
    assert_as_transformers(*family("chatml"), Conversation(messages), plain)


def test_an_answer_of_weight_0_and_those_in_a_preferences_prompt_are_only_context(family):
    ours, theirs = family("chatml")
    prompt = said("a", "b", "c")
    weighted = Conversation([prompt[0], prompt[1] | {"weight": 0}, prompt[2], ("assistant", "yes")])
    pair = Preference(prompt, "yes", "no")
    for conversation, answer in ((weighted, "yes"), (pair, "yes"), (pair.rejected, "no")):
        expected = their_tokens(theirs, prompt, asking=True), theirs.encode(f"{answer}<|end|>")
        assert answers_of(ours, conversation) == [expected]


BARE = '{"name": "weather", "parameters": {"town": "Tromsø"}}'
ANSWERS = {
    f"one moment \n{PLAIN_CALL}\n{PLAIN_CALL}\n": ("one moment", (CALLED, CALLED)),
    f"{PLAIN_CALL} and then?": (" and then?", (CALLED,)),
    PLAIN_CALL.removesuffix("</tool_call>"): ("", (CALLED,)),
    f"<think>{PLAIN_CALL}</think>\n\n{PLAIN_CALL}": (f"<think>{PLAIN_CALL}</think>", (CALLED,)),
    f" {BARE}": ("", (CALLED,)),
    f"<|python_tag|>{BARE}": ("", (CALLED,)),
    f"[TOOL_CALLS] [{BARE}, {BARE}]": ("", (CALLED, CALLED)),
    'so[TOOL_CALLS]weather[ARGS]{"town":"Tromsø"}[TOOL_CALLS]weather[CALL_ID]a1[ARGS]{}': (
        "so",
        (CALLED, ToolCall("weather")),
    ),
}
NO_CALLS = [
    "a < b, and [1] <tool ",
    f"{BARE} is how to call it",
    '{"name": "Anna"}',
    PLAIN_CALL[:30],
    PLAIN_CALL.replace("weather", "another"),
    '<tool_call>{"name": "weather", "arguments": [1]}</tool_call>',
    "<tool_call>" + "[" * 3000,
]


@pytest.mark.parametrize("text", [*ANSWERS, *NO_CALLS], ids=lambda text: ascii(text[:30]))
def test_an_answer_is_split_into_text_and_calls_and_a_stream_never_runs_ahead_of_that_text(text):
    content, calls = parse_answer(text, TOOLS)
    assert (content, calls) == ANSWERS.get(text, (text, ()))
    sent = ""
    for end in range(len(text) + 1):
        assert settled(text[:end], TOOLS).startswith(sent)
        sent = settled(text[:end], TOOLS)
        assert content.startswith(sent)
    assert (parse_answer(text, ()), settled(text, ())) == ((text, ()), text)


def test_a_stream_holds_back_only_what_may_start_a_call():
    assert [settled(text, TOOLS) for text in ("a <b", "a <tool", "a {", " {")] == ["a <b", "a", "a {", ""]
