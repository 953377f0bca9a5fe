"""Which examples a model has learned, known by their content and not by their place in a file."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field

from keytune.data.example import Correction, Example, final_text
from keytune.text.folding import folded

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
    inherited: bytes = b""
    """Those of keytune's adapter that it went on from, which its own run was not given."""

    @classmethod
    def of(
        cls,
        learned: Iterable[Example | Correction],
        unlearned: Iterable[Example | Correction],
        *,
        complete: bool,
        built_on: "Ledger | None" = None,
    ) -> Self:
        """It takes the salt of the ledger that it is built on, whose text is no longer at hand."""
        salt = built_on.salt if built_on else os.urandom(_SALT_BYTES)

        def joined(examples: Iterable[Example | Correction]) -> bytes:
            return b"".join(sorted(content_digest(example, salt) for example in examples))

        own = cls(salt=salt, learned=joined(learned), unlearned=joined(unlearned), complete=complete)
        if not built_on:
            return own
        inherited = (built_on._own() | set(_split(built_on.inherited))) - own._own()
        return own.model_copy(update={"inherited": b"".join(sorted(inherited))})

    @property
    def examples(self) -> int:
        return (len(self.learned) + len(self.unlearned)) // DIGEST_BYTES

    def missing_from(self, examples: Iterable[Example | Correction]) -> int:
        """How many different texts of its own are not among those examples, or were taken out of them."""
        given = {content_digest(example, self.salt) for example in examples}
        return len(self._own() - given) + _taken_out(set(_split(self.inherited)), given)

    def taken_out_of(self, examples: Iterable[Example | Correction]) -> int:
        """Likewise, for a caller who is free to give other text altogether."""
        given = {content_digest(example, self.salt) for example in examples}
        return _taken_out(self._own(), given) + _taken_out(set(_split(self.inherited)), given)

    def _own(self) -> set[bytes]:
        return set(_split(self.learned + self.unlearned))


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


def _taken_out(known: set[bytes], given: set[bytes]) -> int:
    """Unless most of one is in the other, they are different texts, and nothing was taken out."""
    return len(known - given) if 2 * len(known & given) > min(len(known), len(given)) else 0


def _split(digests: bytes) -> Iterable[bytes]:
    return (digests[start : start + DIGEST_BYTES] for start in range(0, len(digests), DIGEST_BYTES))
