"""Which examples a model has learned, known by their content and not by their place in a file."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field

from keytune.data.example import Correction, Example, final_text
from keytune.data.folding import folded

DIGEST_BYTES = 8
_SALT_BYTES = 16


def content_digest(example: Example | Correction, salt: bytes) -> bytes:
    """It leaves out the time and the letter case, which another export of the same chat may change."""
    text = folded(final_text(example)).encode(errors="replace")
    return hashlib.blake2b(text, digest_size=DIGEST_BYTES, key=salt).digest()


class Ledger(BaseModel):
    """Digests, joined end to end. They hide the text, but whoever holds them can test a guess."""

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    salt: Annotated[bytes, Field(min_length=_SALT_BYTES, max_length=_SALT_BYTES)]
    learned: bytes
    """One for each example that it was trained on, so a message that came twice is here twice."""
    unlearned: bytes
    """The run's other examples. New words may have come from those too."""
    complete: bool
    """False if it also rests on text that is not listed: the owner's words, or another adapter's examples."""

    @classmethod
    def of(
        cls,
        learned: Iterable[Example | Correction],
        unlearned: Iterable[Example | Correction],
        *,
        complete: bool,
    ) -> Self:
        salt = os.urandom(_SALT_BYTES)

        def joined(examples: Iterable[Example | Correction]) -> bytes:
            return b"".join(sorted(content_digest(example, salt) for example in examples))

        return cls(salt=salt, learned=joined(learned), unlearned=joined(unlearned), complete=complete)

    @property
    def examples(self) -> int:
        return (len(self.learned) + len(self.unlearned)) // DIGEST_BYTES

    def missing_from(self, examples: Iterable[Example | Correction]) -> int:
        """How many different texts of its own are not among those examples."""
        own = set(_split(self.learned + self.unlearned))
        return len(own.difference(content_digest(example, self.salt) for example in examples))


class Tally:
    """Ticks examples off a ledger, so that one more "ok" than the model has learned counts as new."""

    def __init__(self, ledger: Ledger) -> None:
        self._salt = ledger.salt
        self._left = Counter(_split(ledger.learned))

    def is_learned(self, example: Example | Correction) -> bool:
        digest = content_digest(example, self._salt)
        if not self._left[digest]:
            return False
        self._left[digest] -= 1
        return True


def _split(digests: bytes) -> Iterable[bytes]:
    return (digests[start : start + DIGEST_BYTES] for start in range(0, len(digests), DIGEST_BYTES))
