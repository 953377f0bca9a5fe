"""The words in a line of tokens."""

from collections.abc import Iterator
from typing import NamedTuple

from keytune.data.batch import Tokens
from keytune.tokenizers.tokenizer import SPACE, Tokenizer

_CLOSERS = ".,!?:;)\"…”’'*"  # noqa: RUF001


class Word(NamedTuple):
    start: int
    """Its first token's place in the line."""
    end: int
    """Past its last token with a letter or digit."""
    text: str
    """Without the punctuation that follows it."""


def words_in(line: Tokens, tokenizer: Tokenizer) -> Iterator[Word]:
    tokens = line.tolist()
    start = 0
    end = 0
    pieces = [tokenizer.pieces[token] for token in tokens]
    if tokenizer.space_leads:
        lasts = [piece.startswith(SPACE) for piece in [*pieces, SPACE][1:]]
    else:
        lasts = [piece.endswith(SPACE) for piece in pieces]
    for place, (token, last) in enumerate(zip(tokens, lasts, strict=True), 1):
        if tokenizer.wordy[token]:
            end = place
        if last:
            if end > start:
                yield Word(start, end, tokenizer.spelling(*tokens[start:place]).strip().rstrip(_CLOSERS))
            start = place
