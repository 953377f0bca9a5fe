"""The model's probabilities of whole words after a context."""

from collections.abc import Iterable, Sequence
from functools import lru_cache, partial

import numpy as np

from keytune.engine.branches import Branches, Prompt
from keytune.engine.network import Network
from keytune.ggml.formats import Floats
from keytune.keyboard.suggest.terms import titled
from keytune.text.lines import trim_context
from keytune.tokenizers.tokenizer import Tokenizer

_CONTEXT = 40  # tokens
_STEMS = 40  # unfinished words that are fed at once
_LONGEST = 10  # tokens of a word that are scored
_UNSCORED = 0.03  # the probability of each further token
_WIDTHS = 2, 4, 8, 16, 24, 40
_BEFORE_PUNCTUATION = 0.15  # the share of the words
_FAINT = 0.05  # of a word's likeliest first token, under which a way to write it is not followed
_END = -1  # in a path: any token that does not go on with the word

_Path = tuple[int, ...]


class NextWords:
    """One pass gives the first token of every word. The few that matter are then followed to their ends.

    It keeps the context's state, and what it has scored, until the context changes.
    """

    def __init__(
        self, network: Network, tokenizer: Tokenizer, words: Sequence[str], frequencies: Floats
    ) -> None:
        self._tokenizer = tokenizer
        self._longest_context = max(2, min(_CONTEXT, network.shape.context - _LONGEST))
        self._branches = Branches(network, self._longest_context + _STEMS, _WIDTHS)
        self._paths = lru_cache(1 << 12)(partial(_paths_of, tokenizer))
        self._ends = np.array([_ends_a_word(piece) for piece in tokenizer.pieces], np.float32)
        self._share_out(words, frequencies)
        self._context: list[int] = []
        self._first = np.zeros(0, np.float32)
        self._scored: dict[_Path, float] = {}

    def _share_out(self, words: Sequence[str], frequencies: Floats) -> None:
        """Words with the same first token share its probability by their frequencies."""
        tokenizer = self._tokenizer
        forms = [words, [*map(titled, words)]]
        self._tokens = np.array([tokenizer.first_tokens(each) for each in forms], np.intp)
        bare = np.array([[tokenizer.ids.get(form, -1) for form in each] for each in forms], np.intp)
        self._bare_at = np.nonzero((bare >= 0) & (not tokenizer.space_leads))
        self._bare_tokens = bare[self._bare_at]
        weights = np.tile(frequencies, (2, 1))
        bare_weights = _BEFORE_PUNCTUATION * weights[self._bare_at]
        size = len(tokenizer.pieces)
        totals = np.bincount(self._tokens.ravel(), weights.ravel(), size)
        totals += np.bincount(self._bare_tokens, bare_weights, size)
        self._starts_a_word = (totals > 0).astype(np.float32)
        totals[totals == 0] = 1
        self._shares = (weights / totals[self._tokens]).astype(np.float32)
        self._bare_shares = (bare_weights / totals[self._bare_tokens]).astype(np.float32)

    def read(self, context: str) -> Floats:
        """[lower case and capitalised, words]: estimates from their first tokens."""
        tokenizer = self._tokenizer
        # Where a word's space leads, a line's first word would be other tokens. After a dash it is not.
        text = trim_context(context) or ("-" if tokenizer.space_leads else "")
        tokens = [tokenizer.bos, *tokenizer.encode(text)[1 - self._longest_context :].tolist()]
        if tokens != self._context:
            self._context = []
            (first,) = self._after(tokens, [()])
            self._first = first / max(first @ self._starts_a_word, 1e-6)  # given that a word comes
            self._scored = {}
            self._context = tokens
        estimates: Floats = self._first.take(self._tokens) * self._shares
        estimates[self._bare_at] += self._first[self._bare_tokens] * self._bare_shares
        return estimates

    def probabilities(self, groups: Iterable[Sequence[str]]) -> dict[str, float]:
        """Of each spelling after the context that was read. A group has one word's spellings."""
        paths = {}
        for spellings in groups:
            least = _FAINT * max(self._first[path[0]] for text in spellings for path in self._paths(text))
            for text in spellings:
                paths[text] = [path for path in self._paths(text) if self._first[path[0]] >= least]
        self._score(path for each in paths.values() for path in each)
        return {text: sum(self._scored[path] for path in each) for text, each in paths.items()}

    def _score(self, paths: Iterable[_Path]) -> None:
        batch: list[_Path] = []
        stems: dict[_Path, None] = {}
        for path in paths:
            if path in self._scored:
                continue
            needed = dict.fromkeys(path[:length] for length in range(1, min(len(path), _LONGEST)))
            if len(stems | needed) > _STEMS:
                self._score_batch(batch, list(stems))
                batch, stems = [], {}
            batch.append(path)
            stems |= needed
        self._score_batch(batch, list(stems))

    def _score_batch(self, paths: list[_Path], stems: list[_Path]) -> None:
        after = dict(zip(stems, self._after(self._context, stems), strict=True)) if stems else {}
        after[()] = self._first
        for path in paths:
            probability = _UNSCORED ** max(0, len(path) - _LONGEST)
            for place, token in enumerate(path[:_LONGEST]):
                p = after[path[:place]]
                probability *= float(p @ self._ends if token == _END else p[token])
            self._scored[path] = probability

    def _after(self, context: list[int], stems: Sequence[_Path]) -> Floats:
        slots = self._branches.start([Prompt([*context, *stem]).path() for stem in stems])
        return np.concatenate([*self._branches.probabilities(slots)])[:, : len(self._tokenizer.pieces)]


def _paths_of(tokenizer: Tokenizer, word: str) -> list[_Path]:
    """Before a space and before punctuation. A keyboard's model has other tokens for each."""
    spaced = tuple(tokenizer.encode(word, starts_line=False).tolist())
    if tokenizer.space_leads:
        return [(*spaced, _END)]
    bare = tuple(tokenizer.encode(f"{word},").tolist())
    while len(bare) > 1 and not tokenizer.wordy[bare[-1]]:
        bare = bare[:-1]
    return [(*bare, _END)] if spaced[:-1] == bare else [spaced, (*bare, _END)]


def _ends_a_word(piece: str) -> bool:
    return not (piece[0].isalnum() or piece[0] in "'\N{REPLACEMENT CHARACTER}" or piece.startswith("<0x"))
