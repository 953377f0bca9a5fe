"""A hub model's config.json, as the shape of a model."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, PositiveFloat, model_validator

from keytune.converting.reading import read_json
from keytune.errors import ModelError
from keytune.files.architecture import (
    MAX_HEADS,
    MAX_SIZE,
    USUAL_ROPE_BASE,
    Architecture,
    SlidingWindow,
    check_shape,
)
from keytune.files.families import Family, family_on_hub

_Size = Annotated[int, Field(ge=1, le=MAX_SIZE)]
_Real = Annotated[float, Field(gt=0, lt=1e30)]
_ACTIVATIONS = {"silu": "silu", "gelu": "gelu_pytorch_tanh"}
_GLOBAL = "full_attention"
_LOCAL = "sliding_attention"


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


class _RopeByLayer(BaseModel):
    full_attention: _Rope
    sliding_attention: _Rope


class Config(BaseModel):
    """The defaults are transformers' for a Llama."""

    model_config = ConfigDict(allow_inf_nan=False)

    model_type: str
    num_hidden_layers: _Size
    hidden_size: _Size
    intermediate_size: _Size
    vocab_size: _Size
    num_attention_heads: Annotated[int, Field(ge=1, le=MAX_HEADS)]
    num_key_value_heads: _Size | None = None
    head_dim: _Size | None = None
    max_position_embeddings: Annotated[int, Field(ge=1, le=1 << 31)] = 2048
    rms_norm_eps: _Real = 1e-6
    rope_theta: _Real = USUAL_ROPE_BASE
    rope_local_base_freq: _Real = USUAL_ROPE_BASE
    rope_scaling: _Rope | None = None
    rope_parameters: Annotated[_RopeByLayer | _Rope | None, Field(union_mode="left_to_right")] = None
    sliding_window: _Size | None = None
    use_sliding_window: bool = True
    sliding_window_pattern: _Size | None = None
    layer_types: list[str] | None = None
    tie_word_embeddings: bool = False
    hidden_act: str = Field("silu", validation_alias=AliasChoices("hidden_activation", "hidden_act"))
    attention_bias: bool = False
    mlp_bias: bool = False
    query_pre_attn_scalar: float | None = None
    final_logit_softcapping: float | None = None
    attn_logit_softcapping: float | None = None
    use_bidirectional_attention: bool | None = None
    bos_token_id: int | None = 1
    eos_token_id: int | list[int] | None = 2

    @model_validator(mode="before")
    @classmethod
    def _with_the_familys_defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {**family_on_hub(given["model_type"]).hub_defaults, **given}

    @property
    def family(self) -> Family:
        return family_on_hub(self.model_type)

    @property
    def architecture(self) -> Architecture:
        heads = self.num_attention_heads
        given = self.rope_scaling or self.rope_parameters or _Rope()
        rope = given.full_attention if isinstance(given, _RopeByLayer) else given
        size = self.head_dim or self.hidden_size // heads
        base = rope.rope_theta or self.rope_theta
        if rope.partial_rotary_factor != 1:
            raise ModelError("RoPE that turns only a part of each head is not supported.")
        if rope.rope_type == "llama3" and not self.family.rope_factor_tensor:
            raise ModelError(f"In a {self.family.title}, Llama 3's RoPE scaling is not supported.")
        return Architecture(
            layers=self.num_hidden_layers,
            width=self.hidden_size,
            feed_forward=self.intermediate_size,
            heads=heads,
            kv_heads=self.num_key_value_heads or heads,
            head_size=size,
            vocabulary=self.vocab_size,
            context=self._context(),
            rms_epsilon=self.rms_norm_eps,
            rope_base=base,
            tied=self.tie_word_embeddings,
            rope_factors=_rope_factors(rope, base, size),
            family=self.family,
            window=self._window(),
        )

    def _context(self) -> int:
        """Where a GGUF has no sliding window, the context ends before one would make a difference."""
        if self.sliding_window and self.use_sliding_window and self.family.global_period == 1:
            return min(self.max_position_embeddings, self.sliding_window)
        return self.max_position_embeddings

    def _window(self) -> SlidingWindow | None:
        if self.family.global_period == 1 or not self.sliding_window:
            return None
        period = self.sliding_window_pattern or self.family.global_period
        if self.layer_types:
            period = [*self.layer_types, _GLOBAL].index(_GLOBAL) + 1
        ropes = self.rope_parameters
        base = ropes.sliding_attention.rope_theta if isinstance(ropes, _RopeByLayer) else None
        window = SlidingWindow(self.sliding_window, period, base or self.rope_local_base_freq)
        for layer, kind in enumerate(self.layer_types or ()):
            if kind != (_LOCAL if window.applies_to(layer) else _GLOBAL):
                raise ModelError("Only layer_types that repeat, and end in full attention, are supported.")
        return window


def read_config(path: Path) -> Config:
    """Only of a model that keytune can tune."""
    config = parse_config(path)
    reason = next(unsupported(config), None)
    if reason:
        raise ModelError(reason)
    check_shape(config.architecture)
    return config


def read_model_type(path: Path) -> str:
    return read_json(path, _Kind).model_type


def parse_config(path: Path) -> Config:
    family_on_hub(read_model_type(path))  # an unknown family is the cause, and not the keys that it lacks
    return read_json(path, Config)


def unsupported(config: Config) -> Iterator[str]:
    family = config.family
    activation = _ACTIVATIONS[family.activation]
    if config.mlp_bias or (config.attention_bias and not family.biased_maps):
        yield f"In a {family.title}, such biases are not supported (attention_bias, mlp_bias)."
    if config.hidden_act != activation:
        yield f"The activation {config.hidden_act[:40]!r} is not supported, only {activation!r}."
    if config.final_logit_softcapping or config.attn_logit_softcapping:
        yield "Models that cap their logits are not supported."
    if config.use_bidirectional_attention:
        yield "This model attends in both directions, so it does not write text."
    if config.num_hidden_layers > family.max_layers:
        raise ModelError(f"A {family.title} may have at most {family.max_layers} layers.")
    if config.query_pre_attn_scalar not in (None, config.architecture.head_size):
        yield "A query_pre_attn_scalar other than the head size is not supported."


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
