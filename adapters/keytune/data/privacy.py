"""Which examples must not be stored or learned."""

import json
import re
from collections.abc import Iterable

from keytune.data.documents import Conversation, Document, Preference
from keytune.data.example import Correction, Example
from keytune.privacy.phrase import Phrase, holds_any
from keytune.privacy.secrets import secret_in

FORGOTTEN = "forgotten"
_JSON_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])++')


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
        if isinstance(example, Conversation):
            texts = _readings(example)
        elif isinstance(example, Example):
            texts = [example.text]
        else:
            texts = [f"{example.context} {word}" for word in (example.committed, example.typed)]
        if self.phrases and any(holds_any(text, self.phrases) for text in texts):
            return FORGOTTEN
        if self._keep_secrets:
            return None
        kinds = (secret_in(text, is_data=isinstance(example, Document)) for text in texts)
        return next((kind.value for kind in kinds if kind), None)


def _readings(chat: Conversation) -> list[str]:
    """Its text, and the same without JSON's escapes, which can hide a word.

    A reply may be a secret only because of the question before it, so each dialogue is also read by itself.
    """
    sides = [chat, chat.rejected] if isinstance(chat, Preference) else [chat]
    dialogues = ("\n".join(turn.content for turn in side.turns) for side in sides)
    unescaped = _JSON_ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), chat.text)
    return list(dict.fromkeys([chat.text, unescaped, *dialogues]))
