"""The lines that are held out, and those that train the tokenizer, with a fair part for each language."""

import heapq
import math
import zlib
from collections.abc import Sequence
from itertools import accumulate

from keytune.corpus.languages import languages_of
from keytune.data.example import Example

MIN_LINES = 200
_HELD_OUT_SHARE = 0.03  # of a sample's lines
_DETECTED_LINES = 12  # of a passage
_MAX_REPEATS = 8
_UNNAMED = ""


class _LowestHashes:
    """The lines with the lowest hashes are a fair sample without repeats, however the text is sorted."""

    def __init__(self, characters: int) -> None:
        self._room = characters
        self._heap = list[tuple[int, str]]()
        self._bound = 2**32
        self.members = set[str]()

    def add(self, line: str) -> None:
        key = zlib.crc32(f"{line}\n".encode())
        if key >= self._bound or line in self.members:
            return
        heapq.heappush(self._heap, (-key, line))
        self.members.add(line)
        self._room -= len(line)
        while self._room < 0 and len(self.members) > MIN_LINES:
            negative, dropped = heapq.heappop(self._heap)
            self.members.remove(dropped)
            self._room += len(dropped)
            self._bound = -negative

    def lines(self) -> list[str]:
        return [line for _, line in sorted(self._heap, reverse=True)]


class Sample:
    """Each language has an equal share of the characters, whatever its share of the text."""

    def __init__(self, languages: Sequence[str], characters: int) -> None:
        self._languages = languages
        self._share = characters // len(languages)
        self._parts: dict[str, _LowestHashes] = {}

    def __len__(self) -> int:
        return sum(len(part.members) for part in self._parts.values())

    @property
    def has_every_language(self) -> bool:
        return len(self._parts) >= len(self._languages)

    def add(self, passage: Sequence[str]) -> None:
        """Lines that follow each other in a file. They count as one language."""
        if passage:
            part = self._parts.setdefault(self._language_of(passage), _LowestHashes(self._share))
            for line in passage:
                part.add(line)

    def split(self, held_out_characters: int) -> tuple[list[str], dict[str, list[str]]]:
        """The held-out lines, and the others by language."""
        parts = {language: part.lines() for language, part in self._parts.items()}
        held_out: dict[str, None] = {}
        for lines in parts.values():
            sizes = accumulate(map(len, lines[: int(_HELD_OUT_SHARE * len(lines))]))
            count = max(2, sum(size <= held_out_characters // len(parts) for size in sizes))
            held_out |= dict.fromkeys(lines[:count])
        rest = {code: [line for line in lines if line not in held_out] for code, lines in parts.items()}
        return list(held_out), {code: lines for code, lines in rest.items() if lines}

    def _language_of(self, passage: Sequence[str]) -> str:
        """What is in none of the languages stays together, since the detector may not know one of them."""
        if len(self._languages) == 1:
            return self._languages[0]
        some = passage[:: math.ceil(len(passage) / _DETECTED_LINES)]
        commonest = next(iter(languages_of(list(map(Example, some)), self._languages).counts))
        return commonest if commonest in self._languages else _UNNAMED


def balanced(samples: Sequence[list[str]]) -> list[str]:
    """One that is a ninth of the largest comes three times, so that its words get tokens too."""
    sizes = [sum(map(len, lines)) for lines in samples]
    repeats = [min(_MAX_REPEATS, round(math.sqrt(max(sizes) / size))) for size in sizes]
    lines = [
        (zlib.crc32(f"{line}\n".encode(), turn), line)
        for sample, times in zip(samples, repeats, strict=True)
        for turn in range(times)
        for line in sample
    ]
    # Shuffled, since SentencePiece takes quadratic time in a passage that repeats.
    return [line for _, line in sorted(lines)]
