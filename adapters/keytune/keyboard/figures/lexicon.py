"""The words that a model knows, found in the model itself. They stand in for a dictionary of its language."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from keytune.data.batch import Tokens
from keytune.engine.branches import Branches
from keytune.engine.network import Network
from keytune.ggml.formats import Floats
from keytune.keyboard.app.search import WordRules
from keytune.tokenizers.tokenizer import Tokenizer
from keytune.tokenizers.words import words_in

MAX_WORDS = 8000
_WORDS_A_CONTEXT = 16
_LONGEST_CONTEXT = 6  # tokens
_DRAWS = 2  # of a context, for each first token
_STEMS = 1.25, 0.5, 0.125
"""For each word wanted, how many unfinished ones are continued at their second, third and fourth token."""
_FAINT = 8  # by Zipf's law, none of n words is much less likely than this over n²
_KEPT = 3  # stems of each length, for each word wanted
_AT_ONCE = 64


class _Stem(NamedTuple):
    probability: float
    context: tuple[int, ...]
    tokens: tuple[int, ...]


class Lexicon:
    """Sampling would need a million tokens to meet them all.

    Instead, each token that can start a word is put after starts of `lines` where it is likely, and the
    likeliest continuations are followed to their ends.
    """

    def __init__(
        self, base: Network, tokenizer: Tokenizer, lines: Sequence[Tokens], check_cancel: Callable[[], None]
    ) -> None:
        self._base = base
        self._tokenizer = tokenizer
        self._lines = lines
        self._check_cancel = check_cancel
        self._found: dict[int, list[str]] = {}

    def words(self, count: int = MAX_WORDS) -> list[str]:
        """At most so many, the likeliest first, in lower case. The time grows with the count."""
        if MAX_WORDS // 4 < count < MAX_WORDS:  # teaching asks for all, so this saves a search
            return self.words()[:count]
        if count not in self._found:
            room = _AT_ONCE * (1 + _LONGEST_CONTEXT + len(_STEMS))
            with closing(Branches(self._base, room)) as branches:
                self._found[count] = _spelled(self._search(branches, count), self._tokenizer, count)
        return self._found[count]

    def _search(self, branches: Branches, count: int) -> dict[tuple[int, ...], float]:
        rules = WordRules(self._tokenizer, typed=False, capital=False, shouting=False)
        found = defaultdict[tuple[int, ...], float](float)
        roots = [_Stem(1, context, ()) for context in self._contexts()[: 1 + count // _WORDS_A_CONTEXT]]
        stems = _first_tokens(roots, np.concatenate([*self._next_tokens(branches, roots, rules)]))
        for share in (*_STEMS, 0):
            for stem in stems:
                if stem.tokens[-1] in rules.endings:
                    found[stem.tokens] += stem.probability
            unfinished = (stem for stem in stems if stem.tokens[-1] not in rules.endings)
            likeliest = sorted(
                sorted(unfinished, reverse=True)[: int(share * count)], key=lambda stem: stem.context
            )
            stems = _longer(likeliest, self._next_tokens(branches, likeliest, rules), count)
        return found

    def _contexts(self) -> list[tuple[int, ...]]:
        """Shuffled, so that even the first few are from many lines."""
        bos = self._tokenizer.bos
        starts = ((line, word.start) for line in self._lines for word in words_in(line, self._tokenizer))
        contexts = [(bos, *line[:at].tolist()) for line, at in starts if 0 < at <= _LONGEST_CONTEXT]
        return [contexts[i] for i in np.random.default_rng(0).permutation(len(contexts))] or [(bos,)]

    def _next_tokens(self, branches: Branches, stems: Sequence[_Stem], rules: WordRules) -> Iterator[Floats]:
        """[stems, tokens], for a few stems at a time."""
        for start in range(0, len(stems), _AT_ONCE):
            some = stems[start : start + _AT_ONCE]
            self._check_cancel()
            slots = branches.start([stem.context + stem.tokens for stem in some])
            p = np.concatenate([*branches.probabilities(slots)])[:, : len(self._tokenizer.pieces)]
            for stem, row in zip(some, p, strict=True):
                rules.restrict(row, stem.tokens)
            yield p


def _first_tokens(roots: Sequence[_Stem], p: Floats) -> list[_Stem]:
    """From [roots, tokens] probabilities: each token after a few roots, drawn by its probability there."""
    rng = np.random.default_rng(0)
    reach = np.cumsum(p, 0, out=p)
    shares = defaultdict[tuple[int, int], float](float)
    for draw in range(_DRAWS):
        drawn = (reach >= (draw + rng.random(p.shape[1])) / _DRAWS * reach[-1]).argmax(0)
        for token in np.flatnonzero(reach[-1]).tolist():
            shares[int(drawn[token]), token] += float(reach[-1, token]) / len(roots) / _DRAWS
    return [_Stem(share, roots[root].context, (token,)) for (root, token), share in shares.items()]


def _longer(stems: Sequence[_Stem], next_tokens: Iterable[Floats], count: int) -> list[_Stem]:
    """The likeliest of those that are one token longer."""
    so_far = np.array([stem.probability for stem in stems])
    least = (_FAINT / count**2 / so_far).astype(np.float32)
    options = [np.empty((3, 0))]
    start = 0
    for p in next_tokens:
        rows, tokens = np.divmod(np.flatnonzero(p > least[start : start + len(p), None]), p.shape[1])
        options.append(np.array([so_far[start + rows] * p[rows, tokens], start + rows, tokens]))
        start += len(p)
    found = np.hstack(options)
    longer = []
    for probability, place, token in found.T[np.argsort(-found[0], kind="stable")[: _KEPT * count]].tolist():
        stem = stems[int(place)]
        longer.append(_Stem(probability, stem.context, (*stem.tokens, int(token))))
    return longer


def _spelled(found: dict[tuple[int, ...], float], tokenizer: Tokenizer, count: int) -> list[str]:
    """Tokens that the tokenizer would never give for their own text are an accident, and no word."""
    words: dict[str, None] = {}
    for tokens in sorted(found, key=found.__getitem__, reverse=True):
        word = tokenizer.decode(list(tokens)).strip()
        if len(word) > 1 and word.isalpha() and tuple(tokenizer.encode(word)) == tokens:
            words[word.lower()] = None
        if len(words) == count:
            break
    return list(words)
