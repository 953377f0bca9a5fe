"""FUTO Keyboard's use of a model: what it asks, what it suggests, and what the space bar then does.

`predict`, `eval`, the gate and the fitting of new words all type on this one model of the app.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from keytune.data.glossary import GAP, glossary_of
from keytune.data.layout import keys_of
from keytune.data.lines import trim_context
from keytune.data.tokenizer import Tokenizer
from keytune.data.typist import LONGEST_ANSWER, Typist
from keytune.engine.branches import Branches, Prompt
from keytune.engine.network import Network
from keytune.errors import InputError
from keytune.evaluation.search import BEAM, Beam, LeadingSpaceRules, Rules, WordRules, search, softmax
from keytune.ggml.device import Device
from keytune.ggml.formats import Floats
from keytune.model import open_model

MAX_TYPED = 48
_CONFIDENT = 4  # times as likely as the second suggestion, for autocorrect to fire
_GROUP_TOKENS = 512  # the most that queries which are searched side by side may take
_MIN_ROOM = 128


class Query(NamedTuple):
    """One moment at the keyboard."""

    context: str
    """The text before the word."""
    typed: str = ""
    dictionary: Sequence[str] = ()
    offsets: Floats | None = None
    """As in a `Question`, if the keys were not hit in their centres."""


class Offer(NamedTuple):
    """The suggestion bar, best first. Two spellings of one word in tokens take two places."""

    words: list[str]
    probabilities: list[float]
    autocorrects: bool
    """Whether the space bar puts the first word in place of other letters than its own."""
    tokens: list[tuple[int, ...]]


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
        self._word_rules = cache(partial(WordRules, tokenizer))
        self._leading_rules = cache(partial(LeadingSpaceRules, tokenizer))
        self._encode = lru_cache(64)(tokenizer.encode)

    def offers(self, queries: Iterable[Query], width: int = BEAM) -> list[Offer]:
        """Neighbours share what their prompts have in common, so ask in the order of the text.

        A `width` above the app's own shows the words that come next.
        """
        self._network.catch_up()
        offers: list[Offer] = []
        for group, tokens in self._groups(queries, width * (LONGEST_ANSWER - 1)):
            prompts = [prompt for _, prompt in group]
            rules = [self._rules(*asked) for asked in group]
            found = search(self._with_room(tokens), prompts, rules, len(self._tokenizer.pieces), width)
            offers += map(self._offer, (query.typed for query, _ in group), found, rules)
        return offers

    def first_tokens(self, queries: Iterable[Query]) -> Iterator[Floats]:
        """The probabilities with which each one's search starts, before any ban."""
        self._network.catch_up()
        for group, tokens in self._groups(queries, 0):
            _, logits = self._with_room(tokens).start([prompt for _, prompt in group])
            yield from softmax(logits)[:, : len(self._tokenizer.pieces)]

    def close(self) -> None:
        if self._branches:
            self._branches.close()
        self._branches = None

    def prompt(self, query: Query) -> Prompt:
        """A message's first word is asked after a lone space, and its letters after nothing."""
        glossary = glossary_of(query.dictionary)
        text = f"{glossary}{GAP}{trim_context(query.context)}".strip()
        context = [self._tokenizer.bos]
        if text or not query.typed:
            context += self._encode(text).tolist()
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

    def _with_room(self, tokens: int) -> Branches:
        self._check_cancel()
        if not self._branches or self._branches.room < tokens:
            self.close()
            self._branches = Branches(self._network, max(_MIN_ROOM, tokens + tokens // 4))
        return self._branches

    def _groups(
        self, queries: Iterable[Query], search_tokens: int
    ) -> Iterator[tuple[list[tuple[Query, Prompt]], int]]:
        """Each with the most tokens that it can take, if a search feeds so many besides its prompt."""
        group: list[tuple[Query, Prompt]] = []
        first = 0
        later = 0
        for query in queries:
            prompt = self.prompt(query)
            cost = prompt.tokens_beyond(group[-1][1] if group else None) + search_tokens
            if group and later + cost > _GROUP_TOKENS:
                yield group, first + later
                group = []
            if group:
                later += cost
            else:
                first = prompt.tokens_beyond(None) + search_tokens
                later = 0
            group.append((query, prompt))
        if group:
            yield group, first + later

    def _rules(self, query: Query, prompt: Prompt) -> Rules:
        if self._tokenizer.space_leads:
            return self._leading_rules(len(prompt.context) == 1)
        typed = query.typed
        return self._word_rules(bool(typed), typed[:1].isupper(), len(typed) > 1 and typed.isupper())

    def _offer(self, typed: str, found: list[Beam], rules: Rules) -> Offer:
        """A word that is spelled as it was typed comes first, however unlikely it is."""
        spell = self._tokenizer.spelling
        words = [spell(*(t for t in beam.tokens if t != rules.answer_end)).strip() for beam in found]
        exact = [bool(typed) and letters_of(word) == letters_of(typed) for word in words]
        order = sorted(range(len(found)), key=lambda i: (not exact[i], -found[i].probability))
        words = [words[i] for i in order]
        p = [found[i].probability for i in order]
        is_sure = len(p) > 1 and p[0] > _CONFIDENT * p[1]
        autocorrects = is_sure and not any(exact) and 2 <= len(typed) <= 2 * len(words[0])
        return Offer(words, p, autocorrects, [found[i].tokens for i in order])


@contextmanager
def open_app(
    path: Path, typist: Typist | None, threads: int, check_cancel: Callable[[], None] = lambda: None
) -> Iterator[App]:
    """On a model exactly as it is stored."""
    with open_model(path) as model, Device(threads) as device:
        yield App(Network(device, model.file, model.shape), model.tokenizer, typist, check_cancel)


def letters_of(word: str) -> str:
    """What the keyboard compares."""
    return word.lower().replace("'", "").replace("-", "")
