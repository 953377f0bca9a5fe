"""The known words that a little tuning can push out of the keyboard's search."""

from collections.abc import Sequence
from itertools import cycle

from keytune.data.batch import Tokens, Window
from keytune.keyboard.app.typist import Typist
from keytune.keyboard.figures.evaluator import Evaluator
from keytune.tokenizers.tokenizer import Tokenizer
from keytune.tokenizers.words import words_in

_SAFE = 2.0  # nats on a well-typed word, below which the search will go on finding it
_LOST = 8.0  # above which it does not find it in the first place
_SHORT = 3  # letters. Past the commonest words, so short a one is mostly a fragment
_COMMONEST = 2200
_WORDS_A_LINE = 4


def fragile_words(
    known: Sequence[str],
    lines: Sequence[Tokens],
    tokenizer: Tokenizer,
    typist: Typist | None,
    base: Evaluator,
) -> list[str]:
    """Of `known`, which has the likeliest first. Each is typed after the start of one of the `lines`."""
    if not (typist and lines):
        return []
    real = (word for rank, word in enumerate(known) if len(word) > _SHORT or rank < _COMMONEST)
    words = [word for word in real if typist.can_type(word)]
    windows = []
    for first, line in zip(range(0, len(words), _WORDS_A_LINE), cycle(lines)):
        starts = [word.start for word in words_in(line, tokenizer)]
        fork = max(starts[:3], default=0)
        asked = (
            typist.begun(fork, word, len(word)).to_word_end() for word in words[first : first + _WORDS_A_LINE]
        )
        windows.append(Window(line[: fork + 1], fork + 1, tuple(asked)))
    losses = base.answer_losses(windows)
    return [word for word, loss in zip(words, losses, strict=True) if _SAFE < loss < _LOST]
