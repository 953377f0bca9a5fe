"""A hub model's config.json, as the shape of a Llama."""

import math
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, PositiveFloat

from keytune.converting.reading import read_json
from keytune.errors import ModelError
from keytune.files.llama import MAX_HEADS, MAX_LAYERS, MAX_SIZE, Architecture, check_shape, require_llama

_Size = Annotated[int, Field(ge=1, le=MAX_SIZE)]
_Real = Annotated[float, Field(gt=0, lt=1e30)]


class _Kind(BaseModel):
    model_type: str


class _Rope(BaseModel):
    rope_type: str = Field("default", validation_alias=AliasChoices("rope_type", "type"))
    rope_theta: _Real | None = None
    partial_rotary_factor: float = 1
    factor: _Real = 1
    low_freq_factor: PositiveFloat = 1
    high_freq_factor: PositiveFloat = 4
    original_max_position_embeddings: _Size = 8192


class Config(BaseModel):
    """The defaults are those of transformers."""

    model_config = ConfigDict(allow_inf_nan=False)

    num_hidden_layers: Annotated[int, Field(ge=1, le=MAX_LAYERS)]
    hidden_size: _Size
    intermediate_size: _Size
    vocab_size: _Size
    num_attention_heads: Annotated[int, Field(ge=1, le=MAX_HEADS)]
    num_key_value_heads: _Size | None = None
    head_dim: _Size | None = None
    max_position_embeddings: Annotated[int, Field(ge=1, le=1 << 31)] = 2048
    rms_norm_eps: _Real = 1e-6
    rope_theta: _Real = 10_000
    rope_scaling: _Rope | None = None
    rope_parameters: _Rope | None = None
    tie_word_embeddings: bool = False
    hidden_act: str = "silu"
    attention_bias: bool = False
    mlp_bias: bool = False
    bos_token_id: int | None = 1
    eos_token_id: int | list[int] | None = 2

    @property
    def architecture(self) -> Architecture:
        heads = self.num_attention_heads
        rope = self.rope_scaling or self.rope_parameters or _Rope()
        size = self.head_dim or self.hidden_size // heads
        base = rope.rope_theta or self.rope_theta
        if rope.partial_rotary_factor != 1:
            raise ModelError("RoPE that turns only a part of each head is not supported.")
        return Architecture(
            layers=self.num_hidden_layers,
            width=self.hidden_size,
            feed_forward=self.intermediate_size,
            heads=heads,
            kv_heads=self.num_key_value_heads or heads,
            head_size=size,
            vocabulary=self.vocab_size,
            context=self.max_position_embeddings,
            rms_epsilon=self.rms_norm_eps,
            rope_base=base,
            tied=self.tie_word_embeddings,
            rope_factors=_rope_factors(rope, base, size),
        )


def read_config(path: Path) -> Config:
    """Only of a Llama that keytune can tune."""
    require_llama(read_json(path, _Kind).model_type)
    config = read_json(path, Config)
    if config.attention_bias or config.mlp_bias:
        raise ModelError("Models with biases are not supported.")
    if config.hidden_act != "silu":
        raise ModelError(f"The activation {config.hidden_act[:40]!r} is not supported, only 'silu'.")
    check_shape(config.architecture)
    return config


def _rope_factors(rope: _Rope, base: float, size: int) -> tuple[float, ...]:
    if rope.rope_type == "default":
        return ()
    if rope.rope_type == "linear":
        return (rope.factor,) * (size // 2)
    if rope.rope_type != "llama3":
        raise ModelError(
            f"This RoPE scaling ({rope.rope_type[:40]!r}) is not supported, only linear and llama3."
        )
    # A pair that turns often within the original context keeps its speed, and one that does not is slowed.
    turns = rope.original_max_position_embeddings * base ** -(np.arange(0, size, 2) / size) / math.tau
    speeds = np.interp(turns, [rope.low_freq_factor, rope.high_freq_factor], [1 / rope.factor, 1])
    return tuple((1 / speeds).tolist())
