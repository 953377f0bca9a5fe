"""Models in other formats, written by transformers or from llama2.c's description, and never by keytune."""

import io
import struct
from functools import cache

import numpy as np
import sentencepiece
import tokenizers
import torch
import transformers
from tokenizers import pre_tokenizers

from factory import MESSAGES

LLAMA_3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def _split(pattern):
    words = pre_tokenizers.Split(tokenizers.Regex(pattern), "isolated")
    return [words, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)]


SPLITTERS = {
    "gpt-2": [pre_tokenizers.ByteLevel(add_prefix_space=False)],
    "smollm": [
        pre_tokenizers.Digits(individual_digits=True),
        pre_tokenizers.ByteLevel(add_prefix_space=False),
    ],
    "llama-3": _split(LLAMA_3_WORDS),
    "qwen-2": _split(LLAMA_3_WORDS.replace("{1,3}", "")),
}


@cache
def sentence_pieces(kind="bpe"):
    """As Llama 2's and llama2.c's."""
    proto = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(MESSAGES),
        model_writer=proto,
        model_type=kind,
        vocab_size=512,
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        minloglevel=2,
    )
    return sentencepiece.SentencePieceProcessor(model_proto=proto.getvalue())


def byte_level(splitter):
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(SPLITTERS[splitter])
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=500,
        special_tokens=["<|pad|>", "<|start|>", "<|end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([*MESSAGES, *["12345 2026"] * 50], trainer)
    tokenizer.add_tokens(["<tool>"])
    return tokenizer


_ROLES = {"bos_token_id": 1, "eos_token_id": 2}
FAMILIES = {
    "llama": {},
    "mistral": {"head_dim": 16},
    "qwen2": _ROLES,
    "qwen3": _ROLES | {"head_dim": 24},
    "gemma3_text": _ROLES
    | {
        "head_dim": 20,
        "query_pre_attn_scalar": 20,
        "num_key_value_heads": 1,
        "num_hidden_layers": 3,
        "sliding_window": 9,
        "layer_types": ["sliding_attention", "full_attention", "sliding_attention"],
    },
}
"""What makes a small model of each `model_type`."""


def hub_llama(folder, splitter="smollm", dtype=torch.float32, shard="1GB", family="llama", **options):
    """It is saved in the folder, and given as it was saved."""
    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "num_attention_heads": 4}
    usual = {
        "vocab_size": 512,
        "num_key_value_heads": 2,
        "max_position_embeddings": 256,
        "initializer_range": 0.15,
    }
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **sizes | usual | FAMILIES[family] | options)
    model = transformers.AutoModelForCausalLM.from_config(config)
    for name, parameter in model.named_parameters():
        if "norm" in name or "bias" in name:
            parameter.data.uniform_(0.5, 1.5)
        parameter.data = parameter.data.to(dtype)
    model.save_pretrained(folder, max_shard_size=shard)
    if splitter:
        byte_level(splitter).save(str(folder / "tokenizer.json"))
    return model.float().eval()


def llama2c_files(folder, *, shared=True, version=0):
    """A checkpoint of stories260K's odd sizes, and its tokenizer."""
    rng, (dim, hidden, layers, heads, kv_heads, vocabulary, length) = np.random.default_rng(0), SIZES
    weights = {
        name: rng.uniform(0.5, 1.5, shape) if "norm" in name else rng.normal(0, shape[-1] ** -0.5, shape)
        for name, shape in _shapes(dim, hidden, layers, heads, kv_heads, vocabulary, length).items()
        if not (shared and name == "classifier")
    }
    if version == 0:
        header = struct.pack("7i", *SIZES[:5], vocabulary if shared else -vocabulary, length)
    else:
        header = struct.pack("I8iB", 0x616B3432, version, *SIZES, shared).ljust(256, b"\0")
        weights = {name: weights[name] for name in ("attention_norm", "ffn_norm", "norm")} | weights
        del weights["rope"]
    checkpoint, tokenizer, pieces = folder / "model.bin", folder / "tokenizer.bin", sentence_pieces()
    checkpoint.write_bytes(header + b"".join(w.astype(np.float32).tobytes() for w in weights.values()))
    texts = [pieces.id_to_piece(token).replace("▁", " ").encode() for token in range(vocabulary)]
    texts[1:3] = b"\n<s>\n", b"\n</s>\n"
    entries = (
        struct.pack("fI", pieces.get_score(token), len(text)) + text for token, text in enumerate(texts)
    )
    tokenizer.write_bytes(struct.pack("I", max(map(len, texts))) + b"".join(entries))
    return checkpoint, tokenizer


SIZES = 40, 52, 3, 4, 2, 512, 96


def _shapes(dim, hidden, layers, heads, kv_heads, vocabulary, length):
    """In the order of version 0."""
    square, keys = (layers, dim, dim), (layers, dim // heads * kv_heads, dim)
    return {
        "embedding": (vocabulary, dim),
        "attention_norm": (layers, dim),
        **{"wq": square, "wk": keys, "wv": keys, "wo": square},
        "ffn_norm": (layers, dim),
        **{"w1": (layers, hidden, dim), "w2": (layers, dim, hidden), "w3": (layers, hidden, dim)},
        "norm": (dim,),
        "rope": (length, dim // heads),
        "classifier": (vocabulary, dim),
    }


def llama2c_greedy(checkpoint, count):
    """The tokens that a version 0 checkpoint writes after BOS, and their logits, in NumPy from its bytes."""
    *sizes, vocabulary, length = struct.unpack_from("7i", data := checkpoint.read_bytes())
    (dim, _, layers, heads, kv_heads), w, at = sizes, {}, 28
    for name, shape in _shapes(*sizes, abs(vocabulary), length).items():
        at = 28 if name == "classifier" and vocabulary > 0 else at
        w[name] = np.frombuffer(data, np.float32, np.prod(shape), at).reshape(shape).astype(float)
        at += 4 * w[name].size
    size, tokens, all_logits, memory = dim // heads, [1], [], [[] for _ in range(layers)]

    def norm(x, weight):
        return weight * x / np.sqrt(np.mean(x * x) + 1e-5)

    for position in range(count):
        x, turn = w["embedding"][tokens[-1]], np.exp(1j * position * 1e4 ** -(np.arange(0, size, 2) / size))
        for n in range(layers):
            h = norm(x, w["attention_norm"][n])
            q, k, v = ((w[name][n] @ h).reshape(-1, size) for name in ("wq", "wk", "wv"))
            q, k = ((part.view(complex) * turn).view(float) for part in (q, k))
            memory[n].append([part.repeat(heads // kv_heads, 0) for part in (k, v)])
            keys, values = np.swapaxes(memory[n], 0, 1)
            odds = np.exp(np.einsum("hs,ths->th", q, keys) / np.sqrt(size))
            x = x + w["wo"][n] @ np.einsum("th,ths->hs", odds / odds.sum(0), values).ravel()
            h = norm(x, w["ffn_norm"][n])
            gate = w["w1"][n] @ h
            x = x + w["w2"][n] @ (gate / (1 + np.exp(-gate)) * (w["w3"][n] @ h))
        all_logits.append(w["classifier"] @ norm(x, w["norm"]))
        tokens.append(int(all_logits[-1].argmax()))
    return tokens, np.array(all_logits)
