"""The base of every request, in which an option that keytune would ignore is an error."""

from typing import Any, ClassVar

from pydantic import ConfigDict, model_validator

from keytune_service.api.dependencies import Body

Json = dict[str, Any]


class Options(Body):
    """A null is the same as leaving an option out."""

    model_config = ConfigDict(allow_inf_nan=False)
    DEFAULTS: ClassVar[Json] = {}
    """OpenAI's default values, which ask for nothing. So one that is no field is let through with it."""

    @model_validator(mode="before")
    @classmethod
    def _without_defaults(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        return {name: value for name, value in given.items() if value not in (None, cls.DEFAULTS.get(name))}
