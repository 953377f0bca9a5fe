"""Which examples are copies of earlier ones, as when two exports of one chat overlap.

A copy can prove nothing about a model that has learned its original. But people do type "ok see you
soon" again and again, and predicting that is a real gain.
"""

from bisect import bisect
from collections.abc import Sequence

from keytune.data.example import Correction, Example, final_text
from keytune.text.folding import folded

_SHORT_BYTES = 24  # of UTF-8. Of five writers' longer messages, under 2 % repeat an earlier one
_NEARBY = 3  # long examples on either side


def find_copies(examples: Sequence[Example | Correction]) -> dict[int, int]:
    """The index of each copy, with that of its original. The examples are in the order they arrived.

    A long example that repeats an earlier one is a copy. A short one is, only if a long one near it is.
    """
    texts = [folded(final_text(example)) for example in examples]
    first: dict[str, int] = {}
    originals = [first.setdefault(text, index) for index, text in enumerate(texts)]
    long = [index for index, text in enumerate(texts) if len(text.encode()) > _SHORT_BYTES]

    def is_among_copies(index: int) -> bool:
        """A long example is itself among those nearby."""
        middle = bisect(long, index)
        return any(originals[near] != near for near in long[max(0, middle - _NEARBY) : middle + _NEARBY])

    repeats = (index for index, original in enumerate(originals) if original != index)
    return {index: originals[index] for index in repeats if is_among_copies(index)}
