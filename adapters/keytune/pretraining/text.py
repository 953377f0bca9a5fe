"""The clean copy of a corpus, read a shuffled block at a time."""

import math
from collections.abc import Iterable
from itertools import count
from pathlib import Path

import numpy as np

_PIECE_BYTES = 4096
_PIECES = 64  # a block has this many, from all over the file


class Text:
    """Each epoch's blocks have every line once, but for those that are held out."""

    def __init__(self, path: Path, held_out: Iterable[str], seed: int) -> None:
        self._path = path
        self._held_out = set(held_out)
        self._seed = seed
        self.size = path.stat().st_size
        self._pieces = math.ceil(self.size / _PIECE_BYTES)
        self.blocks = math.ceil(self._pieces / _PIECES)

    def block(self, number: int) -> list[str]:
        """A stride with no factor in common with their count visits every piece, and needs no table."""
        epoch, place = divmod(number, self.blocks)
        pieces = self._pieces
        lines = list[str]()
        rng = np.random.default_rng([self._seed, epoch])
        first = int(rng.integers(pieces))
        least = int(pieces * rng.uniform(0.3, 0.45))
        stride = next(step for step in count(least) if math.gcd(step, pieces) == 1)
        with self._path.open("rb") as file:
            for visit in range(pieces * place // self.blocks, pieces * (place + 1) // self.blocks):
                start = (first + visit * stride) % pieces * _PIECE_BYTES
                file.seek(max(0, start - 1))
                if start:
                    file.readline()  # a line belongs to the piece in which it starts
                while file.tell() < start + _PIECE_BYTES and (data := file.readline()):
                    lines.append(data.decode(errors="replace").rstrip("\n"))
        return [line for line in lines if line not in self._held_out]
