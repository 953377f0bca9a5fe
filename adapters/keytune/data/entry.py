"""An example with its tokens, and its place among the others."""

from typing import NamedTuple, Self

from keytune.data.batch import Tokens, Window
from keytune.data.example import Correction, Example


class Entry(NamedTuple):
    example: Example | Correction
    lines: list[Window]
    """Whole, however long. A correction has one: its context, without a loss, and the committed word."""
    learned: bool = False
    """The current model has trained on it."""
    place: int = 0
    """How many examples were given before it, used or not."""
    copy_of: int | None = None
    """The place of the example that it is a copy of."""

    @classmethod
    def sampled(cls, line: Tokens) -> Self:
        return cls(Example(""), [Window(line)])

    @property
    def original(self) -> int:
        return self.place if self.copy_of is None else self.copy_of

    @property
    def tokens(self) -> int:
        return sum(line.scored_tokens for line in self.lines)
