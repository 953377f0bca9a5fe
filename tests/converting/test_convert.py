"""Llamas from transformers as keyboard models, against transformers, SentencePiece, llama.cpp and gguf."""

import io
import json
import shutil
import string
from functools import cache

import gguf
import numpy as np
import pytest
import sentencepiece
import tokenizers
import torch
import transformers

import keytune
from commands import invoke
from engine_driver import our_logits
from factory import ARRAY, MESSAGES, STARTER_METADATA, STRING, TOKENIZER, UINT32, random_llama
from foreign_models import hub_llama
from references import Stored, llama_cpp_logits, relative_error

CONTROLS = "<XBU>", "<XBC>", "<XEC>"
LETTERS = tuple(f"<CHAR_{letter}>" for letter in string.ascii_uppercase)
SIZE = 600
TOKENS = [1, *np.random.default_rng(0).integers(3, SIZE, 40).tolist()]
NEXT_WORDS = ["base_v1", "inverted_space", "lora_finetunable_v1"]
CORRECTING = [*NEXT_WORDS[:2], "xbu_char_autocorrect_v1", "char_embed_mixing_v1", NEXT_WORDS[2]]
LLAMA_3 = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}


@cache
def trained_pieces(lines=tuple(MESSAGES), user_defined_symbols=CONTROLS + LETTERS, **options):
    """With SentencePiece's defaults, but for what the app demands."""
    usual = {
        "vocab_size": SIZE,
        "model_type": "bpe",
        "byte_fallback": True,
        "treat_whitespace_as_suffix": True,
        "user_defined_symbols": list(user_defined_symbols),
    }
    proto = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines), model_writer=proto, minloglevel=2, **usual | options
    )
    return proto.getvalue()


def trained(folder, proto=None, **options):
    model = hub_llama(folder, splitter=None, **{"vocab_size": SIZE} | options)
    (folder / "tokenizer.model").write_bytes(proto or trained_pieces())
    return model


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained") / "llama"
    trained(folder)
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "llama")


def their_logits(model):
    with torch.no_grad():
        return model(torch.tensor([TOKENS])).logits[0].numpy()


def pieces_in(path):
    proto = bytes(Stored(path).values["keyboardlm.ext_tokenizer_data"])
    return sentencepiece.SentencePieceProcessor(model_proto=proto)


def problems_of(folder, out, **options):
    with pytest.raises(keytune.KeyboardModelError) as refusal:
        keytune.convert(folder, language="en", output=out, **options)
    assert not [path for path in out.parent.iterdir() if path.is_file()]
    return refusal.value.problems


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"tie_word_embeddings": True, "dtype": torch.bfloat16},
        {"vocab_size": 640, "shard": "100KB"},
        {"vocab_size": 640, "tie_word_embeddings": True},
        {"rope_parameters": {"rope_type": "linear", "factor": 3.0, "rope_theta": 500.0}},
        {"family": "mistral"},
    ],
    ids=["untied", "tied", "padded", "padded-tied", "linear", "mistral"],
)
def test_logits_match_transformers_from_just_the_tensors_that_the_app_loads(tmp_path, out, options):
    expected = their_logits(trained(tmp_path / "llama", **options))[:, :SIZE]
    keytune.convert(tmp_path / "llama", language="en", output=out, output_type="f32")
    assert relative_error(our_logits(out, TOKENS), expected) < 1e-5
    assert relative_error(llama_cpp_logits(out, TOKENS), expected) < 3e-3
    weights = Stored(out).weights
    assert weights["output.weight"].shape == weights["token_embd.weight"].shape == (SIZE, 64)
    assert len(weights) == 3 + 2 * 9
    assert keytune.inspect(out).keyboard_problems == []


def test_the_command_writes_the_keyboards_keys(tmp_path, out):
    expected = their_logits(trained(tmp_path / "llama", tie_word_embeddings=True))
    result = invoke("convert", tmp_path / "llama", "--language", "DE_ch,en", "--language", "de", "-o", out)
    assert (result.returncode, result.stdout) == (0, f"Wrote {out}\n")
    assert "copied to output.weight" in result.stderr
    stored = Stored(out)
    keys = {key: (stored.values[key], *stored.types[key]) for key in stored.values if "keyboardlm" in key}
    assert keys == {
        "keyboardlm.languages": ("de en", STRING),
        "keyboardlm.features": (" ".join(CORRECTING), STRING),
        "keyboardlm.finetuning_count": (0, UINT32),
        "keyboardlm.history": ("", STRING),
        "keyboardlm.ext_tokenizer_type": ("sentencepiece", STRING),
        "keyboardlm.ext_tokenizer_data": (list(trained_pieces()), ARRAY, gguf.GGUFValueType.UINT8),
    }
    assert stored.values["tokenizer.ggml.tokens"] == pieces_in(out).id_to_piece(list(range(SIZE)))
    assert {kind.name for kind in stored.tensor_types.values()} == {"F32", "Q8_0"}
    assert relative_error(llama_cpp_logits(out, TOKENS), expected) < 0.06


def starter_in_transformers(folder):
    """A model that really learned the app's prompts, in the form in which its trainer would have it."""
    stored = Stored(keytune.FIRST_STARTER)
    heads = stored.values["llama.attention.head_count"]
    config = transformers.LlamaConfig(
        vocab_size=len(stored.weights["output.weight"]),
        hidden_size=stored.values["llama.embedding_length"],
        intermediate_size=stored.values["llama.feed_forward_length"],
        num_hidden_layers=stored.values["llama.block_count"],
        num_attention_heads=heads,
        num_key_value_heads=stored.values["llama.attention.head_count_kv"],
    )
    model = transformers.LlamaForCausalLM(config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, parameter in model.named_parameters():
        values = torch.tensor(stored.weights[names.get_name(name, [".weight"])])
        if "q_proj" in name or "k_proj" in name:
            values = values.view(-1, config.head_dim // 2, 2, config.hidden_size).transpose(1, 2)
        parameter.data = values.reshape(parameter.shape)
    model.save_pretrained(folder)
    (folder / "tokenizer.model").write_bytes(TOKENIZER)


def test_a_trained_model_suggests_and_corrects_as_before(tmp_path, out):
    starter_in_transformers(tmp_path / "llama")
    assert keytune.convert(tmp_path / "llama", language="en", output=out).notes == []
    for text, typed in [("thank you very", ""), ("I want to go to", "teh")]:
        before = keytune.predict(text, typed=typed, model=keytune.FIRST_STARTER)[0]
        after = keytune.predict(text, typed=typed, model=out)[0]
        assert (after.word, after.probability) == (before.word, pytest.approx(before.probability, abs=0.05))


@pytest.mark.parametrize("autocorrect", [True, False])
def test_it_can_be_tuned(folder, tmp_path, out, autocorrect):
    base = keytune.convert(folder, language="en", output=tmp_path / "base.gguf", autocorrect=autocorrect).path
    settings = {"steps": 12, "gate": False, "replay": 0, "lr": 0.01}
    report = keytune.tune(MESSAGES[:40], model=base, output=out, settings=settings)
    assert (report.keyboard_problems, report.finetuning_count) == ([], 1)
    assert report.last_loss < report.first_loss
    assert keytune.predict("see you at the", model=out)


@pytest.mark.parametrize(
    ("symbols", "autocorrect", "features", "note"),
    [
        (CONTROLS + LETTERS, True, CORRECTING, "may replace good words"),  # its weights are random
        ((*CONTROLS, "<XC0>", *LETTERS), True, [*CORRECTING, "xc0_swipe_typing_v1"], "may replace"),
        (CONTROLS + LETTERS, False, NEXT_WORDS, "no autocorrect"),
        (CONTROLS, False, NEXT_WORDS, "no autocorrect"),
        ((), True, NEXT_WORDS, "no autocorrect"),
    ],
)
def test_features_follow_the_tokens(folder, out, symbols, autocorrect, features, note):
    (folder / "tokenizer.model").write_bytes(trained_pieces(user_defined_symbols=symbols))
    conversion = keytune.convert(folder, language=["en"], output=out, autocorrect=autocorrect)
    assert sorted(Stored(out).values["keyboardlm.features"].split()) == sorted(features)
    assert [note in each for each in conversion.notes] == [True]


def test_a_unigram_tokenizer_of_another_script_predicts_and_says_what_it_cannot_do(folder, out):
    arabic = str.maketrans(
        string.ascii_lowercase, "".join(map(chr, [*range(0x627, 0x63B), *range(0x641, 0x647)]))
    )
    lines = tuple(line.lower().translate(arabic) for line in MESSAGES)
    proto = trained_pieces(lines, model_type="unigram", hard_vocab_limit=False)
    (folder / "tokenizer.model").write_bytes(proto)
    assert "a to z" in keytune.convert(folder, language="ar", output=out).notes[-1]
    assert pieces_in(out).serialized_model_proto() == proto
    assert relative_error(our_logits(out, TOKENS[:1]), llama_cpp_logits(out, TOKENS[:1])) < 0.06
    assert keytune.predict(lines[0], model=out)


def test_a_tokenizer_needs_a_token_for_the_space_alone(folder, out):
    renamed = trained_pieces().replace("\n\x03▁".encode(), "\n\x03▂".encode())  # a text of three bytes
    (folder / "tokenizer.model").write_bytes(renamed)
    assert ["lacks the token ▁" in problem for problem in problems_of(folder, out)] == [True]


@pytest.mark.parametrize("adds", [True, False])
@pytest.mark.parametrize("trims", [True, False])
def test_a_prompt_ends_in_one_space_whatever_the_tokenizers_settings(folder, out, adds, trims):
    proto = trained_pieces(add_dummy_prefix=adds, remove_extra_whitespaces=trims)
    (folder / "tokenizer.model").write_bytes(proto)
    notes = keytune.convert(folder, language="en", output=out, autocorrect=False).notes
    within_a_text = sentencepiece.SentencePieceProcessor(model_proto=proto).encode("see you at the gym")
    prompt = pieces_in(out).encode("see you at the ")
    assert prompt == within_a_text[: len(prompt)]
    assert "".join(pieces_in(out).id_to_piece(prompt)) == "see▁you▁at▁the▁"
    assert any("add_dummy_prefix" in note for note in notes) == (adds != trims)


def fast_tokenizer(proto):
    pieces = sentencepiece.SentencePieceProcessor(model_proto=proto)
    scored = [(pieces.id_to_piece(token), pieces.get_score(token)) for token in range(len(pieces))]
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer(tokenizers.models.Unigram(scored, 0))
    )


@pytest.mark.parametrize("file", ["tokenizer.json", "added_tokens.json", "tokenizer_config.json"])
def test_tokens_added_in_transformers_keep_their_ids(tmp_path, out, file):
    folder = tmp_path / "llama"
    proto = trained_pieces(user_defined_symbols=())
    added = [*CONTROLS, *LETTERS, "é" * 70]
    trained(folder, proto, vocab_size=SIZE + len(added))
    theirs = fast_tokenizer(proto)
    theirs.add_tokens([*added, "[PAD]"])  # the last has no embedding
    ids = theirs.get_added_vocab()
    decoder = {"added_tokens_decoder": {token: {"content": text} for text, token in ids.items()}}
    if file == "tokenizer.json":
        theirs.save_pretrained(folder)
    else:
        (folder / file).write_text(json.dumps(ids if file == "added_tokens.json" else decoder))
    assert keytune.convert(folder, language="en", output=out).features == CORRECTING
    assert pieces_in(out).piece_to_id(added) == theirs.convert_tokens_to_ids(added)
    assert llama_cpp_logits(out, TOKENS).shape[1] == len(pieces_in(out)) == SIZE + len(added)


def test_the_tokenizer_is_found_under_another_name_or_given(folder, out):
    own = (folder / "tokenizer.model").rename(folder / "de.MODEL")
    (folder / "old.model").write_bytes(trained_pieces(user_defined_symbols=()))
    assert "de.MODEL, old.model" in problems_of(folder, out)[0]
    assert keytune.convert(folder, language="de", output=out, tokenizer=own).features == CORRECTING
    (folder / "old.model").unlink()
    assert "--force" in invoke("convert", folder, "--language=de", "-o", out).stderr
    assert keytune.convert(folder, language="de", output=out, force=True).features == CORRECTING


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"treat_whitespace_as_suffix": False}, "treat_whitespace_as_suffix=True"),
        ({"byte_fallback": False}, "byte_fallback=True"),
        ({"bos_id": 2, "eos_id": 1}, "bos_id=1"),
        ({"bos_id": -1}, "bos_id=1"),
        ({"vocab_size": 561}, "fewer than 562 tokens"),
        ({"vocab_size": 601}, "600 embeddings, and its tokenizer 601 tokens"),
        ({"user_defined_symbols": CONTROLS}, "It lacks <CHAR_A> to <CHAR_Z>."),
        ({"user_defined_symbols": CONTROLS[:2] + LETTERS[:-1]}, "It lacks <XEC>, <CHAR_Z>."),
        ({"user_defined_symbols": LETTERS[:4] + CONTROLS + LETTERS[4:]}, "<CHAR_E> does not follow <CHAR_D>"),
        ({"unk_id": 3}, "<XBU> is token 0"),
    ],
)
def test_what_a_tokenizer_lacks_is_named(folder, out, options, words):
    (folder / "tokenizer.model").write_bytes(trained_pieces(**options))
    assert [words in problem for problem in problems_of(folder, out)] == [True]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"family": "qwen2"}, "not a Llama"),
        ({"head_dim": 24}, "head_dim"),
        ({"rope_parameters": LLAMA_3}, "Llama 3's RoPE scaling"),
        ({"attention_bias": True}, "attention_bias"),
        ({"vocab_size": 1024}, "1,024 embeddings, and its tokenizer 600 tokens"),
    ],
)
def test_what_a_network_lacks_is_named(tmp_path, out, options, words):
    trained(tmp_path / "llama", **options)
    assert [words in problem for problem in problems_of(tmp_path / "llama", out)] == [True]


@pytest.mark.parametrize(
    ("file", "content", "words"),
    [
        ("tokenizer.model", None, "--tokenizer"),
        ("tokenizer.model", "", "tokenizer.model cannot be used"),
        ("tokenizer.model", "version https://git-lfs", "tokenizer.model cannot be used"),
        ("model.safetensors", None, "no model.safetensors"),
        ("model.safetensors", "version https://git-lfs", "model.safetensors"),
        ("config.json", '{"model_type": "gpt2"}', "not a Llama"),
        ("config.json", "{", "config.json cannot be used"),
    ],
)
def test_a_missing_or_damaged_file_is_named(folder, out, file, content, words):
    (folder / file).unlink()
    if content is not None:
        (folder / file).write_text(content)
    assert [words in problem for problem in problems_of(folder, out)] == [True]


def test_another_tokenizer_of_the_same_size_is_noticed(folder, out):
    fast_tokenizer(trained_pieces(user_defined_symbols=())).save_pretrained(folder)
    assert ["disagree on token 3" in problem for problem in problems_of(folder, out)] == [True]


def test_the_command_lists_all_problems_at_once_and_keeps_the_old_file(tmp_path, out):
    proto = trained_pieces(
        vocab_size=400, byte_fallback=False, treat_whitespace_as_suffix=False, user_defined_symbols=CONTROLS
    )
    trained(tmp_path / "llama", proto, vocab_size=400, head_dim=24, mlp_bias=True, hidden_act="gelu")
    (tmp_path / "llama" / "model.safetensors").rename(tmp_path / "llama" / "pytorch_model.bin")
    shutil.copy(keytune.FIRST_STARTER, out)
    result = invoke("convert", tmp_path / "llama", "--language", "ar", "-o", out, "--force")
    heading, *lines = result.stderr.splitlines()
    assert (result.returncode, result.stdout, "nothing was written" in heading) == (2, "", True)
    named = "mlp_bias gelu head_dim save_pretrained vocab_size byte_fallback as_suffix --no-autocorrect"
    assert all(word in line for word, line in zip(named.split(), lines, strict=True))
    assert out.read_bytes() == keytune.FIRST_STARTER.read_bytes()


def test_wrong_arguments_and_commands_say_what_to_give(folder, out):
    for arguments, words in [
        (["convert", folder, "--language", "German"], "such as de"),
        (["convert", folder, "--language", ""], "such as de"),
        (["convert", folder, "--language", "de", "--output-type", "bf16"], "q8_0"),
        (["convert", folder / "model.safetensors", "--language", "de"], "save_pretrained"),
        (["convert", folder, "--language", "de", "--tokenizer", folder / "absent.model"], "absent.model"),
        (["import", folder, "--tokenizer", folder / "tokenizer.model"], "keytune convert"),
        (["pull", folder], "keytune convert"),
    ]:
        result = invoke(*arguments, "-o", out)
        assert (result.returncode, words in result.stderr, out.exists()) == (2, True, False), arguments


def test_inspect_finds_the_same_faults_in_a_gguf_from_elsewhere(tmp_path):
    features = STARTER_METADATA["keyboardlm.features"][0] + " xc0_swipe_typing_v1"
    proto = trained_pieces(add_dummy_prefix=False)
    metadata = {
        "keyboardlm.features": (features, STRING),
        "keyboardlm.ext_tokenizer_data": (list(proto), ARRAY, gguf.GGUFValueType.UINT8),
    }
    assert keytune.inspect(random_llama(tmp_path / "m.gguf", metadata=metadata)).keyboard_problems == [
        "it has more embeddings than its tokenizer has tokens",
        "its tokenizer drops or doubles the space at the end of a prompt",
        "it declares swipe typing without the token <XC0>",
    ]
