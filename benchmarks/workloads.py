"""Models of real shapes with random weights, which take as long as trained ones, and made-up text."""

import io
import itertools
import random
import string
from pathlib import Path

import gguf
import numpy as np
import sentencepiece

from keytune.converting.foreign import Foreign
from keytune.files.architecture import Architecture, SlidingWindow
from keytune.files.container import TensorType
from keytune.files.families import LLAMA
from keytune.files.families.gemma import GEMMA_3
from keytune.files.families.qwen import QWEN_3
from keytune.files.token_list import MERGED, TokenList
from keytune.ggml.formats import quantise
from keytune.pretraining.blank import SIZES

SHAPES = {
    "starter": (SIZES["starter"], TensorType.Q6_K),
    "36M": (SIZES["official"], TensorType.Q6_K),
    "135M": (Architecture(30, 576, 1536, 9, 3, 64, 49152, 2048, 1e-5, 1e5, True), TensorType.Q8_0),
    "110M": (Architecture(12, 768, 2048, 12, 12, 64, 32000, 1024, 1e-5, 1e4, True), TensorType.F32),
    "Qwen 3 0.6B": (
        Architecture(28, 1024, 3072, 16, 8, 128, 151_936, 40_960, 1e-6, 1e6, True, family=QWEN_3),
        TensorType.Q8_0,
    ),
    "Gemma 3 270M": (
        Architecture(
            *(18, 640, 2048, 4, 1, 256, 262_144, 32_768, 1e-6, 1e6, True),
            family=GEMMA_3,
            window=SlidingWindow(512, 6, 1e4),
        ),
        TensorType.Q8_0,
    ),
}
"""The first four are the first starter's, the official keyboard model's, SmolLM2-135M's and Stories110M's."""
SHAPES |= {f"{name}, F16": (SHAPES[name][0], TensorType.F16) for name in ("36M", "135M")}
EXAMPLE_MESSAGES = (Path(__file__).parents[1] / "examples/messages.txt").read_text().splitlines()
_CONTROLS = ["<XBU>", "<XBC>", "<XEC>", *(f"<CHAR_{letter}>" for letter in string.ascii_uppercase)]


def spliced(lines: list[str], count: int) -> list[str]:
    """Each joins halves of two of the lines."""
    rng = random.Random(0)
    pairs = (map(str.split, rng.sample(lines, 2)) for _ in range(count))
    return [" ".join(a[: len(a) // 2] + b[len(b) // 2 :]) for a, b in pairs]


def messages(count: int) -> list[str]:
    return spliced(EXAMPLE_MESSAGES, count)


def _tokenizer(size: int) -> bytes:
    """Real words, and then random ones until it is full."""
    rng, proto = random.Random(0), io.BytesIO()
    filler = ["".join(rng.choices(string.ascii_lowercase, k=6)) for _ in range(size)]
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(f"{line} " for line in messages(5000) + filler),
        model_writer=proto,
        model_type="bpe",
        vocab_size=size,
        treat_whitespace_as_suffix=True,
        add_dummy_prefix=False,
        remove_extra_whitespaces=False,
        byte_fallback=True,
        user_defined_symbols=_CONTROLS,
        minloglevel=2,
    )
    return proto.getvalue()


def _byte_level_tokens(size: int) -> TokenList:
    """Every byte, and then longer and longer runs of letters, each with its merge."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    texts = ["<|end|>", *map(chr, [*printable, *range(256, 512 - len(printable))])]
    runs = ("".join(run) for n in (2, 3, 4) for run in itertools.product(string.ascii_lowercase, repeat=n))
    merged = list(itertools.islice(runs, size - len(texts)))
    return TokenList(
        MERGED,
        [text.encode() for text in texts + merged],
        [gguf.TokenType.CONTROL, *[gguf.TokenType.NORMAL] * (size - 1)],
        {"eos": 0},
        merges=[f"{text[:-1]} {text[-1]}".encode() for text in merged],
        splitter="qwen2",
    )


def write_model(path: Path, shape: Architecture, kind: TensorType) -> Path:
    """A Llama is written as a keyboard's model."""
    if shape.family == LLAMA:
        return _write_keyboard_model(path, shape, kind)
    rng = np.random.default_rng(0)
    shapes = shape.tensors()

    def values(name: str) -> np.ndarray:
        sides = shapes[name]
        return 0.02 * rng.standard_normal(sides, np.float32) if sides[1:] else np.ones(sides, np.float32)

    Foreign("random", shape, _byte_level_tokens(shape.vocabulary), values).write(path, kind.name.lower())
    return path


def _write_keyboard_model(path: Path, shape: Architecture, kind: TensorType) -> Path:
    out, proto, rng = gguf.GGUFWriter(path, "llama"), _tokenizer(shape.vocabulary), np.random.default_rng(0)
    out.add_context_length(shape.context)
    out.add_embedding_length(shape.width)
    out.add_block_count(shape.layers)
    out.add_feed_forward_length(shape.feed_forward)
    out.add_head_count(shape.heads)
    out.add_head_count_kv(shape.kv_heads)
    out.add_rope_dimension_count(shape.head_size)
    out.add_rope_freq_base(shape.rope_base)
    out.add_layer_norm_rms_eps(shape.rms_epsilon)
    out.add_string("keyboardlm.languages", "en")
    out.add_string(
        "keyboardlm.features", "base_v1 inverted_space xbu_char_autocorrect_v1 char_embed_mixing_v1"
    )
    out.add_string("keyboardlm.ext_tokenizer_type", "sentencepiece")
    out.add_array("keyboardlm.ext_tokenizer_data", proto)
    pieces, ids = sentencepiece.SentencePieceProcessor(model_proto=proto), range(shape.vocabulary)
    out.add_tokenizer_model("llama")
    out.add_token_list([*map(pieces.id_to_piece, ids)])
    out.add_token_scores([*map(pieces.get_score, ids)])
    out.add_token_types([gguf.TokenType.BYTE if pieces.is_byte(i) else gguf.TokenType.NORMAL for i in ids])
    for name, sides in shape.tensors().items():
        if len(sides) == 1:
            out.add_tensor(name, np.ones(sides, np.float32))
        else:
            data = quantise(0.02 * rng.standard_normal(sides, np.float32), kind)
            out.add_tensor(name, np.frombuffer(data, np.uint8).reshape(sides[0], -1), raw_dtype=kind)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()
    return path
