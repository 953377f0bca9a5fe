"""A corpus of any size: copied once to a clean file, and then read a shuffled block at a time."""

import heapq
import math
import zlib
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate, count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from keytune.data.example import Example
from keytune.data.privacy import Screen
from keytune.errors import InputError
from keytune.files.draft import replacing
from keytune.training.clock import Clock

MIN_LINES = 200
_HELD_OUT_SHARE = 0.03  # of the sample's lines
_PIECE_BYTES = 4096
_PIECES = 64  # a block has this many, from all over the file


class Allowance(NamedTuple):
    """What preparing may take."""

    seconds: float = math.inf
    sampled: int = 4_000_000
    """Characters, for the tokenizer."""
    held_out: int = 50_000


class Copied(NamedTuple):
    lines: int
    left_out: dict[str, int]
    whole: bool
    """Whether there was time to read it all."""
    held_out: list[str]
    sample: list[str]


def copy_text(lines: Iterable[str], path: Path, screen: Screen, allowance: Allowance, clock: Clock) -> Copied:
    """The lines with the lowest hashes are a fair sample without repeats, however the text is sorted."""
    lowest = list[tuple[int, str]]()
    members = set[str]()
    size = 0
    bound = 2**32
    copied = 0
    left_out = Counter[str]()
    whole = True
    with replacing(path) as out:
        for number, line in enumerate(lines):
            if number % 256 == 0:
                clock.tick()
                if clock.seconds > allowance.seconds and len(members) >= MIN_LINES:
                    whole = False
                    break
            reason = screen.reason(Example(line))
            if reason:
                left_out[reason] += 1
                continue
            data = f"{line}\n".encode()
            out.write(data)
            copied += 1
            key = zlib.crc32(data)
            if key < bound and line not in members:
                heapq.heappush(lowest, (-key, line))
                members.add(line)
                size += len(line)
                while size > allowance.sampled and len(members) > MIN_LINES:
                    negative, dropped = heapq.heappop(lowest)
                    members.remove(dropped)
                    size = size - len(dropped)
                    bound = -negative
        if len(members) < MIN_LINES:
            raise InputError(
                f"There is too little text: {len(members)} different lines of the {MIN_LINES} needed."
            )
    sample = [line for _, line in sorted(lowest, reverse=True)]
    sizes = accumulate(map(len, sample[: int(_HELD_OUT_SHARE * len(sample))]))
    held = max(2, sum(size <= allowance.held_out for size in sizes))
    return Copied(copied, dict(left_out), whole, sample[:held], sample[held:])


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
