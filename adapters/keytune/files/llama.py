"""The shape of a Llama, read from a GGUF and checked against every tensor in it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from keytune.errors import ModelError
from keytune.files.container import TensorType, Value, ValueType
from keytune.files.reader import GgufFile
from keytune.files.token_list import TOKEN_LIST, require_distinct

LAYER_MAPS = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
EMBEDDING = "token_embd.weight"
HEAD = "output.weight"
ROPE_FACTORS = "rope_freqs.weight"
MAX_SIZE = 1 << 20
MAX_LAYERS = 256
MAX_HEADS = 128
MAX_STRETCH = 32

# The keyboard's tap encoder: not part of the network, and carried through untouched.
_PASSENGERS = {"encoder.weight", "encoder.bias"}
# llama.cpp falls back to the types of the last row where a row is too short for a K-quant.
_MATRIX_TYPES = [
    *(TensorType.F32, TensorType.F16, TensorType.BF16, TensorType.Q8_0),
    *(TensorType.Q2_K, TensorType.Q3_K, TensorType.Q4_K, TensorType.Q5_K, TensorType.Q6_K),
    *(TensorType.Q4_0, TensorType.Q4_1, TensorType.Q5_0, TensorType.Q5_1, TensorType.IQ4_NL),
]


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
        norms = [
            f"blk.{layer}.{part}_norm.weight" for layer in range(self.layers) for part in ("attn", "ffn")
        ]
        shapes: dict[str, tuple[int, ...]] = {EMBEDDING: (self.vocabulary, self.width), **self.linear_maps()}
        if self.tied:
            del shapes[HEAD]
        return shapes | dict.fromkeys([*norms, "output_norm.weight"], (self.width,))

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
        return {
            "general.architecture": Value.string("llama"),
            **{f"llama.{key}": Value.of(ValueType.UINT32, size) for key, size in sizes.items()},
            "llama.attention.layer_norm_rms_epsilon": Value.of(ValueType.FLOAT32, self.rms_epsilon),
            "llama.rope.freq_base": Value.of(ValueType.FLOAT32, self.rope_base),
        }

    def stored_name(self, name: str) -> str:
        """The tensor that holds a linear map's weights."""
        return EMBEDDING if name == HEAD and self.tied else name


def kind_of(name: str) -> str:
    """Such as `attn_q`, for `blk.3.attn_q.weight`."""
    return name.split(".")[-2]


def require_llama(architecture: str) -> None:
    if architecture != "llama":
        raise ModelError(
            f"The architecture {architecture[:40]!r} is not supported; keytune tunes 'llama' models."
        )


def read_architecture(file: GgufFile) -> Architecture:
    _refuse_variants(file)
    if EMBEDDING not in file.tensors:
        raise ModelError(f"The model lacks the tensor {EMBEDDING}.")
    width = _size(file, "embedding_length")
    heads = _size(file, "attention.head_count", limit=MAX_HEADS)
    architecture = Architecture(
        layers=_size(file, "block_count", limit=MAX_LAYERS),
        width=width,
        feed_forward=_size(file, "feed_forward_length"),
        heads=heads,
        kv_heads=_size(file, "attention.head_count_kv", heads),
        head_size=_size(file, "attention.key_length", width // heads),
        vocabulary=file.tensors[EMBEDDING].shape[0],
        context=_size(file, "context_length", limit=1 << 31),
        rms_epsilon=_positive(file, "attention.layer_norm_rms_epsilon"),
        rope_base=_positive(file, "rope.freq_base", 10_000.0),
        tied=HEAD not in file.tensors,
    )
    check_shape(architecture)
    _check_head_size(file, architecture.head_size)
    _check_tensors(file, architecture)
    _check_token_list(file, architecture)
    return replace(architecture, rope_factors=_rope_factors(file, architecture.head_size // 2))


def _refuse_variants(file: GgufFile) -> None:
    if file.text("general.type", "model") == "adapter":
        raise ModelError("This file is a LoRA adapter, not a model. Give the model that it was made for.")
    require_llama(file.text("general.architecture"))
    if file.integer("llama.expert_count", 0):
        raise ModelError("Mixture-of-experts models are not supported.")
    bias = next((name for name in file.tensors.keys() - _PASSENGERS if name.endswith(".bias")), None)
    if bias:
        raise ModelError(f"Models with biases are not supported, and this one has {bias}.")
    if file.integer("split.count", 1) > 1:
        raise ModelError("This file is one part of a model. Join the parts with llama.cpp's gguf-split.")


def _rope_factors(file: GgufFile, pairs: int) -> tuple[float, ...]:
    """Linear scaling slows all pairs alike. Llama 3 has a tensor with a factor for each."""
    kind = file.text("llama.rope.scaling.type", "linear")
    if kind not in ("none", "linear") or file.real("llama.rope.scaling.attn_factor", 1.0) != 1:
        raise ModelError(
            f"This RoPE scaling ({kind[:40]!r}) is not supported, only plain linear and Llama 3's."
        )
    factor = file.real("llama.rope.scaling.factor", file.real("llama.rope.scale_linear", 0.0))
    factors = np.full(pairs, (factor or 1.0) if kind == "linear" else 1.0)
    info = file.tensors.get(ROPE_FACTORS)
    if info:
        if (info.type, info.shape) != (TensorType.F32, (pairs,)):
            raise ModelError(f"The tensor {ROPE_FACTORS} must be {pairs} values in F32.")
        factors = factors * np.frombuffer(file.read(ROPE_FACTORS, range(1)), np.float32)
    if not ((factors > 1e-6) & (factors < 1e6)).all():
        raise ModelError("The model's RoPE scaling factors must be from a millionth to a million.")
    return tuple(factors.tolist()) if (factors != 1).any() else ()


def _size(file: GgufFile, key: str, default: int | None = None, limit: int = MAX_SIZE) -> int:
    if not 1 <= (size := file.integer(f"llama.{key}", default)) <= limit:
        raise ModelError(f"The model's llama.{key} is {size:,}; it must be from 1 to {limit:,}.")
    return size


def _positive(file: GgufFile, key: str, default: float | None = None) -> float:
    if not 0 < (value := file.real(f"llama.{key}", default)) < math.inf:
        raise ModelError(f"The model's llama.{key} is {value}; it must be a positive number.")
    return value


def check_shape(architecture: Architecture) -> None:
    heads = architecture.heads
    kv_heads = architecture.kv_heads
    size = architecture.head_size
    if heads % kv_heads:
        raise ModelError(f"The model's {heads} heads cannot share {kv_heads} key-value heads evenly.")
    if size % 2:
        raise ModelError(f"The model's head size is {size}; RoPE needs an even one.")
    _check_proportions(architecture)


def _check_head_size(file: GgufFile, size: int) -> None:
    for key in ("llama.attention.value_length", "llama.rope.dimension_count"):
        value = file.integer(key, size)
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
        types = _MATRIX_TYPES if len(shape) == 2 else [TensorType.F32]
        if info.type not in types:
            supported = ", ".join(kind.name for kind in types)
            raise ModelError(f"The tensor {name} is {info.type.name}; keytune supports {supported}.")
    extra = sorted(file.tensors.keys() - {*expected, *_PASSENGERS, ROPE_FACTORS})
    if extra:
        raise ModelError(
            f"The tensor {extra[0]} is not part of a plain Llama of {architecture.layers} layers."
        )


def _check_token_list(file: GgufFile, architecture: Architecture) -> None:
    tokens = file.metadata.get(TOKEN_LIST)
    if tokens is None:
        return
    is_list = tokens.type == ValueType.ARRAY and tokens.item_type == ValueType.STRING
    if not is_list or tokens.item_count != architecture.vocabulary:
        raise ModelError(f"The model's token list does not match its {architecture.vocabulary:,} embeddings.")
    require_distinct(list(tokens.item_strings()))
