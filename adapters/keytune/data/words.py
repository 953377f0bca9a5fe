"""The words in a line of tokens."""

from collections.abc import Iterator
from typing import NamedTuple

from keytune.data.batch import Tokens
from keytune.data.tokenizer import SPACE, Tokenizer

_CLOSERS = ".,!?:;)\"…”’'*"  # noqa: RUF001


class Word(NamedTuple):
    start: int
    """Its first token's place in the line."""
    end: int
    """Past its last token with a letter or digit."""
    text: str
    """Without the punctuation that follows it."""


def words_in(line: Tokens, tokenizer: Tokenizer) -> Iterator[Word]:
    tokens, start, end = line.tolist(), 0, 0
    for place, token in enumerate(tokens, 1):
        if tokenizer.wordy[token]:
            end = place
        if tokenizer.pieces[token].endswith(SPACE):
            if end > start:
                yield Word(start, end, tokenizer.spelling(*tokens[start:place]).rstrip(" " + _CLOSERS))
            start = place
