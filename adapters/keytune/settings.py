"""The training options. The flags, the request body and the reference page all come from here."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ByteSize, ConfigDict, Field

Target = Literal["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down", "output"]


def _split_commas(value: object) -> object:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


class Settings(BaseModel):
    """How to train. An option that is left out takes its value from the preset."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    preset: Literal["auto", "classic"] = Field(
        "auto", description="auto is keytune's recipe, sized to the text; classic is the keyboard's own."
    )
    steps: int | None = Field(
        None, ge=1, le=1_000_000, description="Run exactly this many updates, time allowing."
    )
    epochs: float | None = Field(
        None, gt=0, le=1000, description="Passes over the text, where steps is not given."
    )
    batch: int | None = Field(None, ge=1, le=256, description="Rows in a batch.")
    context: int | None = Field(None, ge=8, le=2048, description="Tokens in a row.")
    accumulate: int | None = Field(None, ge=1, le=1024, description="Batches averaged into one update.")
    rank: int | None = Field(None, ge=1, le=256, description="The adapter's rank.")
    head_rank: int | None = Field(
        None, ge=1, le=256, description="Its rank on the output head. Where only rank is given, that."
    )
    alpha: float | None = Field(
        None, gt=0, le=1024, description="The adapter's term is multiplied by alpha / rank."
    )
    targets: Annotated[list[Target], Field(min_length=1), BeforeValidator(_split_commas)] | None = Field(
        None, description="The weights that get an adapter; output is the head."
    )
    optimiser: Literal["adamw", "muon"] | None = Field(
        None, description="muon makes each factor's update orthogonal, which suits a short run."
    )
    lr: float | None = Field(
        None, gt=0, le=1, description="The peak learning rate. auto fits its own to the run's length."
    )
    warmup: int | None = Field(None, ge=0, le=1_000_000, description="Steps over which the rate rises.")
    weight_decay: float | None = Field(None, ge=0, le=1, description="Decoupled weight decay.")
    clip: float | None = Field(
        None, ge=0, le=1000, description="The limit on the gradient's global norm; 0 for none."
    )
    scale: float | None = Field(
        None,
        gt=0,
        le=4,
        description="The model written is base + scale * adapter. With a gate, auto chooses it by measuring.",
    )
    replay: float | None = Field(
        None, ge=0, le=4, description="Tokens of the base's own text trained on for each of the person's."
    )
    anchor: float | None = Field(
        None,
        ge=0,
        le=0.9,
        description="The share of the base's own prediction in each target; less in a repeated phrase.",
    )
    layout: Literal["auto", "qwerty", "qwertz", "azerty"] = Field(
        "auto", description="The keys on which typos are made. auto is the language's usual layout."
    )
    seed: int = Field(0, ge=0, lt=2**32, description="The same seed, text and options give the same weights.")
    threads: int | None = Field(
        None, ge=1, le=256, description="The most threads to use. By default, the available cores, up to 8."
    )
    time_budget: float | None = Field(
        None,
        gt=0,
        le=1e7,
        description="Seconds for the whole job. It gives the best model that fits in them.",
    )
    cpu_share: float | None = Field(
        None, ge=0.01, le=1, description="The share of the time in which to work. It rests in between."
    )
    max_memory: ByteSize | None = Field(
        None, description="Such as 500MiB. To stay under it, a run recomputes activations, or does not start."
    )
    method: Literal["lora"] = Field("lora", description="What is trained: an adapter.")
    device: Literal["auto", "cpu"] = Field("auto", description="Where to train. Both choices mean the CPU.")
    gate: bool | None = Field(None, description="Whether held-out text must approve the model.")


def explain(errors: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's complaints in a line, without the values, which may be someone's text."""
    return "; ".join(
        f"{'.'.join(map(str, error['loc']))}: {error['msg']}".removeprefix(": ") for error in errors
    )
