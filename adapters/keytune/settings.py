"""The training options. The flags, the request body and the reference page all come from here."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ByteSize, ConfigDict, Field, ValidationError

from keytune.errors import InputError

Target = Literal["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down", "output"]

MAX_CONTEXT = 2048
LORA_ONLY = frozenset({"rank", "head_rank", "alpha"})
TUNING_ONLY = LORA_ONLY | {"preset", "method", "targets", "scale", "replay", "anchor", "gate"}
TUNING_ONLY |= {"max_general_loss", "keep_languages", "beta"}


def _split_commas(value: object) -> object:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


class Settings(BaseModel):
    """How to train. An option that is left out takes its value from the preset."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    preset: Literal["auto", "classic", "chat"] = Field(
        "auto",
        description="auto is keytune's recipe, sized to the text; classic is the keyboard's own; "
        "chat is for conversations and documents, for which auto takes it.",
    )
    method: Literal["lora", "full"] = Field(
        "lora", description="What is trained: an adapter, or every weight but the embeddings."
    )
    steps: int | None = Field(
        None, ge=1, le=1_000_000, description="Run exactly this many updates, time allowing."
    )
    epochs: float | None = Field(
        None, gt=0, le=1000, description="Passes over the text, where steps is not given."
    )
    batch: int | None = Field(None, ge=1, le=256, description="Rows in a batch.")
    context: int | None = Field(None, ge=8, le=MAX_CONTEXT, description="Tokens in a row.")
    accumulate: int | None = Field(None, ge=1, le=1024, description="Batches averaged into one update.")
    rank: int | None = Field(None, ge=1, le=256, description="The adapter's rank.")
    head_rank: int | None = Field(
        None, ge=1, le=256, description="Its rank on the output head. Where only rank is given, that."
    )
    alpha: float | None = Field(
        None, gt=0, le=1024, description="The adapter's term is multiplied by alpha / rank."
    )
    targets: Annotated[list[Target], Field(min_length=1), BeforeValidator(_split_commas)] | None = Field(
        None, description="The matrices that are trained; output is the head."
    )
    optimiser: Literal["adam", "adamw", "muon"] | None = Field(
        None, description="muon makes each matrix's update orthogonal, which learns more from each token."
    )
    lr: float | None = Field(
        None, gt=0, le=1, description="The peak learning rate. auto lowers its own for a long run."
    )
    warmup: int | None = Field(
        None, ge=0, le=1_000_000, description="Steps over which the learning rate rises."
    )
    schedule: Literal["constant", "linear", "cosine"] | None = Field(
        None, description="How it then falls, to zero at the run's end."
    )
    beta1: float | None = Field(
        None, ge=0, le=0.9999, description="The decay of the gradients' first moment."
    )
    beta2: float | None = Field(None, ge=0, le=0.99999, description="The decay of their second moment.")
    epsilon: float | None = Field(None, ge=1e-20, le=1, description="Added to Adam's denominator.")
    half_state: bool | None = Field(None, description="Keep the optimiser's moments in bfloat16.")
    exact: bool | None = Field(
        None, description="Multiply by float weights as they are, not in int8. Steps take over twice as long."
    )
    weight_decay: float | None = Field(
        None, ge=0, le=1, description="Decoupled weight decay. With adam, it joins the gradient."
    )
    l1: float | None = Field(None, ge=0, le=1, description="The L1 penalty's factor, on all that is trained.")
    l2: float | None = Field(None, ge=0, le=1, description="The L2 penalty's factor, likewise.")
    target_loss: float | None = Field(
        None, ge=0, le=100, description="Stop once the last ten steps' mean loss is this low."
    )
    patience: int | None = Field(
        None,
        ge=0,
        le=1_000_000,
        description="Stop once that mean has made no new low for more steps than this.",
    )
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
        description="Distillation: the base's share in each target. It is less in a repeated phrase.",
    )
    beta: float | None = Field(
        None,
        ge=0,
        le=2,
        description="How near the base DPO holds a model on preference pairs; 0.1 by default. "
        "With 0, it learns the chosen answers alone.",
    )
    keep_languages: bool = Field(
        False, description="Train also on text that seems to be in a language which the model lacks."
    )
    layout: Literal["auto", "qwerty", "qwertz", "azerty"] = Field(
        "auto", description="The keys on which typos are made. auto is the language's usual layout."
    )
    seed: int = Field(
        0, ge=0, lt=2**32, description="On the CPU, the same seed, text and options give the same weights."
    )
    threads: int | None = Field(
        None,
        ge=1,
        le=256,
        description="The most threads to use. By default, the available cores up to 8, "
        "without a Mac's efficiency cores.",
    )
    time_budget: float | None = Field(
        None,
        gt=0,
        le=1e7,
        description="Seconds for the whole job. It gives the best model that fits in them.",
    )
    cpu_share: float | None = Field(
        None, ge=0.01, le=1, description="The share of its threads' time to use. It rests in between."
    )
    max_memory: ByteSize | None = Field(
        None, description="Such as 500MiB. To stay under it, a run recomputes activations, or does not start."
    )
    output_type: Literal["f32", "f16", "q8_0", "q6_k", "q4_k_m", "q4_k", "q4_0"] | None = Field(
        None, description="How the written model's matrices are stored. By default, as the base's."
    )
    device: str = Field(
        "auto",
        pattern=r"^[\w:.-]{1,32}$",
        description="auto, cpu, or a name from `keytune devices`. auto takes a GPU, unless it is slower.",
    )
    gate: bool | None = Field(None, description="Whether held-out text must approve the model.")
    max_general_loss: float | None = Field(
        None,
        gt=0,
        le=1,
        description="The share by which the loss on general text may rise. By default from 0.03 to 0.05, "
        "the more the further the person's text is from it. For chats, 0.5, on the base's own answers.",
    )

    def refuse(self, names: Iterable[str], why: str) -> None:
        """An option that would be ignored is an error."""
        given = sorted(self.model_dump(include=set(names), exclude_defaults=True))
        if given:
            raise InputError(f"{given[0]}: {why}. Leave it out.")


def settings_from(given: Settings | Mapping[str, Any] | None) -> Settings:
    try:
        return Settings.model_validate(given or {})
    except ValidationError as error:
        raise InputError(explain(error.errors())) from None


def explain(errors: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's complaints in a line, without the values, which may be someone's text."""
    return "; ".join(
        f"{'.'.join(map(str, error['loc']))}: {error['msg']}".removeprefix(": ") for error in errors
    )
