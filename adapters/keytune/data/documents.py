"""Examples that a model learns whole, line ends and all: documents, and conversations."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from keytune.data.example import Example
from keytune.errors import InputError

Role = Literal["system", "user", "assistant"]

MAX_TURNS = 500
_ROLES: dict[str, Role] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "model", "bot", "chatgpt"), "assistant"),
}
_UNREAD = "tool_calls", "function_call", "tools", "history", "choices", "options", "reasoning_content"
"""Without what these hold, an answer would not follow from its question."""
_TURN_LISTS = "messages", "conversations", "conversation"
_PAIRS = {
    "prompt": ("completion", "response"),
    "instruction": ("output", "response"),
    "question": ("answer", "response"),
}
"""The field that asks, with those that may answer it."""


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
        checked = tuple(map(_turn, turns))
        if len(checked) > MAX_TURNS:
            raise InputError(f"A conversation may have at most {MAX_TURNS} messages.")
        Example.__init__(self, "\n".join(turn.content for turn in checked), locale, time)
        object.__setattr__(self, "turns", checked)

    @property
    def answers(self) -> list[int]:
        """Which of the turns are to be learned. An answer needs something before it."""
        numbered = list(enumerate(self.turns))[1:]
        return [number for number, turn in numbered if turn.role == "assistant" and turn.content.strip()]


def is_chat(record: object) -> bool:
    """Whether some JSON has one of the forms that `conversation_in` reads."""
    if isinstance(record, list):
        return bool(record) and _is_turn(record[0])
    fields = _fields(record)
    is_pair = any(
        asks in fields and not fields.keys().isdisjoint(answers) for asks, answers in _PAIRS.items()
    )
    return is_pair or any(is_chat(fields[name]) for name in _TURN_LISTS if isinstance(fields.get(name), list))


def conversation_in(record: object) -> Conversation:
    """From `messages` as OpenAI or ShareGPT has them, `prompt` and `completion`, or Alpaca's fields."""
    if isinstance(record, list):
        return Conversation(record)
    fields = _fields(record)
    _refuse_unread(fields)
    system = fields.get("system") or fields.get("system_prompt")
    turns = _said("system", system) if system else []
    for name in _TURN_LISTS:
        messages = fields.get(name)
        if isinstance(messages, list):
            return Conversation([*turns, *messages])
    for asks, answers in _PAIRS.items():
        answer = next((name for name in answers if name in fields), None)
        if asks in fields and answer:
            question = fields[asks]
            given = fields.get("input") or fields.get("context") or fields.get("passage")
            if given:
                question = f"{_content(question)}\n\n{_content(given)}"
            return Conversation(turns + _said("user", question) + _said("assistant", fields[answer]))
    raise InputError("A chat needs `messages`, `prompt` and `completion`, or `instruction` and `output`.")


def _said(role: Role, value: object) -> list[Turn]:
    """A prompt or a completion may itself be a list of messages."""
    if isinstance(value, list) and (not value or _is_turn(value[0])):
        return list(map(_turn, value))
    return [Turn(role, _content(value))]


def _is_turn(value: object) -> bool:
    names = _fields(value).keys()
    return names >= {"role", "content"} or names >= {"from", "value"}


def _turn(given: object) -> Turn:
    fields = _fields(given)
    if isinstance(given, tuple | list) and len(given) == 2:
        fields = {"role": given[0], "content": given[1]}
    _refuse_unread(fields)
    if not _is_turn(fields):
        raise InputError("Each message needs a `role` and a `content`.")
    role = _ROLES.get(str(fields.get("role", fields.get("from"))).strip().lower())
    if not role:
        raise InputError("A message's role must be system, user or assistant.")
    if role == "assistant" and fields.get("weight") == 0:
        raise InputError("An answer with a `weight` of 0 would be learned too. Take that message out.")
    return Turn(role, _content(fields.get("content", fields.get("value"))))


def _content(value: object) -> str:
    if isinstance(value, list):
        if len(value) > 1 and all(isinstance(part, str) for part in value):
            raise InputError("A message must be one string, and not a list of them.")
        parts = [part if isinstance(part, str) else _fields(part).get("text") for part in value]
        if not all(isinstance(part, str) for part in parts):
            raise InputError("Only text can be learned, and a message has another kind of part.")
        value = "".join(map(str, parts))
    if isinstance(value, Mapping):
        raise InputError("A message's content must be a string. To teach JSON, give it as one.")
    # JSON can spell half an emoji, for which UTF-8 has no room.
    return "" if value is None else str(value).encode(errors="ignore").decode()


def _refuse_unread(fields: Mapping[str, object]) -> None:
    for name in _UNREAD:
        if fields.get(name) and fields[name] != "[]":
            raise InputError(
                f"Its `{name}` would be lost. Write that into the messages' text, or take it out."
            )


def _fields(record: object) -> dict[str, object]:
    if not isinstance(record, Mapping):
        return {}
    return {str(name).strip().lower(): value for name, value in record.items()}
