"""Where transformers and a GGUF differ in the names of tensors, and in the order of their rows."""

from keytune.files.architecture import Architecture, kind_of
from keytune.ggml.formats import Floats

_MODULES = {
    "token_embd": "model.embed_tokens",
    "output_norm": "model.norm",
    "output": "lm_head",
    "attn_norm": "input_layernorm",
    "ffn_norm": "post_attention_layernorm",
    "post_attention_norm": "post_attention_layernorm",
    "post_ffw_norm": "post_feedforward_layernorm",
    **{f"attn_{part}_norm": f"self_attn.{part}_norm" for part in ("q", "k")},
    **{f"attn_{part}": f"self_attn.{part[0]}_proj" for part in ("q", "k", "v", "output")},
    **{f"ffn_{part}": f"mlp.{part}_proj" for part in ("gate", "up", "down")},
}


def hub_module(name: str, shape: Architecture) -> str:
    """Such as `model.layers.3.self_attn.q_proj`, for `blk.3.attn_q.weight`."""
    *block, kind, _ = name.split(".")
    module = shape.family.hub_names.get(kind, _MODULES[kind])
    return f"model.layers.{block[1]}.{module}" if block else module


def hub_name(name: str, shape: Architecture) -> str:
    return f"{hub_module(name, shape)}.{name.rpartition('.')[2]}"


def in_gguf_order(rows: Floats, name: str, shape: Architecture) -> Floats:
    """Of a matrix with a row for each output of that tensor."""
    return _transposed_heads(rows, 2, shape.head_size // 2) if _is_reordered(name, shape) else rows


def in_hub_order(rows: Floats, name: str, shape: Architecture) -> Floats:
    return _transposed_heads(rows, shape.head_size // 2, 2) if _is_reordered(name, shape) else rows


def _is_reordered(name: str, shape: Architecture) -> bool:
    """On the hub, RoPE pairs the two halves of a head. A Llama's GGUF has each pair side by side."""
    return kind_of(name) in ("attn_q", "attn_k") and not shape.family.rope_halves


def _transposed_heads(rows: Floats, outer: int, inner: int) -> Floats:
    return rows.reshape(-1, outer, inner, rows.shape[-1]).swapaxes(1, 2).reshape(rows.shape)
