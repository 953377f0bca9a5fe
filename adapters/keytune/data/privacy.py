"""Which examples must not be stored or learned."""

import json
import re
from collections.abc import Iterable, Iterator

from keytune.data.documents import Conversation, Document, Preference
from keytune.data.example import Correction, Example
from keytune.privacy.phrase import Phrase, holds_any
from keytune.privacy.secrets import secret_in

FORGOTTEN = "forgotten"
_JSON_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])++')
_SCHEMA_VALUES = "default", "const", "example", "examples"
_IDENTIFIER = re.compile(r"[A-Za-z_.]{1,40}\d?")


class Screen:
    """Judges whole examples, since the words around a secret would teach the model to ask for it."""

    def __init__(self, forget: Iterable[str | Phrase] = (), keep_secrets: bool = False) -> None:
        phrases = [forget] if isinstance(forget, str) else forget  # a lone phrase is not its letters
        self.phrases: list[Phrase] = []
        for phrase in phrases:
            if not isinstance(phrase, str):
                self.phrases += [] if phrase in self.phrases else [phrase]
            # Or each run that repeats it would add a digest.
            elif not any(known.is_of(phrase) for known in self.phrases):
                self.phrases.append(Phrase.of(phrase))
        self._keep_secrets = keep_secrets

    def reason(self, example: Example | Correction) -> str | None:
        """Why to leave it out: `forgotten`, or the value of a `SecretKind`. None if it may be kept."""
        if isinstance(example, Example):
            texts = [example.text]
        else:
            texts = [f"{example.context} {word}" for word in (example.committed, example.typed)]
        if isinstance(example, Conversation):
            texts = _also_unescaped(texts)
        if self.phrases and any(holds_any(text, self.phrases) for text in texts):
            return FORGOTTEN
        if self._keep_secrets:
            return None
        if isinstance(example, Conversation):
            texts = _also_unescaped(list(_passages(example)))
        kinds = (secret_in(text, is_data=isinstance(example, Document)) for text in texts)
        return next((kind.value for kind in kinds if kind), None)


def _also_unescaped(texts: list[str]) -> list[str]:
    """JSON's escapes can hide a word."""
    unescaped = (_JSON_ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), text) for text in texts)
    return list(dict.fromkeys([*texts, *unescaped]))


def _passages(chat: Conversation) -> Iterator[str]:
    """Each is read by itself. A dialogue is one, since a question can make a secret of the reply to it."""
    for side in (chat, chat.rejected) if isinstance(chat, Preference) else (chat,):
        yield "\n".join(turn.content for turn in side.turns)
        for turn in side.turns:
            yield turn.reasoning
            for call in turn.tool_calls:
                yield from (call.arguments, *_unless_identifier(call.name))
    for tool in chat.tools:
        yield from _of_schema(json.loads(tool))


def _of_schema(schema: object, name: str = "") -> Iterator[str]:
    """A parameter that is called `password` is no secret, but its default is one."""
    if isinstance(schema, list):
        yield from (text for each in schema for text in _of_schema(each, name))
    elif isinstance(schema, dict):
        for key, value in schema.items():
            yield from _unless_identifier(key)
            if key in _SCHEMA_VALUES:
                yield json.dumps({name: value}, ensure_ascii=False)
            else:
                yield from _of_schema(value, key)
    else:
        yield from _unless_identifier(str(schema))


def _unless_identifier(text: str) -> list[str]:
    """`getWeatherV2` has the shape of a password."""
    return [] if _IDENTIFIER.fullmatch(text) else [text]
