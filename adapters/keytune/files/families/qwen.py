"""Qwen 2 and 2.5, and Qwen 3."""

from keytune.files.families.family import Family

_HUB_DEFAULTS = {
    "num_key_value_heads": 32,
    "max_position_embeddings": 32_768,
    "use_sliding_window": False,
    "bos_token_id": None,
    "eos_token_id": None,
}

QWEN_2 = Family(
    "Qwen 2",
    "qwen2",
    "qwen2",
    biased_maps=("attn_q", "attn_k", "attn_v"),
    rope_halves=True,
    rope_factor_tensor=False,
    hub_defaults=_HUB_DEFAULTS,
)

QWEN_3 = Family(
    "Qwen 3",
    "qwen3",
    "qwen3",
    head_norms=True,
    rope_halves=True,
    rope_factor_tensor=False,
    hub_defaults=_HUB_DEFAULTS | {"head_dim": 128},
)
