"""The shape of a model, read from a GGUF and checked against every tensor in it."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from keytune.errors import ModelError
from keytune.files.container import TensorType, Value, ValueType
from keytune.files.families import LLAMA, Family, family_named
from keytune.files.reader import GgufFile
from keytune.files.token_list import TOKEN_LIST, require_distinct

LAYER_MAPS = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
EMBEDDING = "token_embd.weight"
HEAD = "output.weight"
ROPE_FACTORS = "rope_freqs.weight"
MAX_SIZE = 1 << 20
MAX_HEADS = 128
MAX_STRETCH = 32
USUAL_ROPE_BASE = 10_000.0

# The keyboard's tap encoder: not part of the network, and carried through untouched.
_PASSENGERS = {"encoder.weight", "encoder.bias"}
# llama.cpp falls back to the types of the last row where a row is too short for a K-quant.
MATRIX_TYPES = [
    *(TensorType.F32, TensorType.F16, TensorType.BF16, TensorType.Q8_0),
    *(TensorType.Q2_K, TensorType.Q3_K, TensorType.Q4_K, TensorType.Q5_K, TensorType.Q6_K),
    *(TensorType.Q4_0, TensorType.Q4_1, TensorType.Q5_0, TensorType.Q5_1, TensorType.IQ4_NL),
]


class SlidingWindow(NamedTuple):
    size: int
    """How many tokens a query sees, its own included."""
    period: int
    """The last of every so many layers has no window."""
    rope_base: float
    """Of the layers that have one. Their RoPE is never scaled."""

    def applies_to(self, layer: int) -> bool:
        return (layer + 1) % self.period != 0


@dataclass(frozen=True)
class Architecture:
    layers: int
    width: int
    feed_forward: int
    heads: int
    kv_heads: int
    head_size: int
    vocabulary: int
    context: int
    rms_epsilon: float
    rope_base: float
    tied: bool
    """The output head is the embedding table."""
    rope_factors: tuple[float, ...] = ()
    """With RoPE scaling, how many times slower each pair of a head turns."""
    family: Family = LLAMA
    window: SlidingWindow | None = None

    def linear_maps(self) -> dict[str, tuple[int, int]]:
        """Each weight that can take an adapter, with its (outputs, inputs)."""
        query = self.heads * self.head_size
        key = self.kv_heads * self.head_size
        shapes = (
            *((query, self.width), (key, self.width), (key, self.width), (self.width, query)),
            *((self.feed_forward, self.width),) * 2,
            (self.width, self.feed_forward),
        )
        maps = {
            f"blk.{layer}.{name}.weight": shape
            for layer in range(self.layers)
            for name, shape in zip(LAYER_MAPS, shapes, strict=True)
        }
        return maps | {HEAD: (self.vocabulary, self.width)}

    def tensors(self) -> dict[str, tuple[int, ...]]:
        """Each tensor that the file must hold, with its shape."""
        shapes: dict[str, tuple[int, ...]] = {EMBEDDING: (self.vocabulary, self.width), **self.linear_maps()}
        if self.tied:
            del shapes[HEAD]
        for layer in range(self.layers):
            for name, size in self.layer_norms().items():
                shapes[f"blk.{layer}.{name}.weight"] = (size,)
            for name in self.family.biased_maps:
                shapes[f"blk.{layer}.{name}.bias"] = shapes[f"blk.{layer}.{name}.weight"][:1]
        return shapes | {"output_norm.weight": (self.width,)}

    def layer_norms(self) -> dict[str, int]:
        """Each norm of a layer, with its size."""
        norms = dict.fromkeys(("attn_norm", "ffn_norm"), self.width)
        if self.family.head_norms:
            norms |= dict.fromkeys(("attn_q_norm", "attn_k_norm"), self.head_size)
        if self.family.post_norms:
            norms |= dict.fromkeys(("post_attention_norm", "post_ffw_norm"), self.width)
        return norms

    def metadata(self) -> dict[str, Value]:
        sizes = {
            "context_length": self.context,
            "embedding_length": self.width,
            "block_count": self.layers,
            "feed_forward_length": self.feed_forward,
            "rope.dimension_count": self.head_size,
            "attention.head_count": self.heads,
            "attention.head_count_kv": self.kv_heads,
        }
        if self.heads * self.head_size != self.width:
            sizes |= dict.fromkeys(("attention.key_length", "attention.value_length"), self.head_size)
        reals = {"attention.layer_norm_rms_epsilon": self.rms_epsilon, "rope.freq_base": self.rope_base}
        texts = {}
        if self.window:
            sizes["attention.sliding_window"] = self.window.size
            sizes["attention.sliding_window_pattern"] = self.window.period
            reals["rope.freq_base_swa"] = self.window.rope_base
        if self.rope_factors and not self.family.rope_factor_tensor:
            texts["rope.scaling.type"] = "linear"
            reals["rope.scaling.factor"] = self.rope_factors[0]
        name = self.family.name
        return {
            "general.architecture": Value.string(name),
            **{f"{name}.{key}": Value.of(ValueType.UINT32, size) for key, size in sizes.items()},
            **{f"{name}.{key}": Value.of(ValueType.FLOAT32, real) for key, real in reals.items()},
            **{f"{name}.{key}": Value.string(text) for key, text in texts.items()},
        }

    def stored_name(self, name: str) -> str:
        """The tensor that holds a linear map's weights."""
        return EMBEDDING if name == HEAD and self.tied else name


def kind_of(name: str) -> str:
    """Such as `attn_q`, for `blk.3.attn_q.weight`."""
    return name.split(".")[-2]


@dataclass(frozen=True)
class _Keys:
    """Those of a file that start with its family's name."""

    file: GgufFile
    family: Family

    def full(self, key: str) -> str:
        return f"{self.family.name}.{key}"

    def size(self, key: str, default: int | None = None, limit: int = MAX_SIZE) -> int:
        size = self.file.integer(self.full(key), default)
        if not 1 <= size <= limit:
            raise ModelError(f"The model's {self.full(key)} is {size:,}; it must be from 1 to {limit:,}.")
        return size

    def positive(self, key: str, default: float | None = None) -> float:
        value = self.file.real(self.full(key), default)
        if not 0 < value < math.inf:
            raise ModelError(f"The model's {self.full(key)} is {value}; it must be a positive number.")
        return value


def read_architecture(file: GgufFile) -> Architecture:
    if file.text("general.type", "model") == "adapter":
        raise ModelError("This file is a LoRA adapter, not a model. Give the model that it was made for.")
    keys = _Keys(file, family_named(file.text("general.architecture")))
    _refuse_variants(keys)
    if EMBEDDING not in file.tensors:
        raise ModelError(f"The model lacks the tensor {EMBEDDING}.")
    width = keys.size("embedding_length")
    heads = keys.size("attention.head_count", limit=MAX_HEADS)
    architecture = Architecture(
        layers=keys.size("block_count", limit=keys.family.max_layers),
        width=width,
        feed_forward=keys.size("feed_forward_length"),
        heads=heads,
        kv_heads=keys.size("attention.head_count_kv", heads),
        head_size=keys.size("attention.key_length", width // heads),
        vocabulary=file.tensors[EMBEDDING].shape[0],
        context=keys.size("context_length", limit=1 << 31),
        rms_epsilon=keys.positive("attention.layer_norm_rms_epsilon"),
        rope_base=keys.positive("rope.freq_base", USUAL_ROPE_BASE),
        tied=HEAD not in file.tensors,
        family=keys.family,
        window=_window(keys),
    )
    check_shape(architecture)
    _check_head_size(keys, architecture.head_size)
    _check_tensors(file, architecture)
    _check_token_list(file, architecture)
    return replace(architecture, rope_factors=_rope_factors(keys, architecture.head_size // 2))


def _refuse_variants(keys: _Keys) -> None:
    file = keys.file
    if file.integer(keys.full("expert_count"), 0):
        raise ModelError("Mixture-of-experts models are not supported.")
    if file.real(keys.full("final_logit_softcapping"), 0.0):
        raise ModelError("Models that cap their logits are not supported.")
    for name in sorted(file.tensors.keys() - _PASSENGERS):
        if name.endswith(".bias") and kind_of(name) not in keys.family.biased_maps:
            raise ModelError(
                f"The model has {name}. In a {keys.family.title}, such biases are not supported."
            )
    if file.integer("split.count", 1) > 1:
        raise ModelError("This file is one part of a model. Join the parts with llama.cpp's gguf-split.")


def _window(keys: _Keys) -> SlidingWindow | None:
    """llama.cpp ignores one in a family that has none."""
    period = keys.family.global_period
    if period == 1 or not keys.file.integer(keys.full("attention.sliding_window"), 0):
        return None
    return SlidingWindow(
        keys.size("attention.sliding_window"),
        keys.size("attention.sliding_window_pattern", period),
        keys.positive("rope.freq_base_swa", USUAL_ROPE_BASE),
    )


def _rope_factors(keys: _Keys, pairs: int) -> tuple[float, ...]:
    """Linear scaling slows all pairs alike. Llama 3 has a tensor with a factor for each."""
    file = keys.file
    kind = file.text(keys.full("rope.scaling.type"), "linear")
    if kind not in ("none", "linear") or file.real(keys.full("rope.scaling.attn_factor"), 1.0) != 1:
        raise ModelError(
            f"This RoPE scaling ({kind[:40]!r}) is not supported, only plain linear and Llama 3's."
        )
    factor = file.real(keys.full("rope.scaling.factor"), file.real(keys.full("rope.scale_linear"), 0.0))
    factors = np.full(pairs, (factor or 1.0) if kind == "linear" else 1.0)
    info = file.tensors.get(ROPE_FACTORS)
    if info:
        if (info.type, info.shape) != (TensorType.F32, (pairs,)):
            raise ModelError(f"The tensor {ROPE_FACTORS} must be {pairs} values in F32.")
        factors = factors * np.frombuffer(file.read(ROPE_FACTORS, range(1)), np.float32)
    if not ((factors > 1e-6) & (factors < 1e6)).all():
        raise ModelError("The model's RoPE scaling factors must be from a millionth to a million.")
    return tuple(factors.tolist()) if (factors != 1).any() else ()


def check_shape(architecture: Architecture) -> None:
    heads = architecture.heads
    kv_heads = architecture.kv_heads
    size = architecture.head_size
    if heads % kv_heads:
        raise ModelError(f"The model's {heads} heads cannot share {kv_heads} key-value heads evenly.")
    if size % 2:
        raise ModelError(f"The model's head size is {size}; RoPE needs an even one.")
    _check_proportions(architecture)


def _check_head_size(keys: _Keys, size: int) -> None:
    for key in map(keys.full, ("attention.value_length", "rope.dimension_count")):
        value = keys.file.integer(key, size)
        if value != size:
            raise ModelError(f"The model's {key} is {value}; it must equal the head size, {size}.")


def _check_proportions(architecture: Architecture) -> None:
    """A long, thin matrix takes little room in a file, and its activations take gigabytes."""
    width = architecture.width
    attention = architecture.heads * architecture.head_size
    for part, size in (("attention", attention), ("feed-forward", architecture.feed_forward)):
        if max(size, width) > MAX_STRETCH * min(size, width):
            raise ModelError(
                f"The model's {part} size is {size:,}; "
                f"it must be within a factor of {MAX_STRETCH} of its width, {width:,}."
            )


def _check_tensors(file: GgufFile, architecture: Architecture) -> None:
    expected = architecture.tensors()
    for name, shape in expected.items():
        info = file.tensors.get(name)
        if info is None:
            raise ModelError(f"The model lacks the tensor {name}.")
        if info.shape != shape:
            raise ModelError(f"The tensor {name} has the shape {info.shape}; the metadata calls for {shape}.")
        types = MATRIX_TYPES if len(shape) == 2 else [TensorType.F32]
        if info.type not in types:
            supported = ", ".join(kind.name for kind in types)
            raise ModelError(f"The tensor {name} is {info.type.name}; keytune supports {supported}.")
    family = architecture.family
    optional = {*_PASSENGERS, ROPE_FACTORS} if family.rope_factor_tensor else _PASSENGERS
    extra = sorted(file.tensors.keys() - {*expected, *optional})
    if extra:
        raise ModelError(
            f"The tensor {extra[0]} is not part of a plain {family.title} of {architecture.layers} layers."
        )


def _check_token_list(file: GgufFile, architecture: Architecture) -> None:
    tokens = file.metadata.get(TOKEN_LIST)
    if tokens is None:
        return
    is_list = tokens.type == ValueType.ARRAY and tokens.item_type == ValueType.STRING
    if not is_list or tokens.item_count != architecture.vocabulary:
        raise ModelError(f"The model's token list does not match its {architecture.vocabulary:,} embeddings.")
    require_distinct(list(tokens.item_strings()))
