"""A request for a job, and the training options that it comes to."""

import secrets
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from keytune import Settings
from keytune.chat.recipe import CHAT, DPO
from keytune.settings import settings_from
from keytune_service.api.openai.errors import Refusal
from keytune_service.api.openai.options import Json, Options
from keytune_service.api.runs import RunRequest

_SEEDS = 2**31
_Id = Annotated[str, Field(max_length=256)]
_Metadata = dict[Annotated[str, Field(max_length=64)], Annotated[str, Field(max_length=512)]]


class Hyperparameters(Options):
    DEFAULTS: ClassVar[Json] = dict.fromkeys(("batch_size", "learning_rate_multiplier", "n_epochs"), "auto")
    BASE_LR: ClassVar[float] = CHAT.lr

    batch_size: int | None = Field(None, ge=1, le=256)
    learning_rate_multiplier: float | None = Field(None, gt=0, le=1 / CHAT.lr)
    n_epochs: int | None = Field(None, ge=1, le=50)

    def shown(self) -> Json:
        return self.DEFAULTS | self.model_dump(exclude_none=True)

    def options(self) -> Json:
        """By their names in `Settings`, with None for auto."""
        lr = self.learning_rate_multiplier and self.learning_rate_multiplier * self.BASE_LR
        # With beta 0, preference pairs teach only their preferred answers.
        return {"batch": self.batch_size, "lr": lr, "epochs": self.n_epochs, "beta": 0}


class _DpoHyperparameters(Hyperparameters):
    DEFAULTS: ClassVar[Json] = Hyperparameters.DEFAULTS | {"beta": "auto"}
    BASE_LR: ClassVar[float] = DPO.lr

    beta: float | None = Field(None, gt=0, le=2)

    def options(self) -> Json:
        return super().options() | {"beta": self.beta}


class _Supervised(Options):
    hyperparameters: Hyperparameters = Hyperparameters()


class _Dpo(Options):
    hyperparameters: _DpoHyperparameters = _DpoHyperparameters()


class _Method(Options):
    type: Literal["supervised", "dpo"]
    supervised: _Supervised | None = None
    dpo: _Dpo | None = None


class JobRequest(Options):
    DEFAULTS: ClassVar[Json] = {"integrations": []}

    model: _Id
    training_file: _Id
    validation_file: _Id | None = None
    hyperparameters: Hyperparameters | None = None
    method: _Method = _Method(type="supervised")
    suffix: str | None = Field(None, min_length=1, max_length=64)
    seed: int | None = Field(None, ge=0, lt=_SEEDS)
    metadata: _Metadata | None = Field(None, max_length=16)
    settings: RunRequest = RunRequest()
    """keytune's own training options. OpenAI's go over them."""

    def chosen(self) -> Hyperparameters:
        """They may stand in `method`, or for a supervised job, beside it."""
        method = self.method
        other = "supervised" if method.type == "dpo" else "dpo"
        if getattr(method, other):
            raise Refusal(f"method.{other}", f"It does not go with the type {method.type}.")
        if self.hyperparameters and (method.supervised or method.type == "dpo"):
            raise Refusal("hyperparameters", f"Give them only in method.{method.type}.")
        if method.type == "dpo":
            return (method.dpo or _Dpo()).hyperparameters
        return self.hyperparameters or (method.supervised or _Supervised()).hyperparameters

    def run_settings(self) -> Settings:
        asked = self.chosen().options() | {"seed": self.seed}
        options = {"preset": "chat", "seed": secrets.randbelow(_SEEDS)}
        options |= self.settings.model_dump(exclude_unset=True)
        return settings_from(options | {name: value for name, value in asked.items() if value is not None})
