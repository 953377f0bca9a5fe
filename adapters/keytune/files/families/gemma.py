"""Gemma 3's text models."""

from keytune.files.families.family import Family

GEMMA_3 = Family(
    "Gemma 3",
    "gemma3",
    "gemma3_text",
    activation="gelu",
    head_norms=True,
    post_norms=True,
    scaled_embeddings=True,
    rope_halves=True,
    rope_factor_tensor=False,
    global_period=6,
    max_layers=48,  # the 27B model scales its attention otherwise, and llama.cpp tells it by its layers
    hub_defaults={
        "num_key_value_heads": 4,
        "head_dim": 256,
        "query_pre_attn_scalar": 256,
        "max_position_embeddings": 131_072,
        "hidden_act": "gelu_pytorch_tanh",
        "rope_theta": 1e6,
        "sliding_window": 4096,
        "tie_word_embeddings": True,
        "bos_token_id": 2,
        "eos_token_id": 1,
    },
    hub_names={"ffn_norm": "pre_feedforward_layernorm"},
    hub_norm_offset=1.0,
)
