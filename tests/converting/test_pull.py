"""Hub models, against transformers, tokenizers and llama.cpp. The hub is a server on a real local socket."""

import hashlib
import importlib
import json
import os
import random
import shutil
import socket
import subprocess
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import gguf
import huggingface_hub.constants
import numpy as np
import pytest
import torch
import transformers

import keytune
from commands import invoke, run
from engine_driver import busy_adapter, loss_and_gradients, our_logits
from factory import ARRAY, MESSAGES, STARTER_METADATA, STRING, random_llama
from foreign_models import SPLITTERS, byte_level, hub_llama, sentence_pieces
from keytune.data.batch import Window
from keytune.files.token_list import SPLITTERS as SUPPORTED_SPLITTERS
from keytune.files.token_list import TokenList
from keytune.model import open_model
from keytune.tokenizers.llama_tokens import LlamaTokenizer
from references import Stored, llama_cpp_logits, relative_error

TOKENS = [1, *np.random.default_rng(0).integers(3, 500, 60).tolist()]
ODD_LINES = ["it's 12345 o'clock,  I'LL go", "naïve 日本語 🙂 ok", "tab\there", " ".join(MESSAGES)]
LLAMA_3 = {
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    hub_llama(path := tmp_path_factory.mktemp("hub") / "tiny-llama", tie_word_embeddings=True)
    return path


@pytest.fixture
def copy(folder, tmp_path):
    return shutil.copytree(folder, tmp_path / "copy")


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def their_logits(model, tokens):
    with torch.no_grad():
        return model(torch.tensor([tokens])).logits[0].numpy()


@pytest.mark.parametrize(
    "options",
    [
        {"tie_word_embeddings": True, "dtype": torch.bfloat16},
        {"head_dim": 24, "num_key_value_heads": 1, "dtype": torch.float16, "shard": "60KB"},
        {"rope_parameters": {"rope_type": "linear", "factor": 3.0, "rope_theta": 500.0}},
        {"rope_parameters": {"rope_type": "llama3", "rope_theta": 500.0, **LLAMA_3}},
    ],
    ids=["tied", "shards", "linear", "llama3"],
)
def test_logits_match_transformers(tmp_path, out, monkeypatch, options):
    expected = their_logits(hub_llama(tmp_path / "model", **options), TOKENS)
    keytune.pull(tmp_path / "model", output=out, output_type="f32")
    assert relative_error(our_logits(out, TOKENS), expected) < 1e-5
    assert relative_error(llama_cpp_logits(out, TOKENS), expected) < 3e-3
    monkeypatch.setenv("KEYTUNE_KERNELS", "portable")
    assert relative_error(our_logits(out, TOKENS), expected) < 1e-5


@pytest.mark.parametrize("kernels", ["", "portable"])
def test_gradients_under_rope_scaling_match_transformers(tmp_path, out, monkeypatch, kernels):
    model = hub_llama(
        tmp_path / "model", rope_parameters={"rope_type": "llama3", "rope_theta": 500.0, **LLAMA_3}
    )
    adapter = busy_adapter(keytune.pull(tmp_path / "model", output=out, output_type="f32"), ["attn_v"])
    for _, b in adapter.factors.values():
        b[:] = 0
    monkeypatch.setenv("KEYTUNE_KERNELS", kernels)
    _, (_, ours, *_) = loss_and_gradients(out, adapter, [[Window(np.array(TOKENS[1:], np.int32))]], 60)
    model(tokens := torch.tensor([TOKENS]), labels=tokens).loss.backward()
    whole = model.model.layers[0].self_attn.v_proj.weight.grad.numpy()
    assert relative_error(ours, adapter.gain * adapter.factors["blk.0.attn_v.weight"].a @ whole.T) < 1e-4


def test_a_ggufs_linear_rope_scaling_is_llama_cpps(tmp_path):
    scaled = random_llama(
        tmp_path / "m.gguf", metadata={"llama.rope.scaling.factor": (4.0, gguf.GGUFValueType.FLOAT32)}
    )
    assert relative_error(our_logits(scaled, TOKENS), llama_cpp_logits(scaled, TOKENS)) < 2e-3


@pytest.mark.parametrize("splitter", SPLITTERS)
def test_tokens_match_the_models_own_tokenizer_and_text_stays_text(copy, out, splitter):
    (theirs := byte_level(splitter)).save(str(copy / "tokenizer.json"))
    with open_model(keytune.pull(copy, output=out)) as model:
        ours = model.tokenizer
    for line in MESSAGES + ODD_LINES:
        assert ours.encode(line).tolist() == theirs.encode(line).ids
    for line in ("a <|start|> b<|end|><tool>", "x" * 50_000, "é" * 999, "a" + " " * 2000 + "b"):
        assert ours.decode(tokens := ours.encode(line).tolist()) == line
        assert not {*tokens} & {*theirs.get_added_tokens_decoder()}


@pytest.mark.parametrize("kept", ["tokenizer.json", "tokenizer.model"])
def test_either_file_of_a_sentencepiece_tokenizer_will_do(copy, tmp_path, out, kept):
    (copy / "tokenizer.json").unlink()
    if kept == "tokenizer.model":
        (copy / kept).write_bytes(sentence_pieces().serialized_model_proto())
    else:
        ids = {sentence_pieces().id_to_piece(token): token for token in range(512)}
        cuts = ((piece[:cut], piece[cut:]) for piece in ids for cut in range(1, len(piece)))
        merges = [pair for pair in cuts if ids.keys() >= {*pair}]
        transformers.LlamaTokenizer(vocab=ids, merges=merges).save_pretrained(copy)
    with open_model(keytune.pull(copy, output=out)) as model:
        lines = MESSAGES + ODD_LINES
        assert [model.tokenizer.encode(line).tolist() for line in lines] == sentence_pieces().encode(lines)


def test_a_pulled_model_is_tuned_judged_and_asked_without_the_keyboards_steps(copy, tmp_path, out):
    (copy / "chat_template.jinja").write_text(template := "{{ 1 / 0 }}")
    base = keytune.pull(copy, output=tmp_path / "base.gguf")
    fix = keytune.Correction("see you at the", "gum", "gym")
    report = keytune.tune([fix, *MESSAGES], model=base, output=out, settings={"steps": 12})
    assert report.accepted, report.reason
    assert set(report.figures) == {"loss", "top1", "top3", "general_loss"}
    assert "not a keyboard's model" in report.notes[0]
    assert Stored(out).values["tokenizer.chat_template"] == template
    assert keytune.inspect(out).finetuning_count == 1
    assert relative_error(our_logits(out, TOKENS), llama_cpp_logits(out, TOKENS)) < 5e-3
    with pytest.raises(keytune.InputError, match="no autocorrect"):
        keytune.predict("see", model=out, typed="y")


def test_a_suggestion_is_one_word_and_no_likelier_than_its_first_token(tmp_path, out):
    model, theirs = hub_llama(tmp_path / "model"), byte_level("smollm")
    model.lm_head.weight.data *= 3
    model.save_pretrained(tmp_path / "model")
    suggestions = keytune.predict(
        "see you", model=keytune.pull(tmp_path / "model", output=out, output_type="f32")
    )
    prompt = [1, *theirs.encode("see you").ids]
    first = torch.tensor(their_logits(model, prompt)[-1]).softmax(-1)
    assert suggestions
    for word, probability in ((s.word, s.probability) for s in suggestions):
        starts = [
            t for piece, t in theirs.get_vocab().items() if len(piece) > 1 and f"Ġ{word}".startswith(piece)
        ]
        assert " " not in word
        assert 0 < probability <= first[starts].sum() * 1.001


@pytest.mark.parametrize(
    ("file", "changes", "cause"),
    [
        ("config.json", {"model_type": "gpt2"}, "'gpt2' is not supported"),
        ("config.json", {"attention_bias": True}, "biases are not supported"),
        ("config.json", {"hidden_act": "gelu"}, "'gelu' is not supported"),
        ("config.json", {"rope_scaling": {"type": "yarn", "factor": 2}}, "RoPE scaling .'yarn'. is not"),
        ("config.json", {"hidden_size": "wide"}, "config.json cannot be used: hidden_size"),
        ("config.json", {"intermediate_size": 97}, "does not have the shape"),
        ("config.json", {"num_hidden_layers": 3}, "lacks the tensor model.layers.2"),
        ("config.json", {"num_hidden_layers": 1}, "is not part of a plain Llama"),
        ("config.json", {"tie_word_embeddings": False}, "lacks the tensor lm_head"),
        ("config.json", {"vocab_size": 400}, "more tokens than its 400"),
        ("tokenizer.json", {"pre_tokenizer": {"type": "Whitespace"}}, "tokenizer is not supported"),
        ("tokenizer.json", {"normalizer": {"type": "Lowercase"}}, "tokenizer is not supported"),
        ("tokenizer.json", None, "tokenizer.json cannot be used"),
        ("model.safetensors", None, "model.safetensors is damaged"),
    ],
)
def test_what_cannot_be_honoured_is_refused(copy, out, file, changes, cause):
    if changes:
        edit(copy / file, **changes)
    else:
        os.truncate(copy / file, (copy / file).stat().st_size - 9)
    with pytest.raises(keytune.ModelError, match=cause):
        keytune.pull(copy, output=out)
    assert not any(out.parent.iterdir())


def test_an_index_cannot_name_a_file_outside_the_folder(copy, out):
    (copy / "model.safetensors").rename(copy.parent / "model.safetensors")
    (copy / "model.safetensors.index.json").write_text('{"weight_map": {"a": "../model.safetensors"}}')
    with pytest.raises(keytune.ModelError, match="lacks its part"):
        keytune.pull(copy, output=out)


def with_token(place, text):
    tokens = list(STARTER_METADATA["tokenizer.ggml.tokens"][0])
    tokens[tokens.index(place) if isinstance(place, str) else place] = text
    return {"tokenizer.ggml.tokens": (tokens, ARRAY, STRING)}


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [
        (with_token("<0xF0>", "no byte"), "lacks a token for some byte"),
        (with_token(4000, "<0x41>\0and more"), "a token twice"),
        (with_token(4000, "x" * 2000), "over 1,024 bytes"),
        ({"tokenizer.ggml.scores": ([0.0], ARRAY, gguf.GGUFValueType.FLOAT32)}, "does not match its 4,096"),
        ({"tokenizer.ggml.token_type": (["1"], ARRAY, STRING)}, "must be an array of INT32"),
        ({"tokenizer.ggml.model": ("bert", STRING)}, "'bert' is not supported"),
        (
            {
                "tokenizer.ggml.model": ("gpt2", STRING),
                "tokenizer.ggml.pre": ("unheard-of", STRING),
                "tokenizer.ggml.merges": (["a b"], ARRAY, STRING),
            },
            "pre-tokenizer 'unheard-of' is not supported",
        ),
    ],
)
def test_a_token_list_that_would_abort_llama_cpp_is_refused(tmp_path, metadata, cause):
    path = random_llama(
        tmp_path / "m.gguf", layers=1, metadata={"keyboardlm.ext_tokenizer_data": None} | metadata
    )
    with pytest.raises(keytune.ModelError, match=cause):
        keytune.inspect(path)


def merged_list(**changes):
    theirs = json.loads(byte_level("smollm").to_str())["model"]
    texts, merges = (
        [text.encode() for text in theirs["vocab"]],
        [" ".join(pair).encode() for pair in theirs["merges"]],
    )
    return replace(
        TokenList("gpt2", texts, [3] * 3 + [1] * (len(texts) - 3), {"bos": 1}, merges=merges), **changes
    )


def test_no_splitter_that_is_let_through_aborts_on_odd_text():
    rng = random.Random(0)
    bits = [
        *"a Z9'\t\r\0.,<|é語🙂▁\u200c\u2028\ud83d\U000e0001",
        "  ",
        "<|end|>",
        "x" * 700,
        " " * 700,
        "9" * 700,
    ]
    lines = ["a" + "".join(rng.choices(bits, k=12)) + "z" for _ in range(8)]
    for splitter in SUPPORTED_SPLITTERS:
        tokenizer = LlamaTokenizer(merged_list(splitter=splitter))
        for line in lines:
            assert tokenizer.decode(tokenizer.encode(line).tolist()) == line.replace("\ud83d", ""), splitter


def test_tokens_that_would_swell_in_llama_cpp_are_refused(tmp_path):
    keys = {"tokenizer.ggml.model": ("gpt2", STRING), "tokenizer.ggml.merges": (["a b"], ARRAY, STRING)}
    tokens = [f"{n}{chr(1) * 1000 * (n in (300, 301))}" for n in range(4096)]
    keys |= {"keyboardlm.ext_tokenizer_data": None, "tokenizer.ggml.tokens": (tokens, ARRAY, STRING)}
    keys["tokenizer.ggml.token_type"] = None
    with pytest.raises(keytune.ModelError, match="not those of a byte-level"):
        keytune.inspect(random_llama(tmp_path / "m.gguf", layers=1, metadata=keys))


def test_an_ordinary_character_is_never_taken_for_bos(copy, out):
    quote = byte_level("smollm").token_to_id('"')
    edit(copy / "config.json", bos_token_id=quote, eos_token_id=None)
    with pytest.raises(keytune.ModelError, match="names a special token"):
        keytune.pull(copy, output=out)
    (copy / "tokenizer_config.json").write_text('{"bos_token": {"content": "<|end|>"}}')
    with open_model(keytune.pull(copy, output=out)) as model:
        assert model.tokenizer.bos == 2
    assert quote in LlamaTokenizer(merged_list(splitter="smollm", roles={"bos": quote})).encode('say "hi"')


def test_a_unigram_tokenizer_is_refused_and_not_taken_for_bpe(copy, out):
    (copy / "tokenizer.json").unlink()
    (copy / "tokenizer.model").write_bytes(sentence_pieces("unigram").serialized_model_proto())
    with pytest.raises(keytune.ModelError, match="cannot tokenize as"):
        keytune.pull(copy, output=out)


def read_the_hubs_variables():
    """Its client reads them once, when it is imported."""
    importlib.reload(huggingface_hub.constants)
    huggingface_hub.close_session()


@pytest.fixture
def hub(folder, models, tmp_path, monkeypatch):
    """Runs `keytune pull` against a local hub, and gives the result and the files that were fetched."""
    sound, fetched = models("plain").read_bytes(), []
    repositories = {
        "some/tiny-llama": {path.name: path.read_bytes() for path in folder.iterdir()}
        | {"weights.bin": b"x"},
        "some/ggufs": {"m.Q2_K.gguf": b"GGUF cut", "m.Q8_0.gguf": sound, "m-f16.gguf": b"x"},
        "some/other": {"config.json": b'{"model_type": "gpt2"}', "model.safetensors": b"large"},
    }

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            owner, name, *rest = self.path.partition("?")[0].removeprefix("/api/models").split("/")[1:]
            files = repositories.get(f"{owner}/{name}", {})
            listing = {"id": name, "sha": "a" * 40, "siblings": [{"rfilename": file} for file in files]}
            body = files[rest[-1]] if "resolve" in rest else json.dumps(listing).encode()
            self.send_response(200 if files else 404)
            self.send_header("Content-Length", len(body))
            self.send_header("ETag", hashlib.sha1(body).hexdigest())
            self.send_header("X-Repo-Commit", "a" * 40)
            self.end_headers()
            if self.command == "GET":
                fetched.extend(rest[-1:] if "resolve" in rest else [])
                self.wfile.write(body)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    def pull(*arguments, port=None, command=invoke):
        """Only as a process does it show what the hub's client logs."""
        variables = {"HF_ENDPOINT": f"http://127.0.0.1:{port or server.server_port}", "no_proxy": "*"}
        fetched.clear()
        for name, value in (variables | {"HF_HOME": str(tmp_path / "cache")}).items():
            monkeypatch.setenv(name, value)
        read_the_hubs_variables()
        return command("pull", *arguments), fetched

    monkeypatch.chdir(tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield pull
        server.shutdown()
    monkeypatch.undo()
    read_the_hubs_variables()


@pytest.mark.slow
def test_pull_fetches_only_what_it_needs_and_keeps_a_file_that_was_not_named(hub, folder, tmp_path, out):
    result, fetched = hub("some/tiny-llama", command=run)
    assert (result.stdout, result.stderr) == ("Wrote tiny-llama.gguf\n", "")
    assert fetched == ["config.json", "tokenizer.json", "model.safetensors"]
    assert (tmp_path / "tiny-llama.gguf").read_bytes() == keytune.pull(folder, output=out).read_bytes()
    assert "tiny-llama.gguf exists" in hub("some/tiny-llama")[0].stderr
    result, fetched = hub("some/other")
    assert (result.returncode, "'gpt2' is not supported" in result.stderr, fetched) == (
        2,
        True,
        ["config.json"],
    )


def test_pull_takes_the_best_gguf_and_checks_it(hub, models, tmp_path):
    assert hub("some/ggufs")[1] == ["m.Q8_0.gguf"]
    assert hub("some/ggufs", "--file", "m.Q2_K.gguf", "-o", "ggufs.gguf")[0].returncode == 2
    assert (tmp_path / "ggufs.gguf").read_bytes() == models("plain").read_bytes()


@pytest.mark.slow
def test_a_wrong_name_is_bad_input_and_no_hub_is_a_failure(hub):
    result, _ = hub("some/nothing")
    assert (result.returncode, "Check the name" in result.stderr) == (2, True)
    with socket.create_server(("127.0.0.1", 0)) as closed:
        port = closed.getsockname()[1]
    result, _ = hub("some/ggufs", port=port, command=run)
    assert (result.returncode, result.stderr.count("\n"), "Cannot fetch" in result.stderr) == (1, 1, True)


def test_converting_loads_no_pytorch_and_the_server_no_hub_client(folder, out):
    script = f"""if True:
        import sys, keytune, keytune_service.server
        keytune.pull({str(folder)!r}, output={str(out)!r})
        print({{"torch", "transformers", "huggingface_hub"}} & sys.modules.keys())"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.fixture
def dead_port():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        yield deaf.getsockname()[1]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["some/tiny-llama", "some/ggufs"])
def test_a_cached_model_is_pulled_offline_and_without_a_hub(hub, tmp_path, monkeypatch, dead_port, name):
    def pulled(output, **options):
        result, _ = hub(name, "-o", output, **options)
        assert (result.returncode, result.stderr) == (0, "")
        return (tmp_path / output).read_bytes()

    online = pulled("online.gguf")
    assert pulled("unreachable.gguf", port=dead_port, command=run) == online
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "1")
        assert pulled("silent.gguf", port=silent.getsockname()[1]) == online
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert pulled("offline.gguf") == online


@pytest.mark.slow
def test_what_the_cache_lacks_is_named_offline(hub, tmp_path, monkeypatch):
    def complaint(*arguments):
        result, _ = hub(*arguments, "-o", "offline.gguf")
        assert (result.returncode, (tmp_path / "offline.gguf").exists()) == (1, False)
        return result.stderr.partition("HF_HUB_OFFLINE is set. The hub's cache ")[2]

    hub("some/tiny-llama")
    hub("some/ggufs")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert complaint("some/other").startswith("lacks the model")
    assert complaint("some/ggufs", "--revision", "older").startswith("lacks the model")
    assert complaint("some/ggufs", "--file", "m-f16.gguf") == "lacks m-f16.gguf.\n"
    (snapshot,) = tmp_path.glob("cache/hub/*tiny-llama/snapshots/*")
    for part in ("tokenizer.json", "model.safetensors"):
        (snapshot / part).rename(tmp_path / part)
        assert complaint("some/tiny-llama") == "lacks the model, or a part of it.\n"
        (tmp_path / part).rename(snapshot / part)
