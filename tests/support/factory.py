"""Model files for tests, written by the gguf package and quantised by llama.cpp, never by keytune."""

import ctypes
import random
import struct
from pathlib import Path

import gguf
import llama_cpp
import numpy as np

from keytune import FIRST_STARTER
from keytune.starter import STARTERS
from paths import ROOT
from references import Stored

STRING, ARRAY = gguf.GGUFValueType.STRING, gguf.GGUFValueType.ARRAY
UINT32, FLOAT32 = gguf.GGUFValueType.UINT32, gguf.GGUFValueType.FLOAT32
MESSAGES_FILE = ROOT / "examples" / "messages.txt"
MESSAGES = MESSAGES_FILE.read_text().splitlines()


def made_up(count, seed):
    """The start of one message and the end of another."""
    rng = random.Random(seed)
    pairs = ([line.split() for line in rng.sample(MESSAGES, 2)] for _ in range(2 * count))
    return list(dict.fromkeys(" ".join(first[:4] + second[-4:]) for first, second in pairs))[:count]


def brief(count):
    """Messages of three words. Judging types every word, so it is soon done with these."""
    lines = (line.split() for line in made_up(3 * count, seed=0))
    return list({(text := " ".join(words[:2] + words[-1:])).lower(): text for words in lines}.values())[
        :count
    ]


def _starter_metadata():
    starter = Stored(FIRST_STARTER)
    keep = [key for key in starter.values if key.startswith(("keyboardlm.", "tokenizer."))]
    return {key: (starter.values[key], *starter.types[key]) for key in keep}


STARTER_METADATA = _starter_metadata()
TOKENIZER = bytes(STARTER_METADATA["keyboardlm.ext_tokenizer_data"][0])


def random_llama(path, *, width=64, heads=4, kv_heads=4, head_size=None, feed_forward=96, layers=2,
                 spare_tokens=0, tied=False, version=3, alignment=None, metadata=(), tensors=()):  # fmt: skip
    """An F32 Llama with the first starter's tokenizer. In `metadata` and `tensors`, None removes an entry."""
    rng, size, vocabulary = np.random.default_rng(0), head_size or width // heads, 4096 + spare_tokens
    sizes = {
        "context_length": 256,
        "embedding_length": width,
        "block_count": layers,
        "feed_forward_length": feed_forward,
        "attention.head_count": heads,
        "attention.head_count_kv": kv_heads,
        "attention.key_length": size,
        "attention.value_length": size,
        "rope.dimension_count": size,
    }
    keys = {f"llama.{key}": (value, UINT32) for key, value in sizes.items()}
    keys["llama.attention.layer_norm_rms_epsilon"] = 1e-5, FLOAT32
    keys["llama.rope.freq_base"] = 5000.0, FLOAT32
    keys |= STARTER_METADATA
    spares = {"tokens": [f"spare{i}" for i in range(spare_tokens)], "scores": [0.0] * spare_tokens}
    for name, extra in (spares | {"token_type": [1] * spare_tokens}).items():
        values, *types = keys[f"tokenizer.ggml.{name}"]
        keys[f"tokenizer.ggml.{name}"] = (values + extra, *types)

    shapes = {"token_embd": (vocabulary, width), "output_norm": (width,)}
    if not tied:
        shapes["output"] = vocabulary, width
    for layer in range(layers):
        shapes |= {
            f"blk.{layer}.attn_norm": (width,),
            f"blk.{layer}.attn_q": (heads * size, width),
            f"blk.{layer}.attn_k": (kv_heads * size, width),
            f"blk.{layer}.attn_v": (kv_heads * size, width),
            f"blk.{layer}.attn_output": (width, heads * size),
            f"blk.{layer}.ffn_norm": (width,),
            f"blk.{layer}.ffn_gate": (feed_forward, width),
            f"blk.{layer}.ffn_up": (feed_forward, width),
            f"blk.{layer}.ffn_down": (width, feed_forward),
        }
    arrays = {
        f"{name}.weight": rng.normal(0, shape[1] ** -0.5, shape)
        if shape[1:]
        else rng.uniform(0.5, 1.5, shape)
        for name, shape in shapes.items()
    }
    arrays = {name: array.astype(np.float32) for name, array in arrays.items()} | dict(tensors)

    writer = gguf.GGUFWriter(path, "llama")
    if alignment:
        writer.add_custom_alignment(alignment)
    for key, entry in (keys | dict(metadata)).items():
        writer.kv_data[0].pop(key, None)
        if entry is not None:
            writer.add_key_value(key, *entry)
    for name, array in arrays.items():
        if array is not None:
            writer.add_tensor(name, array)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    with path.open("r+b") as file:  # versions 2 and 3 differ in nothing else
        file.seek(4)
        file.write(struct.pack("<I", version))
    return path


def starter_under(tuned):
    """The one whose embeddings it has. Tuning never changes them."""
    embeddings = Stored(Path(tuned)).data["token_embd.weight"]
    (starter,) = (path for path in STARTERS.values() if Stored(path).data["token_embd.weight"] == embeddings)
    return starter


def quantised(source, file_type):
    """A copy in one of llama.cpp's mixes of types, such as Q4_K_M."""
    target = source.with_name(f"{source.stem}-{file_type}.gguf")
    params = llama_cpp.llama_model_quantize_default_params()
    params.ftype = gguf.LlamaFileType[f"MOSTLY_{file_type}"]
    assert llama_cpp.llama_model_quantize(bytes(source), bytes(target), ctypes.byref(params)) == 0
    return target
