"""Whether a model was trained on the app's corrections. Having the tokens for them does not show that."""

import re
from collections.abc import Iterator
from pathlib import Path

from keytune.keyboard.app.features import typist_of
from keytune.keyboard.predict import Predictor
from keytune.model import open_model
from keytune.tokenizers.tokenizer import SPACE

_WORD = re.compile(f"[a-z]{{3,12}}{SPACE}")
_WORDS = 20


def autocorrect_notes(path: Path) -> Iterator[str]:
    """It types the tokenizer's first whole words, which are among the commonest, without a slip."""
    with open_model(path) as model:
        corrects = typist_of(model) is not None
        words = [piece[:-1] for piece in model.tokenizer.pieces if _WORD.fullmatch(piece)][:_WORDS]
    if not corrects:
        yield "It has no autocorrect: it predicts the next word, but cannot correct or complete one."
        return
    if len(words) < _WORDS:
        yield "Its autocorrect was not tried: few of its words are in a to z, and the app passes no others."
        return
    with Predictor(path) as predictor:
        firsts = [predictor.predict("", typed=word)[:1] for word in words]
    kept = sum(best.word.lower() == word for word, first in zip(words, firsts, strict=True) for best in first)
    if kept < _WORDS / 2:
        yield (
            f"Of {_WORDS} common words, typed correctly, it suggests only {kept} first, so its autocorrect "
            "may replace good words. Train it on the app's corrections, or use --no-autocorrect."
        )
