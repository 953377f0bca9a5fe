"""What sets one family of models apart from the others."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Activation = Literal["silu", "gelu"]


@dataclass(frozen=True, eq=False)
class Family:
    """The defaults are Llama's. The file reader, the engine and the converters all follow from this."""

    title: str
    name: str
    """A GGUF's `general.architecture`, with which its other keys start."""
    hub_type: str
    """The `model_type` in a config.json."""

    activation: Activation = "silu"
    """Of the feed-forward gate. `gelu` is its tanh form."""
    biased_maps: tuple[str, ...] = ()
    head_norms: bool = False
    """Each head's queries and keys are normalised before RoPE."""
    post_norms: bool = False
    """What attention and feed-forward give is normalised before it joins the residual stream."""
    scaled_embeddings: bool = False
    """By the square root of the width."""
    rope_halves: bool = False
    """RoPE pairs the two halves of a head, and not neighbours. On the hub, every family pairs halves."""
    rope_factor_tensor: bool = True
    """llama.cpp takes a RoPE factor for each pair. Otherwise, only linear scaling."""
    global_period: int = 1
    """Every so many layers, one attends to the whole context. The others have a sliding window."""
    max_layers: int = 256

    hub_defaults: Mapping[str, object] = field(default_factory=dict)
    """What transformers assumes where a config.json is silent, if that is not as for a Llama."""
    hub_names: Mapping[str, str] = field(default_factory=dict)
    """Of its modules, likewise."""
    hub_norm_offset: float = 0.0
    """A GGUF's norms have this much more than the hub's."""
