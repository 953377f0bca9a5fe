"""Which examples a run learns from first, and which it holds out for validation and for the gate."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from keytune.data.entry import Entry

MIN_TO_JUDGE = 100
"""Examples that the current model has not seen."""
MIN_HELD_OUT = 50
MAX_HELD_OUT_TOKENS = 8000
_SHARE = 0.12


@dataclass(frozen=True)
class Split:
    """Each oldest first."""

    train: list[Entry]
    validation: list[Entry] = field(default_factory=list)
    """Chooses the step and the scale. The gate has its own examples, which these choices cannot flatter."""
    test: list[Entry] = field(default_factory=list)
    copies: list[Entry] = field(default_factory=list)
    """Of those two. They are held out with their originals, and not measured."""

    @property
    def held_out(self) -> list[Entry]:
        return self.validation + self.test + self.copies


def unseen(entries: Sequence[Entry]) -> list[Entry]:
    """The originals that the current model has not learned, as themselves or as a copy."""
    seen = {entry.original for entry in entries if entry.learned}
    return [entry for entry in entries if entry.copy_of is None and entry.place not in seen]


def hold_out(
    entries: Sequence[Entry], max_tokens: float = MAX_HELD_OUT_TOKENS, needed: int = MIN_TO_JUDGE
) -> Split:
    """The newest unseen examples, if there are as many as `needed`.

    Past the first 50, it takes at most half: the rest is what the run can gain by.
    """
    fresh = unseen(entries)
    if len(fresh) < needed or len(entries) < MIN_TO_JUDGE:
        return Split(list(entries))
    originals = sum(entry.copy_of is None for entry in entries)
    affordable = sum(total <= max_tokens for total in accumulate(entry.tokens for entry in reversed(fresh)))
    count = max(MIN_HELD_OUT, min(int(_SHARE * originals), affordable, len(fresh) // 2))
    held = fresh[-count:]
    places = {entry.place for entry in held}
    train = [entry for entry in entries if entry.original not in places]
    copies = [entry for entry in entries if entry.copy_of in places]
    return Split(train, held[: count // 3], held[count // 3 :], copies)
