"""The words that a base knows, and those that a little tuning can push out of the keyboard's search."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path
from typing import Protocol

from keytune.data.batch import Tokens, Window
from keytune.keyboard.app.typist import Typist
from keytune.keyboard.figures.evaluator import Evaluator
from keytune.keyboard.figures.lexicon import MAX_WORDS, Lexicon
from keytune.model import Model
from keytune.starter import STARTER
from keytune.tokenizers.tokenizer import Tokenizer
from keytune.tokenizers.words import words_in

_SAFE = 2.0  # nats on a well-typed word, below which the search will go on finding it
_LOST = 8.0  # above which it does not find it in the first place
_SHORT = 3  # letters. Past the commonest words, so short a one is mostly a fragment
_COMMONEST = 2200
_WORDS_A_LINE = 4
_FRAGILE = "!"


class BaseWords(Protocol):
    def known(self, count: int = MAX_WORDS) -> list[str]:
        """At most so many, the likeliest first, in lower case."""

    def fragile(self, count: int) -> list[str]:
        """Those among them that it only just finds when they are typed correctly."""


@dataclass(frozen=True)
class FoundWords:
    """By asking the base, which takes seconds."""

    lexicon: Lexicon
    lines: Sequence[Tokens]
    """Each word is typed after the start of one."""
    tokenizer: Tokenizer
    typist: Typist | None
    base: Evaluator
    _fragile: dict[int, list[str]] = field(default_factory=dict, init=False)

    def known(self, count: int = MAX_WORDS) -> list[str]:
        return self.lexicon.words(count)

    def fragile(self, count: int) -> list[str]:
        if count not in self._fragile:
            self._fragile[count] = self._only_just_found(count)
        return self._fragile[count]

    def _only_just_found(self, count: int) -> list[str]:
        typist = self.typist
        if not (typist and self.lines):
            return []
        ranked = enumerate(self.known(count))
        real = (word for rank, word in ranked if len(word) > _SHORT or rank < _COMMONEST)
        words = [word for word in real if typist.can_type(word)]
        windows = []
        for first, line in zip(range(0, len(words), _WORDS_A_LINE), cycle(self.lines)):
            starts = [word.start for word in words_in(line, self.tokenizer)]
            fork = max(starts[:3], default=0)
            some = words[first : first + _WORDS_A_LINE]
            asked = (typist.begun(fork, word, len(word)).to_word_end() for word in some)
            windows.append(Window(line[: fork + 1], fork + 1, tuple(asked)))
        losses = self.base.answer_losses(windows)
        return [word for word, loss in zip(words, losses, strict=True) if _SAFE < loss < _LOST]


class ShippedWords:
    """What was found in the default starter. Another base may know a person's words, so its are not kept."""

    def __init__(self, path: Path) -> None:
        self._lines = path.read_text("utf-8").split()

    @staticmethod
    def path_for(model: Model) -> Path:
        return STARTER.with_name(f"words-{model.file.sha256[:16]}.txt")

    @staticmethod
    def text_of(words: BaseWords) -> str:
        fragile = set(words.fragile(MAX_WORDS))
        return "".join(f"{word}{_FRAGILE * (word in fragile)}\n" for word in words.known())

    def known(self, count: int = MAX_WORDS) -> list[str]:
        return [line.removesuffix(_FRAGILE) for line in self._lines[:count]]

    def fragile(self, count: int) -> list[str]:
        return [line.removesuffix(_FRAGILE) for line in self._lines[:count] if line.endswith(_FRAGILE)]
