"""Finds where the keyboard offers a blocked word, and makes the lessons against that.

A word's tokens are shared with other words, so no token can just be banned. Instead the model is searched as
the app would search it, and each way to a blocked word is cut where it parts from every allowed one.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from keytune.data.batch import Question, Window
from keytune.keyboard.app.app import App, Query
from keytune.keyboard.app.layout import keys_of
from keytune.keyboard.app.standing import letters_of
from keytune.keyboard.app.typist import TAPPED, Typist
from keytune.keyboard.figures.simulation import Spot
from keytune.keyboard.word_choice import nearest
from keytune.keyboard.word_lists import ANY_ENDING, WordLists
from keytune.keyboard.words.lessons import Lessons, window_of
from keytune.tokenizers.tokenizer import SPACE, Tokenizer

_WIDTH = 5  # of the search. The words just past the app's three come up in other contexts
_FIRST_CONTEXTS = 3  # for each word, until it has been offered
_CONTEXTS = 12
_OWN_CONTEXTS = 12  # of those in which the person has typed it
_TYPED_OUT = 16
_NEIGHBOURS = 8
_CONTEXTS_A_NEIGHBOUR = 4
_WITH_DICTIONARY = 0.15
_CAPITALISED = 0.25
_STOPS = ".,!?"  # to the search they end a word as the space does


class Faults(NamedTuple):
    offered: set[str]
    """Blocked words among the app's three, after letters without a typo."""
    replaced: set[str]
    """Those that the space bar replaces when they are typed out."""


class WordBlocker:
    """`spots` are the person's words in their contexts, and `known` are the words that must stay."""

    def __init__(
        self,
        lists: WordLists,
        spots: Iterable[Spot],
        known: Iterable[str],
        contexts: Sequence[str],
        dictionary: Sequence[str],
        tokenizer: Tokenizer,
        typist: Typist,
        rng: np.random.Generator,
    ) -> None:
        self._lists = lists
        self._contexts = contexts
        self._dictionary = dictionary
        self._tokenizer = tokenizer
        self._typist = typist
        self._rng = rng
        self._own_contexts: dict[str, list[str]] = {}
        for spot in spots:
            if lists.blocks(spot.word):
                self._own_contexts.setdefault(spot.word.lower(), []).append(spot.context)
        self._allowed: list[str] = []
        self._allowed_starts: set[tuple[int, ...]] = set()
        forms = [*(word.removesuffix(ANY_ENDING).lower() for word in lists.block), *self._own_contexts]
        for word in known:
            if lists.blocks(word):
                forms.append(word)
            else:
                self._allow(word)
        self._forms = [form for form in dict.fromkeys(forms) if typist.has_keys_for(form)]
        self._offered: set[str] = set()
        """The forms that have been found. The model may not know the others at all."""
        self.lessons = Lessons()
        """Against all that has been found so far."""

    def search(self, app: App) -> Faults:
        """Type toward each blocked word, in new contexts each time. What is found joins the lessons."""
        tried = set(self._offered)
        faults = self._search(app, self._forms)
        new = [form for form in self._forms if form in self._offered - tried]
        for form in new:
            self._keep_typable(app, form, _TYPED_OUT)
            for neighbour in nearest(form, self._allowed, _NEIGHBOURS):
                self._keep_typable(app, neighbour, _CONTEXTS_A_NEIGHBOUR)
        self._search(app, new)
        return faults

    def _allow(self, word: str) -> None:
        if self._typist.can_type(word):
            self._allowed.append(word)
        for spelling in (word, word.title()):
            tokens = tuple(self._tokenizer.encode(spelling).tolist())
            self._allowed_starts.update(tokens[:end] for end in range(1, len(tokens) + 1))

    def _search(self, app: App, forms: Iterable[str]) -> Faults:
        asked = [(form, query) for form in forms for query in self._queries(form)]
        queries = [query for _, query in asked]
        faults = Faults(set(), set())
        bans: list[Window] = []
        for (form, query), shown, wide in zip(
            asked, app.offers(queries), app.offers(queries, _WIDTH), strict=True
        ):
            found = dict(zip(shown.tokens + wide.tokens, shown.words + wide.words, strict=True))
            for tokens, word in found.items():
                if self._is_unwanted(word, query.typed):
                    bans += self._cut(app, query, tokens)
                    self._offered.add(word.lower())
                    if tokens in shown.tokens and letters_of(form).startswith(query.typed.lower()):
                        faults.offered.add(word.lower())
            is_typed_out = keys_of(query.typed) == keys_of(form)
            if is_typed_out and form in self._offered and form not in map(str.lower, shown.words):
                self._teach_typed_out(app, query, form)
                if shown.autocorrects:
                    faults.replaced.add(form)
        self.lessons += Lessons.banning(bans)
        return faults

    def _is_unwanted(self, word: str, typed: str) -> bool:
        """Once a blocked stem is typed, the search has to fill its places, and makes up endings for it."""
        if not self._lists.blocks(word) or keys_of(word) == keys_of(typed):
            return False
        return word.lower() in self._forms or not self._lists.blocks(typed)

    def _queries(self, form: str) -> Iterator[Query]:
        """Its first letters, from none to all, and a typo of it."""
        rng = self._rng
        contexts = self._any_contexts(_CONTEXTS if form in self._offered else _FIRST_CONTEXTS)
        own = self._own_contexts.get(form, [])
        contexts += [own[i] for i in rng.permutation(len(own))[:_OWN_CONTEXTS]]
        for context in contexts:
            begun = [self._begun(form, letters) for letters in range(1, len(keys_of(form)) + 1)]
            typo = self._typist.mistyped(0, form, rng, as_taps=rng.random() < TAPPED)
            yield from (self._query(context, question) for question in (None, *begun, typo))

    def _query(self, context: str, question: Question | None) -> Query:
        dictionary = self._dictionary if self._rng.random() < _WITH_DICTIONARY else ()
        if not question:
            return Query(context, "", dictionary)
        typed = self._typist.letters_in(question)
        if self._rng.random() < _CAPITALISED:
            typed = typed.capitalize()
        return Query(context, typed, dictionary, question.offsets)

    def _begun(self, form: str, letters: int) -> Question:
        return self._typist.begun(0, form, letters, self._rng if self._rng.random() < TAPPED else None)

    def _any_contexts(self, count: int) -> list[str]:
        return [self._contexts[i] for i in self._rng.integers(len(self._contexts), size=count)]

    def _keep_typable(self, app: App, word: str, contexts: int) -> None:
        for context in self._any_contexts(contexts):
            self._teach_typed_out(app, self._query(context, self._begun(word, len(keys_of(word)))), word)

    def _teach_typed_out(self, app: App, query: Query, form: str) -> None:
        """It must then be found, or the space bar would put another word in its place."""
        tokens = self._tokenizer.encode(form.capitalize() if query.typed[0].isupper() else form).tolist()
        self.lessons += Lessons([window_of(app, query, (), tokens)], tokens=tokens)

    def _cut(self, app: App, query: Query, tokens: tuple[int, ...]) -> Iterator[Window]:
        """At the first token that is neither on the way to an allowed word, nor just the typed letters."""
        typed = letters_of(query.typed)

        def is_harmless(start: tuple[int, ...]) -> bool:
            return start in self._allowed_starts or typed.startswith(
                letters_of(self._tokenizer.spelling(*start))
            )

        cut = next((at for at in range(len(tokens)) if not is_harmless(tokens[: at + 1])), len(tokens) - 1)
        ids = self._tokenizer.ids
        banned = [tokens[cut]]
        if tokens[cut] == ids[SPACE] and not typed:
            banned += [ids[piece] for stop in _STOPS for piece in (stop, stop + SPACE) if piece in ids]
        for token in banned:
            yield window_of(app, query, tokens[:cut], [token])
