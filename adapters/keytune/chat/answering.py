"""A model's likeliest answers to many prompts, written side by side."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple, Self

import numpy as np

from keytune.data.batch import Window
from keytune.engine.branches import Branches, Prompt, shared_start
from keytune.engine.network import Network
from keytune.tokenizers.chat_tokens import ChatTokenizer

_ROOM = 1024  # tokens in the KV cache, unless one prompt needs more


class Ask(NamedTuple):
    prompt: list[int]
    most: int
    """Tokens in the answer, its end included."""

    @classmethod
    def of(cls, window: Window) -> Self:
        """For a conversation's last answer, at its length."""
        assert window.start is not None
        start = window.answer_starts()[-1]
        return cls([window.start, *window.tokens[:start].tolist()], len(window.tokens) - start)

    def window(self, answer: list[int]) -> Window:
        """With a loss on the answer alone."""
        start, *tokens = *self.prompt, *answer
        answers = np.arange(len(tokens)) >= len(self.prompt) - 1
        return Window(np.array(tokens, np.int32), start=start, answers=answers)


class Work(NamedTuple):
    """What answering takes. A step feeds each unfinished answer of a group one token."""

    tokens: int
    steps: int

    @classmethod
    def of(cls, asks: Sequence[Ask]) -> Self:
        groups = [*_groups(asks)]
        steps = sum(max(ask.most for ask in group) for group in groups)
        return cls(sum(len(ask.prompt) + ask.most for ask in asks), steps)

    def times(self, other: Self) -> float:
        """At most so many times as long as the other, whichever of the two decides."""
        return max(self.tokens / other.tokens, self.steps / other.steps)


def answers_to(
    asks: Sequence[Ask], network: Network, tokenizer: ChatTokenizer, check_cancel: Callable[[], None]
) -> Iterator[list[int]]:
    """In their order. One that the model has ended has that token too."""
    if not asks:
        return
    ends = tokenizer.stops | {tokenizer.answer_end}
    with closing(Branches(network, _room_for(asks))) as branches:
        for group in _groups(asks):
            answers: list[list[int]] = [[] for _ in group]
            growing = list(range(len(group)))
            slots = branches.start([Prompt(ask.prompt).path() for ask in group])
            while growing:
                check_cancel()
                tokens = branches.logits(slots)[:, : len(tokenizer.pieces)].argmax(-1).tolist()
                goes_on = {}
                for number, slot, token in zip(growing, slots, tokens, strict=True):
                    answers[number].append(token)
                    if token not in ends and len(answers[number]) < group[number].most:
                        goes_on[number] = slot, token
                growing = list(goes_on)
                slots = branches.grow(list(goes_on.values()))
            yield from answers


def _room_for(asks: Sequence[Ask]) -> int:
    return max([_ROOM, *(len(ask.prompt) + ask.most for ask in asks)])


def _groups(asks: Sequence[Ask]) -> Iterator[list[Ask]]:
    """As many as fit the cache. What they start with alike, such as a system message, is in it once."""
    room = free = _room_for(asks)
    group: list[Ask] = []
    for ask in asks:
        size = len(ask.prompt) + ask.most
        shared = shared_start(Prompt(group[0].prompt).path(), Prompt(ask.prompt).path()) if group else 0
        if size - shared > free:
            yield group
            group, free, shared = [], room, 0
        group.append(ask)
        free -= size - shared
    if group:
        yield group
