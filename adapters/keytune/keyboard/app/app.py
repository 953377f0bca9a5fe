"""FUTO Keyboard's use of a model: what it asks, what it suggests, and what the space bar then does.

`predict`, `eval`, the gate and the check of new words all type on this one model of the app.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from keytune.engine.branches import Branches, Prompt, shared_start
from keytune.engine.inputs import cache_floats
from keytune.engine.network import Network
from keytune.errors import InputError
from keytune.files.architecture import Architecture
from keytune.ggml.device import Device
from keytune.ggml.formats import Floats
from keytune.keyboard.app.glossary import GAP, dictionary_words, glossary_of
from keytune.keyboard.app.layout import keys_of
from keytune.keyboard.app.search import (
    BEAM,
    Beam,
    LeadingSpaceRules,
    Rules,
    Search,
    WordRules,
    finish,
)
from keytune.keyboard.app.standing import Guess, IsEnough, Standing, is_as_typed
from keytune.keyboard.app.typist import LONGEST_ANSWER, Typist
from keytune.model import open_model
from keytune.text.folding import plain
from keytune.text.lines import trim_context
from keytune.tokenizers.tokenizer import COMMON_WORDS, Tokenizer

MAX_TYPED = 48
_CONFIDENT = 4  # times as likely as the second suggestion, for autocorrect to fire
_GROUP_SIZES = 48, 128  # the queries that are searched side by side
_GROUP_FLOATS = 2 << 20  # in their KV cache, unless the smallest group needs more
_PROMPT_A_QUERY = 3.5  # tokens that each may add to the first one's prompt, on average
_GROWTH_A_QUERY = 2  # tokens of room. Most searches need fewer
_SPARE_ROOM = 64


class Query(NamedTuple):
    """One moment at the keyboard."""

    context: str
    """The text before the word."""
    typed: str = ""
    dictionary: Sequence[str] = ()
    """The whole personal dictionary, of which only the start goes before the prompt."""
    offsets: Floats | None = None
    """As in a `Question`, if the keys were not hit in their centres."""

    def typed_entry(self) -> str | None:
        """The dictionary's entry that has been typed out, with any capitals. The space bar leaves it."""
        typed = plain(self.typed)
        entries = [entry for entry in self.dictionary if is_as_typed(plain(entry), typed)]
        return min(entries, key=lambda entry: entry != typed, default=None)


class Offer(NamedTuple):
    """The suggestion bar, best first. Two spellings of one word in tokens take two places."""

    words: list[str]
    probabilities: list[float]
    autocorrects: bool
    """Whether the space bar puts the first word in place of other letters than its own."""
    tokens: list[tuple[int, ...]]


class _Asked(NamedTuple):
    query: Query
    search: Search


def group_size(shape: Architecture) -> int:
    return int(np.clip(_GROUP_FLOATS / group_tokens(1) / cache_floats(shape), *_GROUP_SIZES))


def group_tokens(queries: int) -> int:
    return math.ceil(queries * (_PROMPT_A_QUERY + _GROWTH_A_QUERY))


class App:
    """It keeps what it has computed, so make a new one when the network's weights change."""

    def __init__(
        self,
        network: Network,
        tokenizer: Tokenizer,
        typist: Typist | None,
        check_cancel: Callable[[], None] = lambda: None,
    ) -> None:
        self.typist = typist
        self._network = network
        self._tokenizer = tokenizer
        self._check_cancel = check_cancel
        self._branches: Branches | None = None
        self._group_size = group_size(network.shape)
        self._word_rules = cache(partial(WordRules, tokenizer))
        self._leading_rules = cache(partial(LeadingSpaceRules, tokenizer))
        self._context = lru_cache(64)(partial(_context, tokenizer))
        self._spelled = lru_cache(COMMON_WORDS)(partial(_spelled, tokenizer))

    def offers(self, queries: Iterable[Query], width: int = BEAM) -> list[Offer]:
        """Neighbours share what their prompts have in common, so ask in the order of the text.

        A `width` above the app's own shows the words that come next.
        """
        return self._offers(self._asked(query, width) for query in queries)

    def partial_offers(self, queries: Iterable[tuple[Query, IsEnough | None]]) -> list[Offer]:
        """Each search stops once it has shown enough. An offer is right about that, and maybe no more."""
        return self._offers(self._asked(query, BEAM, is_enough) for query, is_enough in queries)

    def close(self) -> None:
        if self._branches:
            self._branches.close()
        self._branches = None

    def prompt(self, query: Query) -> Prompt:
        """A message's first word is asked after a lone space, and its letters after nothing."""
        context = self._context(query.context, tuple(query.dictionary), bool(query.typed))
        if not query.typed:
            return Prompt(context)
        keys = keys_of(query.typed)
        if not 1 <= len(keys) <= MAX_TYPED:
            raise InputError(f"The typed word must have from 1 to {MAX_TYPED} of the letters a to z.")
        if not self.typist:
            raise InputError("This model has no autocorrect, so it cannot use typed letters.")
        question = self.typist.question(0, keys, "", None)
        offsets = question.offsets if query.offsets is None else query.offsets
        return Prompt(context, question.prompt.tolist(), offsets)

    def _asked(self, query: Query, width: int = BEAM, is_enough: IsEnough | None = None) -> _Asked:
        prompt = self.prompt(query)
        may_stop = partial(self._may_stop, query.typed, is_enough) if is_enough else None
        return _Asked(query, Search(prompt.path(), self._rules(query, prompt), width, may_stop))

    def _may_stop(self, typed: str, is_enough: IsEnough, search: Search) -> bool:
        found = self._guesses(search.finished, search.rules)
        return is_enough(Standing(typed, found, self._guesses(search.growing, search.rules)))

    def _offers(self, asked: Iterable[_Asked]) -> list[Offer]:
        offers: list[Offer] = []
        for group, branches in self._groups(asked):
            finish([search for _, search in group], branches, len(self._tokenizer.pieces))
            offers += (self._offer(query, search.finished, search.rules) for query, search in group)
        return offers

    def _groups(self, asked: Iterable[_Asked]) -> Iterator[tuple[list[_Asked], Branches]]:
        """Each with a tree that has room for it."""
        self._network.catch_up()
        group: list[_Asked] = []
        added = 0
        for each in asked:
            path = each.search.path
            new = len(path) - shared_start(path, group[-1].search.path if group else path)
            if len(group) == self._group_size or added + new > _PROMPT_A_QUERY * self._group_size:
                yield group, self._with_room(group)
                group, added, new = [], 0, 0
            group.append(each)
            added += new
        if group:
            yield group, self._with_room(group)

    def _with_room(self, group: list[_Asked]) -> Branches:
        """A tree is made for one query or for a full group, so that it is seldom made again."""
        self._check_cancel()
        _, first = group[0]
        tokens = len(first.path) + first.width * (LONGEST_ANSWER - 1)
        spare = tokens // 4 + _SPARE_ROOM
        if len(group) > 1:
            tokens += group_tokens(self._group_size)
        if not self._branches or self._branches.room < tokens:
            self.close()
            self._branches = Branches(self._network, tokens + spare)
        return self._branches

    def _rules(self, query: Query, prompt: Prompt) -> Rules:
        if self._tokenizer.space_leads:
            return self._leading_rules(len(prompt.context) == 1)
        typed = query.typed
        return self._word_rules(bool(typed), typed[:1].isupper(), len(typed) > 1 and typed.isupper())

    def _guesses(self, beams: list[Beam], rules: Rules) -> list[Guess]:
        return [Guess(self._spelled(beam.tokens, rules.answer_end), beam.probability) for beam in beams]

    def _offer(self, query: Query, found: list[Beam], rules: Rules) -> Offer:
        """A word that is spelled as it was typed comes first, however unlikely it is."""
        typed = query.typed
        words = [self._spelled(beam.tokens, rules.answer_end) for beam in found]
        exact = [is_as_typed(word, typed) for word in words]
        order = sorted(range(len(found)), key=lambda i: (not exact[i], -found[i].probability))
        words = [words[i] for i in order]
        p = [found[i].probability for i in order]
        is_sure = len(p) > 1 and p[0] > _CONFIDENT * p[1]
        autocorrects = is_sure and not any(exact) and 2 <= len(typed) <= 2 * len(words[0])
        return Offer(words, p, autocorrects and not query.typed_entry(), [found[i].tokens for i in order])


def _context(tokenizer: Tokenizer, context: str, dictionary: Sequence[str], has_letters: bool) -> list[int]:
    text = f"{glossary_of(dictionary_words(dictionary))}{GAP}{trim_context(context)}".strip()
    return [tokenizer.bos, *(tokenizer.encode(text).tolist() if text or not has_letters else ())]


def _spelled(tokenizer: Tokenizer, tokens: tuple[int, ...], answer_end: int | None) -> str:
    return tokenizer.spelling(*(token for token in tokens if token != answer_end)).strip()


@contextmanager
def open_app(
    path: Path, typist: Typist | None, threads: int, check_cancel: Callable[[], None] = lambda: None
) -> Iterator[App]:
    """On a model exactly as it is stored."""
    with open_model(path) as model, Device(threads) as device:
        yield App(Network(device, model.file, model.shape), model.tokenizer, typist, check_cancel)
