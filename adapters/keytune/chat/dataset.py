"""Which of the examples a chat run trains on and which it holds out, and the rows that they fill."""

from collections.abc import Iterator, Sequence

import numpy as np

from keytune.data.batch import Row, Window
from keytune.data.entry import Entry
from keytune.data.example import final_text
from keytune.data.packing import packed
from keytune.data.split import Split
from keytune.text.folding import folded
from keytune.training.recipe import Recipe
from keytune.training.stream import Sampler, Stream

MIN_EXAMPLES = 30
MIN_HELD_OUT = 10
_ENOUGH_HELD_OUT = 20  # to spare a third of them for validation
_SHARE = 0.2
_FIRST_TOKEN_WEIGHT = 4
_MAX_HELD_OUT_TOKENS = 20_000  # prompts included, since they take the time


def split_chats(entries: Sequence[Entry], rng: np.random.Generator) -> Split | None:
    """A random part of those that the current model has not seen, since a data set is often sorted.

    None if there are too few.
    """
    distinct = _distinct(entries)
    seen = {_key(entry) for entry in entries if entry.learned}
    fresh = [entry for entry in distinct if _key(entry) not in seen]
    if len(distinct) < MIN_EXAMPLES or len(fresh) < MIN_HELD_OUT:
        return None
    shuffled = [fresh[i] for i in rng.permutation(len(fresh))]
    affordable = int((np.cumsum([_size(entry) for entry in shuffled]) <= _MAX_HELD_OUT_TOKENS).sum())
    least = min(_ENOUGH_HELD_OUT, len(distinct) // 3, len(fresh))
    count = max(least, min(int(_SHARE * len(distinct)), len(fresh) // 2, affordable))
    return _split(entries, shuffled[:count])


def split_with(entries: Sequence[Entry], valid: Sequence[Entry], rng: np.random.Generator) -> Split:
    """All of the caller's own `valid` is held out."""
    distinct = _distinct(valid)
    return _split(entries, [distinct[i] for i in rng.permutation(len(distinct))])


class ChatDataset:
    """The examples, and among them general prompts whose targets are the base's whole prediction."""

    def __init__(self, entries: Sequence[Entry], general: Sequence[Window], recipe: Recipe) -> None:
        self._lines = [line._replace(anchor=recipe.anchor) for entry in entries for line in entry.lines]
        self._general = list(map(_anchored, general))
        self._recipe = recipe
        in_order = self._with_replay(self._lines, Sampler(np.random.default_rng(0), len(general)))
        self.rows_in_epoch = sum(1 for _ in packed(in_order, recipe.context))

    def rows(self, rng: np.random.Generator) -> Stream:
        sampler = Sampler(rng, len(self._general))

        def epoch(_: int) -> Iterator[Row]:
            shuffled = [self._lines[i] for i in rng.permutation(len(self._lines))]
            return packed(self._with_replay(shuffled, sampler), self._recipe.context)

        return Stream(epoch, sampler)

    def _with_replay(self, lines: Sequence[Window], sampler: Sampler) -> Iterator[Window]:
        owed = 0.0
        for line in lines:
            yield line
            owed += self._recipe.replay * line.size
            while self._general and owed > 0:
                general = self._general[sampler.next_replay_line()]
                yield general
                owed -= general.size


def _anchored(general: Window) -> Window:
    """A task takes an answer over at its first token, so that counts the most."""
    weight = np.ones(len(general.tokens), np.float32)
    weight[general.answer_starts()] = _FIRST_TOKEN_WEIGHT
    return general._replace(anchor=1, weight=weight)


def _split(entries: Sequence[Entry], held: list[Entry]) -> Split:
    """No copy of a held-out example is trained on."""
    keys = set(map(_key, held))
    third = len(held) // 3 if len(held) >= _ENOUGH_HELD_OUT else 0
    return Split([entry for entry in entries if _key(entry) not in keys], held[:third], held[third:])


def _distinct(entries: Sequence[Entry]) -> list[Entry]:
    return list({_key(entry): entry for entry in entries}.values())


def _key(entry: Entry) -> str:
    return folded(final_text(entry.example))


def _size(entry: Entry) -> int:
    return sum(line.size for line in entry.lines)
