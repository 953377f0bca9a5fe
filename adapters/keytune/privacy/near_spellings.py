"""The spellings that look like a phrase, but that forgetting it would leave."""

import re
from collections import Counter
from collections.abc import Iterable

from keytune.text.folding import folded, plain, without_marks
from keytune.text.spelling import less_one_letter

_WORD = re.compile(r"[^\W_]+")
_LONGEST_ENDING = 3
_MIN_FOR_ENDINGS = 3  # letters
_MIN_FOR_SLIPS = 5  # since a shorter word is one letter away from many others


def near_spellings(phrase: str, texts: Iterable[str]) -> list[str]:
    """With other accents or spaces, an ending, or one slip. The commonest come first."""
    words = _bare_words(phrase)
    wanted = "".join(words)
    if not wanted:
        return []
    slips = less_one_letter(wanted) if len(wanted) >= _MIN_FOR_SLIPS else set()
    lengths = {1, max(1, len(words) - 1), len(words)}

    def is_near(letters: str) -> bool:
        if letters == wanted or (len(wanted) >= _MIN_FOR_ENDINGS and letters.startswith(wanted)):
            return True
        return abs(len(letters) - len(wanted)) <= 1 and not slips.isdisjoint(less_one_letter(letters))

    counts = Counter[str]()
    spellings: dict[str, str] = {}
    for text in map(plain, texts):
        found = list(_WORD.finditer(text))
        for length in lengths:
            for first, last in zip(found, found[length - 1 :], strict=False):
                if not len(wanted) - 1 <= last.end() - first.start() <= len(phrase) + _LONGEST_ENDING + 1:
                    continue
                spelling = text[first.start() : last.end()]
                letters = "".join(_bare_words(spelling))
                if len(letters) <= len(wanted) + _LONGEST_ENDING and is_near(letters):
                    counts[folded(spelling)] += 1
                    spellings.setdefault(folded(spelling), spelling)
    return [spellings[key] for key, _ in counts.most_common()]


def _bare_words(text: str) -> list[str]:
    return _WORD.findall(without_marks(folded(text)))
