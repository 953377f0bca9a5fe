"""A keyboard model with random weights, for training to start from."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from sentencepiece import SentencePieceProcessor

from keytune.files.architecture import EMBEDDING, HEAD, Architecture, kind_of
from keytune.files.container import TensorInfo, TensorType, Value
from keytune.files.draft import replacing
from keytune.files.keyboard import Keyboard
from keytune.files.token_list import TokenList
from keytune.files.writer import write_gguf


def _size(layers: int, width: int, feed_forward: int, vocabulary: int, context: int = 256) -> Architecture:
    heads = width // 64
    return Architecture(layers, width, feed_forward, heads, heads, 64, vocabulary, context, 1e-6, 1e4, False)


SIZES = {
    "tiny": _size(2, 128, 256, 2048),
    "starter": _size(4, 256, 512, 4096),
    "medium": _size(8, 256, 768, 8192),
    "official": _size(8, 512, 1024, 15008, 2048),
}

_EMBEDDING_RMS = 0.3  # much smaller, and the first layer's output would drown it
_QUIET = 0.05  # of the usual size, for what writes to the residual stream or the logits


def write_blank(path: Path, size: Architecture, keyboard: Keyboard, rng: np.random.Generator) -> None:
    pieces = SentencePieceProcessor(model_proto=keyboard.tokenizer)
    shape = replace(size, vocabulary=pieces.get_piece_size())
    name = Value.string(f"keytune ({' '.join(keyboard.languages)})")
    tokens = TokenList.of_pieces(pieces, space_first=False)  # llama.cpp loads no model without one
    metadata = shape.metadata() | {"general.name": name} | keyboard.metadata() | tokens.metadata()
    tensors = [
        TensorInfo(name, TensorType.F16 if sides[1:] else TensorType.F32, sides)
        for name, sides in shape.tensors().items()
    ]
    with replacing(path) as out:
        write_gguf(out, metadata, tensors, lambda info: [_random(info, rng)])


def _random(info: TensorInfo, rng: np.random.Generator) -> bytes:
    if len(info.shape) == 1:
        return np.ones(info.shape, np.float32).tobytes()
    quiet = info.name == HEAD or kind_of(info.name) in ("attn_output", "ffn_down")
    rms = _EMBEDDING_RMS if info.name == EMBEDDING else (_QUIET if quiet else 0.6) * info.shape[1] ** -0.5
    return (rng.standard_normal(info.shape, np.float32) * np.float32(rms)).astype(np.float16).tobytes()
