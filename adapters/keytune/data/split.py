"""Which examples a run learns from first, and which it holds out for validation and for the gate."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from keytune.data.corpus import Entry

MIN_TO_JUDGE = 100
"""Examples that the current model has not learned."""
MAX_HELD_OUT_TOKENS = 8000
_SHARE = 0.12


@dataclass(frozen=True)
class Split:
    """Each oldest first."""

    train: list[Entry]
    validation: list[Entry] = field(default_factory=list)
    """Chooses the step and the scale. The gate has its own examples, which these choices cannot flatter."""
    test: list[Entry] = field(default_factory=list)

    @property
    def held_out(self) -> list[Entry]:
        return self.validation + self.test


def hold_out(entries: Sequence[Entry], max_tokens: float = MAX_HELD_OUT_TOKENS) -> Split:
    """The newest of those not learned yet, but at most half of them: the rest is what the run can gain by."""
    fresh = [place for place, entry in enumerate(entries) if not entry.learned]
    if len(fresh) < MIN_TO_JUDGE:
        return Split(list(entries))
    affordable = sum(total <= max_tokens for total in accumulate(entries[p].tokens for p in reversed(fresh)))
    count = max(MIN_TO_JUDGE // 2, min(int(_SHARE * len(entries)), affordable, len(fresh) // 2))
    held = [entries[place] for place in fresh[-count:]]
    places = set(fresh[-count:])
    train = [entry for place, entry in enumerate(entries) if place not in places]
    return Split(train, held[: count // 3], held[count // 3 :])
