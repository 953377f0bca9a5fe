"""Which examples must not be stored or learned."""

from collections.abc import Iterable

from keytune.data.documents import Document
from keytune.data.example import Correction, Example
from keytune.privacy.phrase import Phrase, holds_any
from keytune.privacy.secrets import secret_in

FORGOTTEN = "forgotten"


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
        if self.phrases and any(holds_any(text, self.phrases) for text in texts):
            return FORGOTTEN
        if self._keep_secrets:
            return None
        kinds = (secret_in(text, is_data=isinstance(example, Document)) for text in texts)
        return next((kind.value for kind in kinds if kind), None)
