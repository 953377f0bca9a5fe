"""The words that a base knows, which tuning must not push out of the keyboard's search."""

from pathlib import Path
from typing import Protocol

from keytune.keyboard.figures.lexicon import MAX_WORDS
from keytune.model import Model
from keytune.starter import STARTER


class BaseWords(Protocol):
    """A `Lexicon` finds them by asking the base, which takes seconds."""

    def words(self, count: int = MAX_WORDS) -> list[str]:
        """At most so many, the likeliest first, in lower case."""


class ShippedWords:
    """What was found in the default starter. Another base may know a person's words, so its are not kept."""

    def __init__(self, path: Path) -> None:
        self._words = path.read_text("utf-8").split()

    @staticmethod
    def path_for(model: Model) -> Path:
        return STARTER.with_name(f"words-{model.file.sha256[:16]}.txt")

    def words(self, count: int = MAX_WORDS) -> list[str]:
        return self._words[:count]
