"""keytune's public surface as a flat table of facts, and which changes to it would break a program.

A key names a thing and one property of it, such as `keytune.tune(model) default`.
"""

import dataclasses
import enum
import inspect
import json
import re
from functools import cache

import typer
from pydantic import BaseModel

import keytune
from keytune.data import privacy
from keytune_service import client
from keytune_service.api.app import routes
from keytune_service.cli.main import app
from keytune_service.environment import Environment

_UPPER_LIMITS = "maximum", "exclusiveMaximum", "maxLength", "maxItems"
_LOWER_LIMITS = "minimum", "exclusiveMinimum", "minLength", "minItems"
_SPECIAL_METHODS = "__init__", "__enter__", "__exit__"
_MISSING = object()


@cache
def current_surface():
    exported = {f"keytune.{name}": getattr(keytune, name) for name in keytune.__all__}
    exported["keytune.data.privacy.secret_in"] = privacy.secret_in  # the docs import it
    for name in ("Client", "Refused", "Unreachable"):
        exported[f"keytune_service.client.{name}"] = getattr(client, name)
    facts = [fact for name, value in exported.items() for fact in _python_facts(name, value)]
    facts += [(f"KEYTUNE_{name.upper()} exists", True) for name in Environment.model_fields]
    facts += [*_command_facts(), *_route_facts()]
    return json.loads(json.dumps(dict(sorted(facts)), default=str))


def breaks(released, current):
    """What a program that was written against `released` could trip over. Additions are no break."""
    found = [
        f"{key}: was {value!r}, is {current.get(key, 'gone')!r}"
        for key, value in released.items()
        if not _still_holds(key.split()[-1], value, current.get(key, _MISSING))
    ]
    for key in current.keys() - released.keys():
        thing, _, prop = key.rpartition(" ")
        if prop in _UPPER_LIMITS + _LOWER_LIMITS and f"{thing} types" in released:
            found.append(f"{key}: is a new limit")
    return found


def _still_holds(prop, was, now):
    if prop in _UPPER_LIMITS:
        return now is _MISSING or now >= was
    if prop in _LOWER_LIMITS:
        return now is _MISSING or now <= was
    if now is _MISSING:
        return False
    if prop == "requires":
        return set(now) <= set(was)
    if prop in ("bases", "choices", "names", "promises", "statuses", "types"):
        return set(now) >= set(was)
    return now == was


def _python_facts(name, value):
    yield f"{name} exists", True
    if inspect.isfunction(value):
        yield from _signature_facts(name, value)
    if not inspect.isclass(value):
        return
    public = {*keytune.__all__, "ValueError", "Exception", "str", "tuple"}
    yield f"{name} bases", [base.__name__ for base in value.__mro__[1:] if base.__name__ in public]
    if issubclass(value, enum.Enum):
        yield f"{name} choices", [f"{member.name}={member.value}" for member in value]
        return
    if issubclass(value, BaseModel):
        yield from _schema_facts(name, value.model_json_schema(), is_input=value is keytune.Settings)
    elif dataclasses.is_dataclass(value) or issubclass(value, tuple):
        yield from _signature_facts(name, value)
    for member, attribute in vars(value).items():
        is_public = member in _SPECIAL_METHODS or not member.startswith(("_", "model_"))
        if is_public and isinstance(attribute, property):
            yield f"{name}.{member} exists", True
        elif is_public and inspect.isfunction(function := getattr(attribute, "__func__", attribute)):
            yield from _signature_facts(f"{name}.{member}", function)


def _signature_facts(name, function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.kind != p.VAR_POSITIONAL]
    yield f"{name} requires", [p.name for p in parameters if p.default is p.empty]
    for position, parameter in enumerate(parameters):
        key = f"{name}({parameter.name})"
        if parameter.kind == parameter.KEYWORD_ONLY:
            yield f"{key} exists", True
        else:
            yield f"{key} position", position
        if parameter.default is not parameter.empty:
            yield f"{key} default", repr(parameter.default)


def _command_facts():
    for name, command in typer.main.get_command(app).commands.items():
        yield f"keytune {name} requires", [p.opts[0] for p in command.params if p.required]
        for position, parameter in enumerate(command.params):
            is_argument = parameter.param_type_name == "argument"
            key = f"keytune {name} {position if is_argument else parameter.opts[0]}"
            repeats = parameter.multiple or parameter.nargs == -1
            yield f"{key} choices", ["once", "repeated"] if repeats else ["once"]
            yield f"{key} switch", not is_argument and parameter.is_flag
            if not is_argument:
                yield f"{key} names", [*parameter.opts, *parameter.secondary_opts]
            if parameter.default is not None:
                yield f"{key} default", parameter.default


def _route_facts():
    contract = routes().openapi()
    bodies = ""
    for path, operations in contract["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {path}"
            parameters = operation.get("parameters", [])
            body = operation.get("requestBody", {})
            bodies += json.dumps(body)
            required = [p["name"] for p in parameters if p["required"]]
            yield f"{route} requires", [*required, "body"] if body.get("required") else required
            yield f"{route} statuses", list(operation["responses"])
            for parameter in parameters:
                yield from _value_facts(f"{route} {parameter['name']}", parameter["schema"])
            answers = {code: answer for code, answer in operation["responses"].items() if code < "300"}
            for part, message in {"body": body, **answers}.items():
                for media, content in message.get("content", {}).items():
                    yield from _value_facts(f"{route} {part} {media}", content.get("schema", {}))
    for name, schema in contract["components"]["schemas"].items():
        yield from _schema_facts(f"schema {name}", schema, is_input=f'/{name}"' in bodies)


def _schema_facts(name, schema, *, is_input):
    """An input may come to require less. An answer may come to promise more."""
    if "properties" not in schema:
        yield from _value_facts(name, schema)
        return
    yield f"{name} {'requires' if is_input else 'promises'}", schema.get("required", [])
    for field, value in schema["properties"].items():
        yield from _value_facts(f"{name}.{field}", value)


def _value_facts(name, schema):
    options = schema.get("anyOf") or schema.get("oneOf") or [schema]
    if schema.get("format") == "binary":  # raw bytes, which no schema at all means too
        options = [schema, {}]
    yield f"{name} types", [re.sub(".*/", "", o.get("$ref") or o.get("type", "any")) for o in options]
    if schema.get("default") is not None:
        yield f"{name} default", schema["default"]
    for option in options:
        if "enum" in option or "const" in option:
            yield f"{name} choices", option.get("enum") or [option["const"]]
        yield from ((f"{name} {key}", option[key]) for key in _UPPER_LIMITS + _LOWER_LIMITS if key in option)
        if "items" in option:
            yield from _value_facts(f"{name}[]", option["items"])
        for field, value in option.get("properties", {}).items():
            yield from _value_facts(f"{name}.{field}", value)
