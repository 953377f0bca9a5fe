"""The keyboard's suggestions: whole words, by its beam search and its rules on what a word may hold."""

from collections.abc import Callable, Sequence

import numpy as np
from pydantic import BaseModel

from keytune.data.batch import Batch, Window
from keytune.engine.network import Network
from keytune.engine.passes import LogitsPass
from keytune.errors import ModelError
from keytune.evaluation.prompt import prompt_tokens
from keytune.ggml.device import Device
from keytune.ggml.formats import Floats
from keytune.model import Model, StrPath, open_model
from keytune.training.recipe import usable_threads

BEAM = 3
MAX_WORD_TOKENS = 10
_SPACE = "▁"
_PUNCTUATION = set('.!@#$%^&*()_=?/,\\][{};:"><+`~|\r\n\t\v\f')

_Beam = tuple[float, list[int]]


class Suggestion(BaseModel):
    word: str
    probability: float


def predict(text: str, *, model: StrPath | None = None, typed: str = "") -> list[Suggestion]:
    """Up to three words to follow `text`, best first. With `typed`, they complete or correct it."""
    with open_model(model) as opened, Device(usable_threads()) as device:
        rules, prompt = _WordRules(opened, typed), prompt_tokens(opened, text, typed)
        network = Network(device, opened.file, opened.shape)

        def logits_after(words: Sequence[list[int]]) -> Floats:
            # A window is fed as BOS and all but its last token, for which BOS stands in.
            rows = [[Window(np.array([*prompt[1:], *word, prompt[0]], np.int32))] for word in words]
            context = len(prompt) + len(words[0])
            return LogitsPass(network, len(rows), context).run(Batch.of(rows, context, prompt[0]), -1)

        found: dict[str, float] = {}
        for probability, tokens in _search(logits_after, rules):
            # Two token sequences can spell one word.
            if word := opened.tokenizer.decode([t for t in tokens if t != rules.answer_end]).strip():
                found[word] = found.get(word, 0) + probability
    ranked = sorted(found, key=lambda word: (word.lower() == typed.lower(), found[word]), reverse=True)
    return [Suggestion(word=word, probability=found[word]) for word in ranked]


class _WordRules:
    def __init__(self, model: Model, typed: str) -> None:
        pieces, ids = model.tokenizer.pieces, model.tokenizer.ids
        if "inverted_space" not in model.keyboard.features or _SPACE not in ids:
            raise ModelError(
                "Suggestions need a tokenizer that puts the space after a word (inverted_space)."
            )

        def where(test: Callable[[str], bool]) -> list[int]:
            return [token for token, piece in enumerate(pieces) if test(piece)]

        self._size, self._space, self._dash = len(pieces), ids[_SPACE], ids.get("-")
        self.answer_end = ids.get("<XEC>") if typed else None
        self.endings = {*where(lambda piece: piece.endswith(_SPACE)), self.answer_end}
        self._separators = [
            t for t in where(lambda p: not _PUNCTUATION.isdisjoint(p)) if t != self.answer_end
        ]
        shouting = len(typed) > 1 and typed.isupper()
        self._never = where(lambda p: p == "-" + _SPACE or (shouting and p != p.upper()))
        self._not_first = where(lambda p: p[0] in _SPACE + "'-" or (typed[:1].isupper() and p[0].islower()))

    def probabilities(self, logits: Floats, word: list[int]) -> Floats:
        """Of the word's next token. Punctuation ends a word, so its share goes to the space."""
        odds = np.exp(logits - logits.max())
        p: Floats = (odds / odds.sum())[: self._size]
        p[self._space] += p[self._separators].sum()
        p[self._separators] = p[self._never] = 0
        if not word:
            p[self._not_first] = 0
        elif word[-1] == self._dash:
            p[self._dash] = 0
        return p


def _search(logits_after: Callable[[Sequence[list[int]]], Floats], rules: _WordRules) -> list[_Beam]:
    growing: list[_Beam] = [(1.0, [])]
    finished: list[_Beam] = []
    while growing and len(growing[0][1]) < MAX_WORD_TOKENS:
        logits = logits_after([word for _, word in growing])
        if not np.isfinite(logits).all():
            raise ModelError("The model's weights are unusable: its predictions are not finite.")
        longer = []
        for (so_far, word), row in zip(growing, logits, strict=True):
            p = rules.probabilities(row, word)
            longer += [(so_far * float(p[t]), [*word, int(t)]) for t in np.argsort(-p)[:BEAM] if p[t] > 0]
        best = sorted(longer, reverse=True)[: BEAM - len(finished)]
        finished += [beam for beam in best if beam[1][-1] in rules.endings]
        growing = [beam for beam in best if beam[1][-1] not in rules.endings]
    return finished
