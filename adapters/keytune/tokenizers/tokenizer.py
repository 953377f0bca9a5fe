"""What the rest of keytune asks of a model's tokenizer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from keytune.data.batch import Tokens, Window
from keytune.data.documents import Document
from keytune.errors import InputError
from keytune.text.lines import as_typed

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
        return np.array(self._text_tokens(as_typed(line).strip(), starts_line=starts_line), np.int32)

    def first_tokens(self, words: Sequence[str]) -> list[int]:
        """Of each word of letters, inside a line."""
        return [self._tokens(word.encode(), starts_line=False)[0] for word in words]

    def encode_whole(self, document: Document) -> list[Window]:
        """With its line ends. A conversation's windows have a loss on its answers alone."""
        raise InputError("A keyboard's model learns from messages, and not from conversations or documents.")

    def has_special(self, text: str) -> bool:
        """Whether it spells a token of a chat's format."""
        return False

    def prompt(self, text: str) -> list[int]:
        """For the model to go on from."""
        return [self.bos, *(self.encode(text).tolist() if text.strip() else ())]

    @property
    def stops(self) -> set[int]:
        """The tokens that end a text."""
        return set(self._spelled_out)

    def written(self, tokens: list[int]) -> str:
        """What the model wrote."""
        return self.decode(tokens)

    def _text_tokens(self, text: str, *, starts_line: bool) -> list[int]:
        # A keyboard can cut an emoji in half, and UTF-8 has no room for the lone surrogate.
        tokens = self._tokens(text.encode(errors="ignore"), starts_line)
        return [part for token in tokens for part in self._spelled_out.get(token, (token,))]

    @abstractmethod
    def decode(self, tokens: list[int]) -> str: ...

    @abstractmethod
    def _tokens(self, text: bytes, starts_line: bool) -> list[int]: ...
