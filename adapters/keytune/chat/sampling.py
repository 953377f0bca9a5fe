"""How the next token is chosen, and when to stop. The flags and the request bodies come from here."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from keytune.errors import InputError, ModelError
from keytune.ggml.formats import Floats
from keytune.settings import explain

MAX_STOPS = 16

_Stop = Annotated[str, Field(min_length=1, max_length=256)]
_Stops = Annotated[list[_Stop], Field(max_length=MAX_STOPS)]


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


class Sampling(BaseModel):
    """How a model writes."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    max_tokens: int = Field(128, ge=1, description="The most tokens to write. By default, 128.")
    temperature: float = Field(
        0.0,
        ge=0,
        le=100,
        description="0, the default, takes the likeliest token; 1 samples as predicted.",
    )
    top_p: float = Field(
        1.0, ge=0, le=1, description="Sample only from the likeliest tokens that together have this share."
    )
    stop: Annotated[_Stops, BeforeValidator(_listed, json_schema_input_type=_Stop | _Stops)] = Field(
        [], description="End the text just before such a string."
    )
    seed: int | None = Field(None, ge=0, description="Makes sampling repeatable.")


def sampling_from(given: Mapping[str, Any]) -> Sampling:
    try:
        return Sampling.model_validate(given)
    except ValidationError as error:
        raise InputError(explain(error.errors())) from None


class Sampler:
    def __init__(self, sampling: Sampling) -> None:
        self._temperature = sampling.temperature
        self._top_p = sampling.top_p
        self._rng = np.random.default_rng(sampling.seed)

    def choose(self, logits: Floats) -> int:
        if not np.isfinite(logits).all():
            raise ModelError("The model's weights are unusable: it cannot continue a text.")
        if not self._temperature:
            return int(logits.argmax())
        if self._top_p == 1:
            return self._draw(logits)
        tokens = self._nucleus(logits)
        return int(tokens[self._draw(logits[tokens])])

    def _draw(self, logits: Floats) -> int:
        return int((logits + self._temperature * self._rng.gumbel(size=len(logits))).argmax())

    def _nucleus(self, logits: Floats) -> NDArray[np.intp]:
        """The fewest tokens whose probabilities reach top_p."""
        with np.errstate(over="ignore"):
            odds = np.exp((logits - logits.max()).astype(np.float64) / self._temperature)
        total = odds.sum()
        # The others cannot add up to 1 - top_p, so they need no sorting.
        tokens = np.flatnonzero(odds >= min(1, (1 - self._top_p) * total / len(odds)))
        tokens = tokens[np.argsort(-odds[tokens], kind="stable")]
        return tokens[: np.searchsorted(odds[tokens].cumsum(), self._top_p * total) + 1]
