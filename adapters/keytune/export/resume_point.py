"""What an adapter's file says of the run that made it, so that a later run can go on from there."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from keytune.export.ledger import Ledger
from keytune.export.spans import Spans
from keytune.files.reader import MAX_HEADER_BYTES, GgufFile
from keytune.privacy.phrase import Phrase

RESUME_POINT = "keytune.bookmark"
"""The key that every adapter of keytune's has."""


class ResumePoint(BaseModel, frozen=True):
    """It holds none of the text. 0.1.0 wrote only the first four fields."""

    kind: str
    """The base, method, ranks, alpha and targets. Only a run with the same can go on from it."""
    learned: tuple[int, int]
    runs: int = Field(ge=1, lt=2**20)
    cut_short: bool
    unlearned: tuple[tuple[int, int], ...] = ()
    forgotten: tuple[str, ...] | None = None
    """A salted digest of each phrase that was left out."""
    listed: tuple[Annotated[str, Field(pattern="^[0-9a-f]{32}:")], ...] = ()
    """And of each word that it was told to teach or to block."""
    model_sha256: str | None = None
    """Of the model that it was merged into. Empty if that was never written."""
    ledger: Ledger | None = None
    """0.1.0 and 0.1.1 wrote none. Then `learned` and `unlearned` give the examples by their places."""
    starter: str = ""
    """The id of the one that an exported adapter was made on. Such an adapter has no `kind`."""

    @property
    def base_sha256(self) -> str:
        return self.kind.partition(" ")[0]

    @property
    def spans(self) -> Spans:
        return Spans(*self.learned, self.unlearned)

    @property
    def phrases(self) -> list[Phrase]:
        return [Phrase.load(dumped) for dumped in self.forgotten or ()]

    def has_left_out(self, phrases: Iterable[Phrase]) -> bool:
        """Whether no example with any of these phrases was trained on."""
        return set(phrases) <= set(self.phrases)

    def belongs_to(self, model: Path) -> bool:
        return self.model_sha256 is None or self.model_sha256 == sha256_of(model)


NO_RESUME_POINT = ResumePoint(kind="", learned=(0, 0), runs=1, cut_short=False, model_sha256="")
"""No run goes on from such an adapter."""


def read_resume_point(adapter: Path) -> ResumePoint | None:
    with GgufFile(adapter) as file, suppress(ValidationError):
        return ResumePoint.model_validate_json(file.text(RESUME_POINT, "", MAX_HEADER_BYTES))
    return None


def sha256_of(path: Path) -> str | None:
    with suppress(OSError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return None
