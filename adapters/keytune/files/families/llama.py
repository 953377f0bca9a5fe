"""Llama, and Mistral, which a GGUF calls a Llama."""

from keytune.files.families.family import Family

LLAMA = Family("Llama", "llama", "llama")

MISTRAL = Family(
    "Mistral",
    "llama",
    "mistral",
    hub_defaults={"num_key_value_heads": 8, "max_position_embeddings": 131_072, "sliding_window": 4096},
)
