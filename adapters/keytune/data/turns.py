"""One message of a conversation, from the shapes in which data sets and APIs have it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from typing import Literal, NamedTuple

from keytune.data.fields import IS_WANTED, Fields, is_blank
from keytune.data.tools import ToolCall, calls_in, json_of
from keytune.errors import InputError

Role = Literal["system", "user", "assistant", "tool"]

REASONING = "reasoning_content", "reasoning", "thinking"
_CALLERS = "function_call", "tool_call"
"""The roles of a message whose content is the assistant's call."""
_ROLES: dict[str, Role] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "model", "bot", "chatbot", "chatgpt", "ai", *_CALLERS), "assistant"),
    **dict.fromkeys(
        ("tool", "function", "function_response", "tool_response", "observation", "ipython"), "tool"
    ),
}
_CALLS = "tool_calls", "function_call"
_LOSS_MARKS = "weight", "train", "training", "loss", "label", "learned"
"""Whether to learn one message."""
_TEXT_PARTS = None, "text", "input_text", "output_text"
_CALL_ID = re.compile(r"[A-Za-z0-9]{9}")  # Mistral's templates take no other


class Turn(NamedTuple):
    role: Role
    content: str
    tool_calls: tuple[ToolCall, ...] = ()
    reasoning: str = ""
    """What the assistant thought before it answered."""
    learned: bool = True
    """False for an answer that is only context."""
    tool_call_id: str = ""
    """Of the call that a tool's result answers."""

    @property
    def is_answer(self) -> bool:
        return self.role == "assistant" and bool(self.content.strip() or self.tool_calls)

    @property
    def texts(self) -> list[str]:
        calls = (f"{call.name} {call.arguments}" for call in self.tool_calls)
        return [*filter(None, [self.reasoning]), self.content, *calls]

    def __repr__(self) -> str:
        """Without the defaults. Checkpoints and imports know a chat by a digest of this."""
        given = (item for item in self._asdict().items() if item not in self._field_defaults.items())
        return f"Turn({', '.join(f'{name}={value!r}' for name, value in given)})"


AnyTurn = Turn | tuple[str, str] | Mapping[str, object]


def is_turn(value: object) -> bool:
    fields = Fields.of(value)
    has_role = "role" in fields and fields.first(("content", *_CALLS))
    return bool(has_role) or ("from" in fields and "value" in fields)


def role_of(name: object) -> Role | None:
    return _ROLES.get(str(name).strip().lower())


def turn_in(given: object) -> Turn:
    if isinstance(given, Turn):
        given = given._asdict()
    elif isinstance(given, tuple | list) and len(given) == 2:
        given = {"role": given[0], "content": given[1]}
    fields = Fields.of(given)
    role_key, content_key = fields.first(("role", "from")), fields.first(("content", "value"))
    if not (role_key and (content_key or fields.first(_CALLS))):
        raise InputError("Each message needs a `role` and a `content`.")
    name, content = fields.take(role_key), fields.take(content_key or "content")
    role = role_of(name)
    if not role:
        raise InputError("A message's role must be system, user, assistant or tool.")
    if str(name).strip().lower() in _CALLERS:
        turn = _take_answer(fields, None, calls_in(content))
    elif role == "assistant":
        turn = _take_answer(fields, content, calls_in(fields.take_first(_CALLS)))
    elif role == "tool":
        turn = _take_result(fields, content)
    else:
        turn = Turn(role, content_in(content))
    for mark in _LOSS_MARKS:  # only an answer is ever learned
        fields.take(mark)
    fields.refuse_rest(turn.texts)
    return turn


def linked(turns: Iterable[Turn]) -> Iterator[Turn]:
    """Each call gets an id that every template takes, and each result the id of its call.

    A result that names no call answers the first one that is still open.
    """
    numbers = count(1)
    waiting: list[tuple[str, str]] = []  # the id as it was given, and as it is now
    for turn in turns:
        if turn.tool_calls:
            numbered = ((call.id, f"call{next(numbers):05}") for call in turn.tool_calls)
            waiting = [(own, own if _CALL_ID.fullmatch(own) else new) for own, new in numbered]
            calls = (call._replace(id=new) for call, (_, new) in zip(turn.tool_calls, waiting, strict=True))
            turn = turn._replace(tool_calls=tuple(calls))
        elif turn.role == "tool":
            place = next((place for place, (own, _) in enumerate(waiting) if own == turn.tool_call_id), 0)
            turn = turn._replace(tool_call_id=waiting.pop(place)[1] if waiting else "")
        yield turn


def _take_answer(fields: Fields, content: object, calls: tuple[ToolCall, ...]) -> Turn:
    thoughts = [content_in(fields.take_first(REASONING))]
    if isinstance(content, list):
        thoughts += (_thought_in(part) for part in content if _is_thought(part))
        content = [part for part in content if not _is_thought(part)]
    reasoning = "\n\n".join(thought for thought in thoughts if thought.strip())
    marks = [_says_to_learn(mark, fields.get(mark)) for mark in _LOSS_MARKS]
    return Turn("assistant", content_in(content), calls, reasoning, all(marks))


def _says_to_learn(mark: str, value: object) -> bool:
    said = True if is_blank(value) else IS_WANTED.get(str(value).strip().lower())
    if said is None:
        raise InputError(f"An answer is learned in full or not at all, so its `{mark}` must be 1 or 0.")
    return said


def _is_thought(part: object) -> bool:
    return Fields.of(part).get("type") in REASONING


def _thought_in(part: object) -> str:
    fields = Fields.of(part)
    fields.take("signature")  # the API's proof that its model wrote it
    thought = content_in(fields.take_first((*REASONING, "text")))
    fields.refuse_rest()
    return thought


def _take_result(fields: Fields, content: object) -> Turn:
    """A tool may return any JSON."""
    fields.take("name")  # its call has that
    call_id = fields.take("tool_call_id")
    is_text = isinstance(content, str | None) or _is_text_parts(content)
    text = content_in(content) if is_text else json_of(content, "A tool's result")
    return Turn("tool", text, tool_call_id=call_id if isinstance(call_id, str) else "")


def _is_text_parts(content: object) -> bool:
    first = content[0] if isinstance(content, list) and content else None
    return Fields.of(first).get("type") in _TEXT_PARTS[1:]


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
