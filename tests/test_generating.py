"""`Generator`, against transformers, PEFT and llama.cpp."""

import copy
import json
import shutil
from contextlib import closing

import llama_cpp
import peft
import pytest
import tokenizers
import torch

import keytune
from chats import chat_model, said
from keytune.engine.decoder import Decoder
from reciting import ANSWERS, CALL, TOOLS

PARTY = said("party")


@pytest.fixture(scope="module")
def chat(tmp_path_factory):
    made = chat_model(tmp_path_factory.mktemp("chat"), initializer_range=0.15, max_position_embeddings=600)
    made[2].backend_tokenizer.decoder = tokenizers.decoders.ByteLevel()
    return made


@pytest.fixture(scope="module")
def generator(chat):
    with keytune.Generator(chat[0], threads=1) as loaded:
        yield loaded


@pytest.fixture(scope="module")
def reciter(reciting):
    with keytune.Generator(reciting, threads=1) as loaded:
        yield loaded


def their_answer(model, tokenizer, messages, tokens):
    prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
    length = prompt["input_ids"].shape[1]
    written = model.generate(**prompt, max_new_tokens=tokens, do_sample=False)[0, length:]
    return tokenizer.decode(written, skip_special_tokens=True), length


def test_each_turn_of_a_conversation_is_transformers_greedy_answer(chat, generator):
    messages = []
    for question in "is the gym open", "see you at the shop " * 30, "and the bus":
        messages.append({"role": "user", "content": question})
        answer = generator.generate(messages, max_tokens=25)
        assert (answer.text, answer.prompt_tokens) == their_answer(*chat[1:], messages, 25)
        assert generator.generate(keytune.Conversation(messages), max_tokens=25) == answer
        messages.append({"role": "assistant", "content": answer.text})


@pytest.mark.parametrize("output_type", ["f32", "q8_0"])
def test_an_adapter_writes_as_in_peft_and_llama_cpp(chat, generator, tmp_path, output_type):
    base = keytune.pull(chat[0].parent / "hub", output=tmp_path / "base.gguf", output_type=output_type)
    torch.manual_seed(0)
    config = peft.LoraConfig(r=4, lora_alpha=10, init_lora_weights=False, target_modules="all-linear")
    wrapped = peft.get_peft_model(copy.deepcopy(chat[1]), config)
    wrapped.save_pretrained(tmp_path / "peft")
    lora = keytune.export_adapter(tmp_path / "peft", model=base, output=tmp_path / "l.gguf", format="gguf")
    messages = said("is the gym open")
    answers = {
        keytune.generate(messages, model=base, adapter=adapter, max_tokens=8, threads=1).text
        for adapter in (tmp_path / "peft", lora)
    }
    assert generator.generate(messages, max_tokens=8).text not in answers
    if output_type == "f32":
        assert answers == {their_answer(wrapped, chat[2], messages, 8)[0]}
    else:
        options = {"verbose": False, "n_threads": 1, "n_threads_batch": 1, "type_k": 0, "type_v": 0}
        with closing(llama_cpp.Llama(str(base), lora_path=str(lora), **options)) as theirs:
            prompt = chat[2].apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
            tokens = [token for _, token in zip(range(8), theirs.generate(prompt, temp=0), strict=False)]
        assert answers == {chat[2].decode(tokens, skip_special_tokens=True)}


def test_pieces_are_whole_characters(reciter):
    stream = reciter.stream(PARTY)
    pieces = list(stream)
    assert "".join(pieces) == stream.generation.text == ANSWERS["party"]
    assert 5 < len(pieces) < stream.generation.tokens
    assert stream.generation.finished


@pytest.mark.parametrize(
    ("stop", "text"),
    [
        ("END ", "Zoë 🎉 世界 one\u2028two ENDLESS "),
        (["three", "🎉 世"], "Zoë "),
        (["ne", "one"], "Zoë 🎉 世界 "),
        ("Z", ""),
        ("three and more", ANSWERS["party"]),
    ],
)
def test_no_piece_has_a_part_of_a_stop_string(reciter, stop, text):
    stream = reciter.stream(PARTY, stop=stop)
    assert ("".join(stream), stream.generation.text, stream.generation.finished) == (text, text, True)


def test_a_tools_call_is_no_text(reciter):
    stream = reciter.stream(said("weather"), tools=TOOLS)
    assert "".join(stream) == "I will look."
    answer = stream.generation
    assert answer.tool_calls == [keytune.ToolCall("weather", '{"city": "Köln"}')]
    assert reciter.generate(keytune.Conversation(said("weather"), tools=TOOLS)) == answer
    sent = answer.model_dump_json()
    assert json.loads(sent)["tool_calls"] == [{"name": "weather", "arguments": '{"city": "Köln"}'}]
    assert keytune.Generation.model_validate_json(sent) == answer
    cut = reciter.generate(said("weather"), tools=TOOLS, max_tokens=answer.tokens - 20)
    assert (cut.tool_calls, cut.finished, CALL[:15] in cut.text) == ([], False, True)


def test_a_closed_stream_computes_no_more_and_two_can_take_turns(reciter, monkeypatch):
    first, second = reciter.stream(PARTY), reciter.stream(said("colours"))
    with first, second:
        ours, others = map("".join, zip(*((next(first), next(second)) for _ in range(6)), strict=True))
    assert (ANSWERS["party"].startswith(ours), ANSWERS["colours"].startswith(others)) == (True, True)
    monkeypatch.delattr(Decoder, "logits")
    assert (list(first), first.generation.text, first.generation.finished) == ([], ours, False)


def test_it_writes_no_further_than_the_models_context(generator):
    answer = generator.generate("see you at the gym\n" * 70, max_tokens=10**9)
    assert (answer.prompt_tokens + answer.tokens, answer.finished) == (600, False)


def test_it_needs_its_file_only_to_load_and_its_streams_end_with_it(reciting, tmp_path):
    path = shutil.copy(reciting, tmp_path / "copy.gguf")
    with keytune.Generator(path, threads=1) as generator:
        path.write_bytes(b"")
        stream = generator.stream(PARTY)
        assert ANSWERS["party"].startswith(next(stream))
    assert list(stream) == []
    with pytest.raises(keytune.InputError, match="closed"):
        generator.generate(PARTY)


@pytest.mark.parametrize(
    ("prompt", "options", "cause"),
    [
        ("private", {"max_tokens": 0}, "max_tokens"),
        ("private", {"temperature": float("nan")}, "temperature"),
        ("private", {"stop": ["private", ""]}, "stop"),
        ("private", {"top_k": 5}, "top_k"),
        ("private", {"tools": TOOLS}, "only a conversation"),
        ("private " * 20_000, {}, "160,000 characters"),
        (said("private " * 20_000), {}, "160,000 characters"),
        ([], {}, "at least one message"),
        (["private"], {}, "role"),
        (None, {}, "not NoneType"),
        (said("private")[0], {}, "not dict"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_is_refused_at_once_and_without_its_text(generator, prompt, options, cause):
    with pytest.raises(keytune.InputError, match=cause) as refusal:
        generator.stream(prompt, **options)
    assert "private" not in str(refusal.value)
