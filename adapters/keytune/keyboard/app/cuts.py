"""A long line, in the parts that the keyboard shows its model while the line is typed."""

from collections.abc import Iterator
from itertools import pairwise

from keytune.data.batch import Window
from keytune.text.lines import trim_context
from keytune.tokenizers.tokenizer import Tokenizer
from keytune.tokenizers.words import words_in

_SLACK = 4  # words. The keyboard's last five move on with each word, and a window for each would be dear
_MAX_WORDS = 24  # more than any context that the keyboard keeps


def as_the_app_cuts(line: Window, tokenizer: Tokenizer) -> Iterator[Window]:
    """Each token is scored once, after about the context that it will have there."""
    tokens = line.tokens
    whole = tokenizer.decode(tokens.tolist()).strip()
    if trim_context(whole) == whole:
        yield Window(tokens)
        return
    starts = [0, *(word.start for word in words_in(tokens, tokenizer) if word.start)]
    texts = [tokenizer.spelling(*tokens[start:end].tolist()) for start, end in pairwise(starts)]
    first = 0  # the word at which the window starts
    scored = 0  # the first token that it scores
    for word in range(1, len(starts)):
        context = "".join(texts[max(0, word - _MAX_WORDS) : word])
        wanted = word - len(trim_context(context).split())
        if wanted == word or wanted >= first + _SLACK:
            yield Window(tokens[starts[first] : starts[word]], scored - starts[first])
            first = wanted
            scored = starts[word]
    yield Window(tokens[starts[first] :], scored - starts[first])
