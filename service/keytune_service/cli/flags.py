"""A flag for each training option, made from the settings model."""

import inspect
from collections.abc import Callable, Collection
from typing import Annotated, Any, get_args

import typer

from keytune import Settings
from keytune.settings import Target

_JSON_TYPES = {"integer": int, "number": float}


Command = Callable[..., None]


def with_settings_flags(but: Collection[str] = ()) -> Callable[[Command], Command]:
    """Replace a command's `**options` with the flags. A flag that is not given arrives as None."""

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        schemas = Settings.model_json_schema()["properties"]
        own = [p for p in signature.parameters.values() if p.kind != p.VAR_KEYWORD]
        flags = [_flag(name, schema) for name, schema in schemas.items() if name not in but]
        command.__signature__ = signature.replace(parameters=[*own, *flags])  # type: ignore[attr-defined]
        command.__annotations__ |= {flag.name: flag.annotation for flag in flags}
        return command

    return decorate


def _flag(name: str, schema: dict[str, Any]) -> inspect.Parameter:
    """Only the syntax is typer's to check. Ranges and choices are checked once, by the model."""
    value = schema.get("anyOf", [schema])[0]
    text = schema["description"]
    flag = f"--{name.replace('_', '-')}"
    kind = _JSON_TYPES.get(value["type"], str)
    metavar: str | None = {int: "N", float: "X"}.get(kind)
    if value["type"] == "boolean":
        flag = f"{flag}/--no-{flag[2:]}"
        kind = bool
    elif value["type"] == "array":
        metavar = "A,B"
        text = f"{text} Any of {', '.join(get_args(Target))}."
    elif "pattern" in value:
        metavar = "auto|cpu|NAME" if name == "device" else "SIZE"
    elif value["type"] == "string":
        metavar = "|".join(value.get("enum") or [value["const"]])
    option = typer.Option(flag, help=text, metavar=metavar, show_default=False)
    annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
