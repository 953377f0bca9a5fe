"""A flag for each option of training or sampling, made from its pydantic model."""

import inspect
from collections.abc import Callable, Collection
from typing import Annotated, Any, get_args

import typer
from pydantic import BaseModel

from keytune.settings import Target

_JSON_TYPES = {"integer": int, "number": float}


Command = Callable[..., None]


def with_flags(model: type[BaseModel], but: Collection[str] = ()) -> Callable[[Command], Command]:
    """Replace a command's `**options` with the flags. A flag that is not given arrives as None."""

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        schemas = model.model_json_schema()["properties"]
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
    kind: Any = _JSON_TYPES.get(value["type"], str)
    metavar: str | None = {int: "N", float: "X"}.get(kind)
    if value["type"] == "string" and schema.get("anyOf", [value])[-1]["type"] == "array":  # one, or several
        kind = list[str]
        metavar = "TEXT"
        text = f"{text} Repeatable."
    elif value["type"] == "boolean":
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
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
