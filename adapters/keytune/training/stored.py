"""The base of the values that a checkpoint stores as JSON."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

Count = Annotated[int, Field(ge=0, lt=2**31)]
Seconds = Annotated[float, Field(ge=0, le=1e12)]

# A released format keeps its keys, whatever the fields are called.
_KEYS = {
    "max_steps": "most",
    "done": "made",
    "validations": "checks",
    "worse_validations": "worse_checks",
    "validation": "steer",
    "progress": "share",
    "plateau": "watch",
    "rng": "luck",
    "replay_order": "deck",
}


class Stored(BaseModel):
    model_config = ConfigDict(
        alias_generator=lambda name: _KEYS.get(name, name),
        validate_by_name=True,
        serialize_by_alias=True,
        allow_inf_nan=False,
        arbitrary_types_allowed=True,
    )
