"""Which examples a model has learned, by their numbers."""

from bisect import bisect
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Self


@dataclass(frozen=True)
class Spans:
    """The numbers from `start` up to `stop`, but for the gaps, which are such pairs too and in order."""

    start: int
    stop: int
    gaps: Sequence[tuple[int, int]] = ()

    @classmethod
    def of(cls, learned: Collection[int], used: Iterable[int], count: int) -> Self:
        """An example that is never used, such as a blank one, leaves nothing to learn and makes no gap."""
        runs = (list(run) for is_in, run in groupby(sorted(used), learned.__contains__) if not is_in)
        gaps = [(run[0], run[-1] + 1) for run in runs]
        start = gaps.pop(0)[1] if gaps and gaps[0][0] < min(learned) else 0
        stop = gaps.pop()[0] if gaps and gaps[-1][0] > max(learned) else count
        return cls(start, stop, gaps)

    def __contains__(self, number: int) -> bool:
        before = bisect(self.gaps, number, key=lambda gap: gap[0])
        in_gap = before > 0 and number < self.gaps[before - 1][1]
        return self.start <= number < self.stop and not in_gap
