"""The keyboard's suggestions: whole words, by its beam search and its rules on what a word may hold."""

from collections.abc import Callable, Sequence

import numpy as np
from pydantic import BaseModel

from keytune.data.batch import Batch, Window
from keytune.data.tokenizer import SPACE
from keytune.engine.network import Network
from keytune.engine.passes import LogitsPass
from keytune.errors import ModelError
from keytune.evaluation.prompt import prompt_of
from keytune.ggml.device import Device, usable_threads
from keytune.ggml.formats import Floats
from keytune.model import Model, StrPath, open_model

BEAM = 3
MAX_WORD_TOKENS = 10
_PUNCTUATION = set('.!@#$%^&*()_=?/,\\][{};:"><+`~|\r\n\t\v\f')

_Beam = tuple[float, list[int]]


class Suggestion(BaseModel):
    word: str
    probability: float


def predict(text: str, *, model: StrPath | None = None, typed: str = "") -> list[Suggestion]:
    """Up to three words to follow `text`, best first. With `typed`, they complete or correct it."""
    with open_model(model) as opened, Device(usable_threads()) as device:
        return suggest(opened, Network(device, opened.file, opened.shape), text, typed)


def can_suggest(model: Model) -> bool:
    return "inverted_space" in model.keyboard.features and SPACE in model.tokenizer.ids


def suggest(model: Model, network: Network, text: str, typed: str = "") -> list[Suggestion]:
    rules, bos = _WordRules(model, typed), model.tokenizer.bos
    context, question = prompt_of(model, text, typed)

    def window(word: list[int]) -> Window:
        """The last token of a window, or of an answer, is not fed. BOS stands in for it."""
        if question:
            begun = question._replace(answer=np.array([*word, bos], np.int32))
            return Window(np.array([*context, bos], np.int32), questions=(begun,))
        return Window(np.array([*context, *word, bos], np.int32))

    def logits_after(words: Sequence[list[int]]) -> Floats:
        rows = [[window(word)] for word in words]
        size = rows[0][0].size
        return LogitsPass(network, len(rows), size).run(Batch.of(rows, size, bos), -1)

    found: dict[str, float] = {}
    for probability, tokens in _search(logits_after, rules):
        # Two token sequences can spell one word.
        if word := model.tokenizer.decode([t for t in tokens if t != rules.answer_end]).strip():
            found[word] = found.get(word, 0) + probability
    # The keyboard puts first a word that is spelled as it was typed.
    ranked = sorted(found, key=lambda word: (_letters(word) == _letters(typed), found[word]), reverse=True)
    return [Suggestion(word=word, probability=found[word]) for word in ranked]


def _letters(word: str) -> str:
    return word.lower().replace("'", "").replace("-", "")


class _WordRules:
    def __init__(self, model: Model, typed: str) -> None:
        pieces, ids = model.tokenizer.pieces, model.tokenizer.ids
        if not can_suggest(model):
            raise ModelError(
                "Suggestions need a tokenizer that puts the space after a word (inverted_space)."
            )

        def where(test: Callable[[str], bool]) -> list[int]:
            return [token for token, piece in enumerate(pieces) if test(piece)]

        self._size, self._space, self._dash = len(pieces), ids[SPACE], ids.get("-")
        self.answer_end = ids.get("<XEC>") if typed else None
        self.endings = {*where(lambda piece: piece.endswith(SPACE)), self.answer_end}
        self._separators = [
            t for t in where(lambda p: not _PUNCTUATION.isdisjoint(p)) if t != self.answer_end
        ]
        shouting = len(typed) > 1 and typed.isupper()
        self._never = where(lambda p: p == "-" + SPACE or (shouting and p != p.upper()))
        self._not_first = where(lambda p: p[0] in SPACE + "'-" or (typed[:1].isupper() and p[0].islower()))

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
