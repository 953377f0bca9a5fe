"""A bad model file is refused, with its cause, before ggml sees it."""

import os
import struct

import numpy as np
import pytest

import keytune
from factory import ARRAY, FLOAT32, MESSAGES, STRING, TOKENIZER, UINT32, gguf, random_llama
from keytune import ModelError

ONE_STEP = {"steps": 1, "batch": 1, "context": 8, "gate": False, "replay": 0}
INT32, UINT8 = gguf.GGUFValueType.INT32, gguf.GGUFValueType.UINT8


def assert_refused(path, cause, out):
    with pytest.raises(ModelError, match=cause):
        keytune.inspect(path)
    with pytest.raises(ModelError, match=cause):
        keytune.tune(MESSAGES, model=path, output=out, settings=ONE_STEP)
    assert not any(out.parent.iterdir())


def text(value):
    return struct.pack("<Q", len(value)) + value


def header(keys=(), tensors=(), version=3):
    return b"GGUF" + struct.pack("<IQQ", version, len(tensors), len(keys)) + b"".join([*keys, *tensors])


def key(name, layout, *values):
    return text(name) + struct.pack("<" + layout, *values)


def tensor(name, sides, kind=0, offset=0):
    return text(name) + struct.pack(f"<I{len(sides)}QIQ", len(sides), *sides, kind, offset)


CRAFTED = {
    "not a GGUF": b"PK\x03\x04",
    "version 1 is not": header(version=1),
    "little-endian": header(version=3 << 24),
    "tensors; the limit": b"GGUF" + struct.pack("<IQQ", 3, 2**63, 0),
    "keys; the limit": b"GGUF" + struct.pack("<IQQ", 3, 0, 2**64 - 1),
    "bytes for a name": header([struct.pack("<Q", 2**62)]),
    "not printable": header([key(b"\x1b[2J", "IB", 0, 0)]),
    "key 'a' twice": header([key(b"a", "IB", 0, 0)] * 2),
    "'a' has the unknown type 99": header([key(b"a", "I", 99)]),
    "nested array": header([key(b"a", "IIQ", 9, 9, 1)]),
    "past the file's end": header([key(b"a", "IIQ", 9, 10, 2**61)]),
    "strings, which is the limit": header([key(b"a", "IIQ", 9, 8, 2**40)]),
    "power of two": header([key(b"general.alignment", "II", 4, 0)]),
    "has 5 axes": header([], [tensor(b"t", [1] * 5)]),
    "'t' has the unknown type 4": header([], [tensor(b"t", [32], kind=4)]),
    "Q6_K cannot hold": header([], [tensor(b"t", [100], kind=14)]),
    "truncated: the tensor 't'": header([], [tensor(b"t", [2**63, 2**63])]),
    "not aligned": header([], [tensor(b"t", [1], offset=4)]),
    "overlap": header([], [tensor(b"t", [16]), tensor(b"u", [1], offset=32)]),
    "tensor 't' twice": header([], [tensor(b"t", [1])] * 2),
    "lacks the key general.architecture": header(),
}


@pytest.mark.parametrize("cause", CRAFTED)
def test_a_crafted_container_is_refused(tmp_path, out, cause):
    (path := tmp_path / "bad.gguf").write_bytes(CRAFTED[cause] + bytes(256))
    assert_refused(path, cause, out)


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


BAD_KEYS = {
    "architecture 'gpt2' is not supported": {"general.architecture": ("gpt2", STRING)},
    "a LoRA adapter, not a model": {"general.type": ("adapter", STRING)},
    "Mixture-of-experts": {"llama.expert_count": (8, UINT32)},
    "RoPE scaling .'yarn'. is not": {"llama.rope.scaling.type": ("yarn", STRING)},
    "factors must be from": {"llama.rope.scaling.factor": (-4.0, FLOAT32)},
    "one part of a model": {"split.count": (3, UINT32)},
    "lacks the key llama.block_count": {"llama.block_count": None},
    "block_count must be a whole number": {"llama.block_count": ("2", STRING)},
    "block_count is 4,000,000,000": {"llama.block_count": (4_000_000_000, UINT32)},
    "head_count is 0": {"llama.attention.head_count": (0, UINT32)},
    "cannot share 3": {"llama.attention.head_count_kv": (3, UINT32)},
    "must equal the head size": {"llama.rope.dimension_count": (8, UINT32)},
    "epsilon is -1": {"llama.attention.layer_norm_rms_epsilon": (-1.0, FLOAT32)},
    "freq_base is nan": {"llama.rope.freq_base": (float("nan"), FLOAT32)},
    "ffn_gate.weight has the shape": {"llama.feed_forward_length": (64, UINT32)},
    "not part of a plain Llama of 1": {"llama.block_count": (1, UINT32)},
    "token list does not match": {"tokenizer.ggml.tokens": (["a"], ARRAY, STRING)},
    "a token twice": {"tokenizer.ggml.tokens": (["a", *map(str, range(4094)), "a"], ARRAY, STRING)},
    "has no tokenizer": {"keyboardlm.ext_tokenizer_data": None, "tokenizer.ggml.tokens": None},
    "SentencePiece data is damaged": {"keyboardlm.ext_tokenizer_data": (TOKENIZER[:999], ARRAY, UINT8)},
    "must be an array of bytes": {"keyboardlm.ext_tokenizer_data": ([1], ARRAY, INT32)},
    "must be a UINT32": {"keyboardlm.finetuning_count": (0, INT32)},
}
BAD_TENSORS = {
    "lacks the tensor blk.1.attn_v": {"blk.1.attn_v.weight": None},
    "lacks the tensor token_embd": {"token_embd.weight": None},
    "biases are not supported": {"blk.0.attn_q.bias": ones(64)},
    "q_norm.weight is not part": {"blk.0.attn_q_norm.weight": ones(64)},
    "must be 8 values": {"rope_freqs.weight": ones(16)},
    "attn_q.weight is I32": {"blk.0.attn_q.weight": ones(64, 64, dtype=np.int32)},
    "output_norm.weight is F16": {"output_norm.weight": ones(64, dtype=np.float16)},
    "ffn_up.weight holds values that are not finite": {"blk.1.ffn_up.weight": ones(96, 64) * np.inf},
}


@pytest.mark.parametrize("cause", [*BAD_KEYS, *BAD_TENSORS])
def test_an_inconsistent_or_unsupported_model_is_refused(tmp_path, out, cause):
    changes = {"metadata": BAD_KEYS.get(cause, {}), "tensors": BAD_TENSORS.get(cause, {})}
    assert_refused(random_llama(tmp_path / "bad.gguf", **changes), cause, out)


def test_a_tokenizer_larger_than_the_embeddings_is_refused(tmp_path, out):
    small = {"token_embd.weight": ones(600, 64)}
    path = random_llama(
        tmp_path / "bad.gguf", tied=True, tensors=small, metadata={"tokenizer.ggml.tokens": None}
    )
    assert_refused(path, "4,096 tokens for 600 embeddings", out)


@pytest.mark.parametrize("length", [4, 23, 1000, 100_000, 1_000_000, -1])
def test_a_truncated_model_is_refused(tmp_path, out, length):
    (path := tmp_path / "cut.gguf").write_bytes(keytune.FIRST_STARTER.read_bytes()[:length])
    assert_refused(path, "truncated", out)


def test_what_is_not_a_file_is_refused_without_waiting_on_it(tmp_path, out):
    os.mkfifo(tmp_path / "pipe")
    assert_refused(tmp_path / "pipe", "not a regular file", out)
    assert_refused(tmp_path, "not a regular file", out)
    assert_refused(tmp_path / "missing", "No such file", out)


def test_a_base_cut_short_during_a_run_is_an_error_and_not_a_crash(tmp_path, out):
    path = random_llama(tmp_path / "base.gguf")

    def cut(event):
        if event.type == "step":
            os.truncate(path, 100)

    with pytest.raises(ModelError, match="cut short"):
        keytune.tune(MESSAGES, model=path, output=out, settings=ONE_STEP, on_event=cut)
    assert not any(out.parent.iterdir())


@pytest.mark.slow
def test_random_damage_to_the_header_never_escapes_as_another_error(tmp_path, out):
    unused = dict.fromkeys(f"tokenizer.ggml.{name}" for name in ("tokens", "scores", "token_type"))
    path = random_llama(tmp_path / "fuzzed.gguf", width=8, heads=2, kv_heads=1, layers=1, metadata=unused)
    sound, rng, refused = path.read_bytes(), np.random.default_rng(0), []
    proto = sound.index(TOKENIZER)
    places = [*range(proto + 100), *range(proto + len(TOKENIZER) - 300, proto + len(TOKENIZER) + 900)]
    for _ in range(120):
        damaged = bytearray(sound)
        damaged[rng.choice(places)] = rng.choice([0, 1, 2, 255, rng.integers(256)])
        path.write_bytes(damaged)
        try:
            keytune.tune(["hello there"], model=path, output=out, settings=ONE_STEP)
        except keytune.KeytuneError:
            refused.append(True)
    assert 20 < len(refused) < 120  # both the checks and the engine behind them were reached


def test_inspect_describes_the_starter():
    info = keytune.inspect(keytune.FIRST_STARTER)
    assert (info.layers, info.width, info.vocabulary, info.parameters) == (4, 256, 4096, 4_720_896)
    assert (info.tensor_types, info.keyboard_problems) == ({"Q6_K": 30, "F32": 9}, [])


def test_inspect_says_why_the_keyboard_would_fail_on_a_model(tmp_path):
    features = {"keyboardlm.features": ("inverted_space xbu_char_autocorrect_v1 opt_fine new_v9", STRING)}
    features |= {"tokenizer.ggml.tokens": None, "keyboardlm.languages": None}
    assert keytune.inspect(
        random_llama(tmp_path / "m.gguf", tied=True, metadata=features)
    ).keyboard_problems == [
        "it has no output.weight",
        "it lacks tokenizer.ggml.tokens",
        "it names no language",
        "its feature 'new_v9' is unknown",
        "it declares autocorrect without char_embed_mixing_v1",
    ]
