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
    pieces = tokenizer.pieces
    wordy = tokenizer.wordy
    if tokenizer.space_leads:
        stops = [
            *(place for place, token in enumerate(tokens) if place and pieces[token][:1] == SPACE),
            len(tokens),
        ]
    else:
        stops = [place for place, token in enumerate(tokens, 1) if pieces[token][-1:] == SPACE]
    start = 0
    for stop in stops:
        end = stop
        while end > start and not wordy[tokens[end - 1]]:
            end -= 1
        if end > start:
            yield Word(start, end, tokenizer.spelling(*tokens[start:stop]).strip().rstrip(_CLOSERS))
        start = stop
