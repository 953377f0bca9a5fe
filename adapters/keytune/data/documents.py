"""Examples that a model learns whole, line ends and all: documents, and conversations."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from keytune.data.example import Example
from keytune.data.fields import Fields
from keytune.errors import InputError

Role = Literal["system", "user", "assistant"]

MAX_TURNS = 500
UNWANTED = "An answer that is marked as unwanted is not learned."
_ROLES: dict[str, Role] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "model", "bot", "chatbot", "chatgpt", "ai"), "assistant"),
}
_TOOL_ROLES = "tool", "function", "function_call", "function_response", "observation", "ipython"
_LOSS_MARKS = "weight", "train", "training", "loss", "label"
"""Whether to learn one message."""
_TEXT_PARTS = None, "text", "input_text", "output_text"


class Turn(NamedTuple):
    role: Role
    content: str


@dataclass(frozen=True, slots=True)
class Document(Example):
    """A text for a model that is no keyboard's. All of it is learned, and then its end."""


@dataclass(frozen=True, slots=True, init=False)
class Conversation(Document):
    """A chat, of which the assistant's answers are learned. Its `text` is all that was said.

    A turn is a role and its content: as a pair, or as `{"role": ..., "content": ...}`.
    """

    turns: tuple[Turn, ...] = ()

    def __init__(
        self,
        turns: Iterable[tuple[str, str] | Mapping[str, object]],
        locale: str | None = None,
        time: float | None = None,
    ) -> None:
        checked = tuple(map(turn_in, turns))
        if len(checked) > MAX_TURNS:
            raise InputError(f"A conversation may have at most {MAX_TURNS} messages.")
        Example.__init__(self, "\n".join(turn.content for turn in checked), locale, time)
        object.__setattr__(self, "turns", checked)

    @property
    def answers(self) -> list[int]:
        """Which of the turns are to be learned. An answer needs something before it."""
        numbered = list(enumerate(self.turns))[1:]
        return [number for number, turn in numbered if turn.role == "assistant" and turn.content.strip()]


@dataclass(frozen=True, slots=True, init=False)
class Unwanted(Conversation):
    """Stands for a chat whose data set marks its answer as a bad one. It keeps nothing of that chat."""

    def __init__(self) -> None:
        Conversation.__init__(self, ())


def is_turn(value: object) -> bool:
    fields = Fields.of(value)
    return ("role" in fields and "content" in fields) or ("from" in fields and "value" in fields)


def role_of(name: object) -> Role | None:
    return _ROLES.get(str(name).strip().lower())


def turn_in(given: object) -> Turn:
    if isinstance(given, tuple | list) and len(given) == 2:
        return Turn(_checked_role(given[0]), content_in(given[1]))
    fields = Fields.of(given)
    role, content = fields.first(("role", "from")), fields.first(("content", "value"))
    turn = Turn(_checked_role(fields.take(role)), content_in(fields.take(content or ""))) if role else None
    for mark in _LOSS_MARKS:
        if fields.take(mark) not in (None, 1) and turn and turn.role == "assistant":
            raise InputError(f"An answer would be learned in full despite its `{mark}`. Take it out.")
    if turn:
        fields.refuse_rest([turn.content])
    if not (turn and content):
        raise InputError("Each message needs a `role` and a `content`.")
    return turn


def _checked_role(name: object) -> Role:
    role = role_of(name)
    if not role:
        tool = f", and `{name}` is that of a tool's call or result" if name in _TOOL_ROLES else ""
        raise InputError(f"A message's role must be system, user or assistant{tool}.")
    return role


def content_in(value: object) -> str:
    """A string or a number, or a list of text parts."""
    if isinstance(value, list):
        if len(value) > 1 and not any(isinstance(part, Mapping) for part in value):
            raise InputError("A message must be one string, and not a list of them.")
        value = "".join(map(_text_of_part, value))
    if isinstance(value, Mapping):
        if Fields.of(value).get("type") != "text":
            raise InputError("A message's content must be a string. To teach JSON, give it as one.")
        value = _text_of_part(value)
    # JSON can spell half an emoji, for which UTF-8 has no room.
    return "" if value is None else str(value).encode(errors="ignore").decode()


def _text_of_part(part: object) -> str:
    if isinstance(part, str):
        return part
    fields = Fields.of(part)
    kind = fields.take("type")
    text = fields.take(fields.first(("text", "value", "content")) or "text")
    if kind in _TEXT_PARTS:
        fields.refuse_rest()
        if isinstance(text, str):
            return text
    is_named = kind not in _TEXT_PARTS and re.fullmatch(r"[a-z_]{1,30}", str(kind))
    what = f"a part of the type `{kind}`" if is_named else "a part without any"
    raise InputError(f"Only text can be learned, and a message has {what}.")
