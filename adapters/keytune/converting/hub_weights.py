"""A hub model's safetensors files, as a GGUF's tensors."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import BaseModel, Field, NonNegativeInt, TypeAdapter, ValidationError

from keytune.converting.reading import read_bytes
from keytune.errors import ModelError
from keytune.files.container import TensorInfo, TensorType
from keytune.files.llama import EMBEDDING, HEAD, Architecture, kind_of
from keytune.ggml.formats import Floats, dequantise

_MAX_HEADER_BYTES = 16 << 20
_NAMES = {
    "token_embd": "model.embed_tokens",
    "output_norm": "model.norm",
    "output": "lm_head",
    "attn_norm": "input_layernorm",
    "ffn_norm": "post_attention_layernorm",
    **{f"attn_{part}": f"self_attn.{part[0]}_proj" for part in ("q", "k", "v", "output")},
    **{f"ffn_{part}": f"mlp.{part}_proj" for part in ("gate", "up", "down")},
}


class _Entry(BaseModel):
    dtype: str
    shape: tuple[NonNegativeInt, ...]
    data_offsets: tuple[NonNegativeInt, NonNegativeInt]


_HEADER = TypeAdapter(dict[str, Annotated[_Entry | dict[str, str], Field(union_mode="left_to_right")]])


class _Place(NamedTuple):
    path: Path
    start: int
    entry: _Entry


class Weights:
    """Making it checks that the files hold the shape's tensors, whole, and no others."""

    def __init__(self, paths: Iterable[Path], shape: Architecture) -> None:
        found = {name: place for path in paths for name, place in _places(path)}
        self._shape = shape
        self._tensors = dict[str, tuple[_Place, TensorInfo]]()
        for name, sides in shape.tensors().items():
            theirs = _their_name(name)
            if name == EMBEDDING and shape.tied and theirs not in found:  # either name may be the one kept
                theirs = _their_name(HEAD)
            place = found.pop(theirs, None)
            if not place:
                raise ModelError(f"The model lacks the tensor {theirs}.")
            self._tensors[name] = place, _checked(theirs, place.entry, sides)
        found.pop(_their_name(HEAD), None)
        extra = next((name for name in found if not name.endswith("rotary_emb.inv_freq")), None)
        if extra:
            raise ModelError(f"The tensor {extra[:80]!r} is not part of a plain Llama without biases.")

    def read(self, name: str) -> Floats:
        place, info = self._tensors[name]
        values = dequantise(read_bytes(place.path, place.start, info.nbytes), info.type, info.shape[-1])
        if kind_of(name) in ("attn_q", "attn_k"):
            # RoPE pairs the two halves of a head there, and neighbours here.
            halves = values.reshape(-1, 2, self._shape.head_size // 2, info.shape[-1])
            values = halves.swapaxes(1, 2)
        return values.reshape(info.shape)


def _their_name(name: str) -> str:
    *block, kind, _ = name.split(".")
    return f"model.layers.{block[1]}.{_NAMES[kind]}.weight" if block else f"{_NAMES[kind]}.weight"


def _places(path: Path) -> Iterator[tuple[str, _Place]]:
    damaged = ModelError(f"{path.name} is damaged, or not a safetensors file. Download it again.")
    size = int.from_bytes(read_bytes(path, 0, 8), "little")
    if size > _MAX_HEADER_BYTES:
        raise damaged
    try:
        header = _HEADER.validate_json(read_bytes(path, 8, size))
    except ValidationError:
        raise damaged from None
    for name, entry in header.items():
        if isinstance(entry, _Entry):
            if 8 + size + max(entry.data_offsets) > path.stat().st_size:
                raise damaged
            yield name, _Place(path, 8 + size + entry.data_offsets[0], entry)


def _checked(name: str, entry: _Entry, sides: tuple[int, ...]) -> TensorInfo:
    if entry.dtype not in ("F32", "F16", "BF16"):
        raise ModelError(
            f"The tensor {name} is {entry.dtype[:20]!r}; only F32, F16 and BF16 can be converted."
        )
    info = TensorInfo(name, TensorType[entry.dtype], sides)
    start, end = entry.data_offsets
    if entry.shape != sides or end - start != info.nbytes:
        raise ModelError(f"The tensor {name} does not have the shape {sides}, which config.json calls for.")
    return info
