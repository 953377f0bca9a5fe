"""What the rest of keytune asks of a model's tokenizer."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from keytune.data.batch import Tokens
from keytune.data.lines import as_typed

SPACE = "▁"
COMMON_WORDS = 4096


class Tokenizer(ABC):
    identity: bytes
    """Only models with the same can be compared."""
    bos: int
    pieces: list[str]
    """With `SPACE` for a space."""
    ids: dict[str, int]
    plain: list[bool]
    """Whether a token is neither a control token nor a part of a character."""
    wordy: list[bool]
    """Whether a token is part of a word, as a byte of a rare letter is taken to be."""
    space_leads: bool
    """Whether a word's space stands before it. A keyboard's stands after."""
    spelling: Callable[..., str]
    """`decode` for a word's tokens, which mostly has them from before."""
    _spelled_out: dict[int, list[int]]
    """Each control token that a text could give, as the tokens of its characters."""

    def encode(self, line: str, *, starts_line: bool = True) -> Tokens:
        """A person's text, trimmed and spaced as the model expects. It never holds a control token."""
        # A keyboard can cut an emoji in half, and UTF-8 has no room for the lone surrogate.
        tokens = self._tokens(as_typed(line).strip().encode(errors="ignore"), starts_line)
        return np.array([part for t in tokens for part in self._spelled_out.get(t, (t,))], np.int32)

    @abstractmethod
    def decode(self, tokens: list[int]) -> str: ...

    @abstractmethod
    def _tokens(self, text: bytes, starts_line: bool) -> list[int]: ...
