"""Teaching a person's new words, and proving by typing that they take no known word's place."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from keytune.data.new_words import FIRST_LETTERS, WordChoice, WordCounts, choose_words
from keytune.data.typist import Typist
from keytune.data.words import words_in
from keytune.engine.adapter import Factors
from keytune.engine.network import Network
from keytune.evaluation.app import App, Query, letters_of
from keytune.ggml.device import Device
from keytune.model import open_model
from keytune.tuning.new_words import NewWordFitter
from keytune.tuning.prepare import Prepared

_KEPT_LINES = 256  # of the person's and of the base's, on which nothing may change
_MIN_WORDS = 5
_MAX_WORDS = 24
_EXAMPLES_A_WORD = 400
_NEIGHBOURS_A_WORD = 120
_CONTEXTS = 12


class WordTeacher:
    """Make it while the adapter is still fresh, so that it finds the words that the base lacks."""

    def __init__(self, prepared: Prepared, typist: Typist) -> None:
        self._setup = prepared.setup
        self._tokenizer = prepared.setup.model.tokenizer
        self._lexicon = prepared.lexicon
        self._typist = typist
        self._entries = entries = prepared.split.train + prepared.split.held_out
        self._rng = np.random.default_rng(prepared.setup.recipe.seed)
        own_lines = [entries[i].lines[0].tokens for i in self._rng.permutation(len(entries))[:_KEPT_LINES]]
        self._lines = own_lines + prepared.replay[:_KEPT_LINES]
        most = min(_MAX_WORDS, _MIN_WORDS + len(entries) // _EXAMPLES_A_WORD)
        known = set(prepared.lexicon.words(prepared.practised_words))
        surprises = prepared.evaluator.surprises
        self.choice = choose_words(entries, self._tokenizer, typist, surprises, known, most)

    def head_update(self, choice: WordChoice) -> Factors:
        """What teaches those words to the network as it is now."""
        rng = np.random.default_rng(self._setup.recipe.seed)  # so that a second fit differs only as it must
        fitter = NewWordFitter(choice, self._neighbours, self._lines, self._tokenizer, self._typist, rng)
        return fitter.head_update(self._setup.network, self._setup.clock.tick)

    def replaced_in(self, path: Path, choice: WordChoice) -> dict[str, str]:
        """The known words that the space bar replaces by a new one on this model, each with that one."""
        queries = [query for word in choice.words for query in self._queries[word.text]]
        with open_model(path) as model, Device(self._setup.recipe.threads) as device:
            network = Network(device, model.file, model.shape)
            offers = App(network, model.tokenizer, self._typist, self._setup.clock.tick).offers(queries)
        taught = {letters_of(word.text): word.text for word in choice.words}
        return {
            query.typed: taught[letters_of(offer.words[0])]
            for query, offer in zip(queries, offers, strict=True)
            if offer.autocorrects and letters_of(offer.words[0]) in taught
        }

    @cached_property
    def _neighbours(self) -> dict[str, list[str]]:
        """The base's words and the person's that each new word could be taken for."""
        counts = WordCounts(self._entries)
        own = (word for word in counts.frequent if len(word) > 1 and not counts.is_slip(word))
        new = {word.text.lower() for word in self.choice.words}
        every = dict.fromkeys([*own, *self._lexicon.words()])
        known = [word for word in every if word not in new and self._typist.can_type(word)]
        return {word.text: _nearest(word.text.lower(), known) for word in self.choice.words}

    @cached_property
    def _queries(self) -> dict[str, list[Query]]:
        """Each new word's neighbours, typed in some context, and those that it starts with in several."""
        queries: dict[str, list[Query]] = {}
        for text, neighbours in self._neighbours.items():
            contexts = [self._any_context() for _ in range(_CONTEXTS)]
            starts = [known for known in neighbours if text.lower().startswith(known)]
            queries[text] = sorted(
                Query(context, known)
                for number, context in enumerate(contexts)
                for known in {*starts, *neighbours[number::_CONTEXTS]}
            )
        return queries

    def _any_context(self) -> str:
        line = self._lines[self._rng.integers(len(self._lines))]
        starts = [0, *(word.start for word in words_in(line, self._tokenizer))]
        return self._tokenizer.decode(line[: self._rng.choice(starts)].tolist())


def _nearest(new: str, known: Sequence[str]) -> list[str]:
    """The model goes mostly by the first letters, and forgives a slip among them."""

    def likeness(word: str) -> int:
        same = [a == b for a, b in zip(new, word, strict=False)]
        shifted = word[1 : FIRST_LETTERS + 1] == new[:FIRST_LETTERS] or word.startswith(new[1:FIRST_LETTERS])
        return 2 * sum(same[:FIRST_LETTERS]) + sum(same[:1]) + sum(same[FIRST_LETTERS:]) + 3 * shifted

    return sorted(known, key=likeness, reverse=True)[:_NEIGHBOURS_A_WORD]
