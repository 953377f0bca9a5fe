"""The known words that a new word could take the place of, and the proof by typing that it does not."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from heapq import nlargest
from itertools import repeat
from typing import NamedTuple

from keytune.keyboard.app.app import App, Query
from keytune.keyboard.app.standing import letters_of, shows_replacement_by
from keytune.keyboard.word_choice import Threat, nearest
from keytune.tokenizers.tokenizer import SPACE, Tokenizer

_NEAREST = 120
_CONTEXTS = 12
_DRAWN = 32  # more for each new word, which the fitted model finds like it
_CONTEXTS_A_DRAWN_WORD = 2
_MIN_PULL = 0.05  # the probability of the new word's first token
_WORDS_A_CONTEXT = 200


class Harm(NamedTuple):
    replaced: dict[str, str]
    """The known words that the space bar replaces by a new one, each with that one."""
    at_risk: set[Threat]
    """Those, and the others that have a new word first. In another context it may be sure enough."""


class Lookalikes:
    """At first they are the nearest by spelling. `known` has no new word, and only what can be typed."""

    def __init__(
        self, new: Iterable[str], known: Sequence[str], tokenizer: Tokenizer, any_context: Callable[[], str]
    ) -> None:
        self._known = known
        self._tokenizer = tokenizer
        self._any_context = any_context
        self.of = {text: nearest(text.lower(), known, _NEAREST) for text in new}
        self._queries = {text: self._first_queries(text) for text in self.of}

    def widen(self, app: App) -> None:
        """By the words whose letters lead the fitted model toward a new one, as `oven` can to `environment`.

        Searching after every known word would take long, so each gets one step of the search.
        """
        if not self.of:
            return
        encode = self._tokenizer.encode
        first_tokens = {text: encode(text)[0] for text in self.of}
        known = sorted(self._known)  # so that neighbours share their first letters
        contexts = [self._any_context() for _ in range(0, len(known), _WORDS_A_CONTEXT)]
        queries = (Query(contexts[i // _WORDS_A_CONTEXT], word) for i, word in enumerate(known))
        pulls = defaultdict[str, dict[str, float]](dict)
        for word, p in zip(known, app.first_tokens(queries), strict=True):
            if self._tokenizer.pieces[p.argmax()] == word + SPACE:
                continue  # it is found at once
            for text, token in first_tokens.items():
                if p[token] > _MIN_PULL and word not in self.of[text]:
                    pulls[text][word] = p[token]
        for text, pull in pulls.items():
            drawn = nlargest(_DRAWN, pull, key=pull.__getitem__)
            self.of[text] += drawn
            for _ in range(_CONTEXTS_A_DRAWN_WORD):
                context = self._any_context()
                self._queries[text] += (Query(context, word) for word in drawn)

    def type_on(self, app: App, new: Sequence[str]) -> Harm:
        queries = [query for text in new for query in self._queries[text]]
        taught = {letters_of(text): text for text in new}
        harm = Harm({}, set())
        offers = app.partial_offers(zip(queries, repeat(shows_replacement_by(new))))
        for query, offer in zip(queries, offers, strict=True):
            first = taught.get(letters_of(offer.words[0])) if offer.words else None
            if first:
                harm.at_risk.add(Threat(query.typed, first))
            if first and offer.autocorrects:
                harm.replaced[query.typed] = first
        return harm

    def _first_queries(self, text: str) -> list[Query]:
        """Each lookalike in some context, and those that the new word starts with in several."""
        words = self.of[text]
        contexts = [self._any_context() for _ in range(_CONTEXTS)]
        starts = [word for word in words if text.lower().startswith(word)]
        return sorted(
            Query(context, word)
            for number, context in enumerate(contexts)
            for word in {*starts, *words[number::_CONTEXTS]}
        )
