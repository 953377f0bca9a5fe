"""The checkpoints and tokenizers of llama2.c."""

import math
import os
import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from gguf import TokenType

from keytune.converting.foreign import Foreign
from keytune.converting.pieces import read_sentencepiece
from keytune.converting.reading import read_bytes, reading
from keytune.errors import ModelError
from keytune.files.architecture import MAX_SIZE, Architecture, kind_of
from keytune.files.destination import destination
from keytune.files.families import LLAMA
from keytune.files.output_types import require_output_type
from keytune.files.token_list import BYTES, MAX_TOKEN_BYTES, SCORED, TokenList
from keytune.ggml.formats import Floats
from keytune.model import StrPath
from keytune.tokenizers.tokenizer import SPACE

_MAGIC = b"24ka"
_SIZES = struct.Struct("<7i")
_SIZE_NAMES = "dim", "hidden_dim", "n_layers", "n_heads", "n_kv_heads", "vocab_size", "seq_len"
_NEW_HEADER_BYTES = 256
_ROPE_TABLES = "rope"  # never read
_MAPS = "attn_q attn_k attn_v attn_output {} ffn_gate ffn_down ffn_up"
_ORDERS = (
    f"token_embd attn_norm {_MAPS.format('ffn_norm')} output_norm {_ROPE_TABLES} output".split(),
    f"attn_norm ffn_norm output_norm token_embd {_MAPS.format('')} output".split(),
)
"""By version. Each kind of tensor comes for all the layers, before the next kind."""
_CONTROLS = b"<unk>", b"<s>", b"</s>"


def import_checkpoint(
    checkpoint: StrPath, *, tokenizer: StrPath, output: StrPath, output_type: str = "f32", force: bool = False
) -> Path:
    """Write a llama2.c checkpoint as a GGUF. `tokenizer` is its `.bin`, or the SentencePiece `.model`.

    A file that is at `output` is replaced only with `force`.
    """
    path = Path(checkpoint)
    tokenizer = Path(tokenizer)
    output = Path(output)
    require_output_type(output_type)
    if os.path.isdir(path):  # noqa: PTH112 (Path's raises where it may not look)
        raise ModelError(f"{path} is a folder. For a model from transformers, use keytune convert or pull.")
    shape, offsets = _read_layout(path)
    is_proto = tokenizer.suffix.lower() == ".model"
    tokens = read_sentencepiece(tokenizer) if is_proto else _read_tokens(tokenizer, shape.vocabulary)
    if len(tokens.texts) != shape.vocabulary:
        raise _mismatch(tokenizer, f"{len(tokens.texts):,}", shape.vocabulary)
    shapes = shape.tensors()

    def read(name: str) -> Floats:
        data = read_bytes(path, offsets[name], 4 * math.prod(shapes[name]))
        return np.frombuffer(data, np.float32).reshape(shapes[name])

    with destination(output, force, [path, tokenizer]):
        Foreign(path.stem, shape, tokens, read).write(output, output_type)
    return output


def _read_layout(path: Path) -> tuple[Architecture, dict[str, int]]:
    """With each tensor's place in the file."""
    with reading(path) as file:
        header = file.read(_NEW_HEADER_BYTES)
        size = os.fstat(file.fileno()).st_size
    if len(header) < _NEW_HEADER_BYTES or header.startswith((b"GGUF", b"PK")):
        raise ModelError(
            f"{path} is not a llama2.c checkpoint. Give the .bin file that its export.py writes."
        )
    if header.startswith(_MAGIC):
        version = int.from_bytes(header[4:8], "little")
        if version != 1:
            raise ModelError(f"{path} is of version {version}. Export it in float32, as version 0 or 1.")
        sizes = list(_SIZES.unpack_from(header, 8))
        tied = bool(header[36])
        at = _NEW_HEADER_BYTES
    else:
        version = 0
        sizes = list(_SIZES.unpack_from(header))
        at = _SIZES.size
        tied = sizes[5] > 0  # the sign is the flag
        sizes[5] = abs(sizes[5])
    shape = _architecture(path, sizes, tied)
    offsets = {}
    for name, floats in _stored(shape, version):
        offsets[name] = at
        at = at + 4 * floats
    if at != size:
        raise ModelError(
            f"{path} has {size:,} bytes, and its header calls for {at:,}. Copy or export it again."
        )
    return shape, offsets


def _architecture(path: Path, sizes: list[int], tied: bool) -> Architecture:
    for name, size in zip(_SIZE_NAMES, sizes, strict=True):
        if not 1 <= size <= (limit := LLAMA.max_layers if name == "n_layers" else MAX_SIZE):
            raise ModelError(
                f"{path} is not a llama2.c checkpoint: its {name} is {size:,}, not 1 to {limit:,}."
            )
    width, feed_forward, layers, heads, kv_heads, vocabulary, context = sizes
    if width % (2 * heads) or heads % kv_heads:
        raise ModelError(f"{path} is damaged: {heads} heads fit neither its dim nor its n_kv_heads.")
    size = width // heads
    return Architecture(
        layers, width, feed_forward, heads, kv_heads, size, vocabulary, context, 1e-5, 1e4, tied
    )


def _stored(shape: Architecture, version: int) -> Iterator[tuple[str, int]]:
    """Each tensor's name and number of values."""
    tensors = shape.tensors()
    for kind in _ORDERS[version]:
        if kind == _ROPE_TABLES:
            yield kind, shape.context * shape.head_size
        yield from ((name, math.prod(sides)) for name, sides in tensors.items() if kind_of(name) == kind)


def _read_tokens(path: Path, count: int) -> TokenList:
    """After the length of the longest, each token has a score, a length and its text."""
    texts = list[bytes]()
    scores = list[float]()
    with reading(path) as file:
        file.seek(4)
        while entry := file.read(8):
            score, length = struct.unpack("<fI", entry.ljust(8, b"\xff"))
            if length > MAX_TOKEN_BYTES or len(text := file.read(length)) != length:
                raise ModelError(f"{path} is not a llama2.c tokenizer, or is cut short.")
            if len(texts) == count:
                raise _mismatch(path, "more", count)
            texts.append(text.replace(b" ", SPACE.encode()))
            scores.append(score)
    if len(texts) < len(_CONTROLS) + len(BYTES):
        raise _mismatch(path, f"{len(texts):,}", count)
    # llama2.c goes by their places, and its exports have spelled these tokens in several ways.
    texts[: len(_CONTROLS) + len(BYTES)] = *_CONTROLS, *BYTES
    types = [TokenType.UNKNOWN, TokenType.CONTROL, TokenType.CONTROL, *[TokenType.BYTE] * len(BYTES)]
    types += [TokenType.NORMAL] * (len(texts) - len(types))
    return TokenList(SCORED, texts, types, {"unknown": 0, "bos": 1, "eos": 2}, scores, space_first=True)


def _mismatch(tokenizer: Path, found: str, count: int) -> ModelError:
    return ModelError(
        f"{tokenizer} has {found} tokens, and the checkpoint {count:,}. Give the tokenizer it had."
    )
