"""A corpus's files, read once: screened, copied to a clean file, and sampled."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self

from keytune.corpus.attrition import require_most
from keytune.data.example import Example
from keytune.data.privacy import Screen
from keytune.errors import InputError
from keytune.files.draft import replacing
from keytune.pretraining.block_list import BLOCKED, BlockList
from keytune.pretraining.sample import MIN_LINES, Sample
from keytune.sources.corpora.streaming import lines_in
from keytune.training.clock import Clock

_PASSAGE_LINES = 256
_READING_SHARE = 0.1  # of a time budget
_SAMPLED_A_SECOND = 15_000  # characters, for each second of it
_HELD_OUT_A_SECOND = 100


@dataclass(frozen=True)
class Corpus:
    """The files, and what to take from them."""

    files: Sequence[Path]
    languages: tuple[str, ...]
    field: str | None
    block: BlockList
    keep_secrets: bool


class Allowance(NamedTuple):
    """What preparing may take."""

    seconds: float = math.inf
    sampled: int = 4_000_000
    """Characters, for the tokenizer."""
    held_out: int = 50_000

    @classmethod
    def within(cls, budget: float | None) -> Self:
        most = cls()
        if not budget:
            return most
        return cls(
            _READING_SHARE * budget,
            min(most.sampled, int(_SAMPLED_A_SECOND * budget)),
            min(most.held_out, int(_HELD_OUT_A_SECOND * budget)),
        )


class Copied(NamedTuple):
    lines: int
    left_out: dict[str, int]
    whole: bool
    """Whether there was time to read it all."""
    held_out: list[str]
    samples: dict[str, list[str]]
    """By language."""


def copy_text(corpus: Corpus, path: Path, allowance: Allowance, clock: Clock) -> Copied:
    """Each file gets an equal share of the time that is left, and the small ones come first."""
    sample = Sample(corpus.languages, allowance.sampled)
    copied = 0
    left_out = Counter[str]()
    whole = True
    files = sorted(corpus.files, key=lambda file: file.stat().st_size)
    with replacing(path) as out:
        for number, file in enumerate(files):
            left = allowance.seconds - clock.seconds
            if left < 0 and len(sample) >= MIN_LINES and sample.has_every_language:
                whole = False
                break
            deadline = clock.seconds + left / (len(files) - number)
            with closing(lines_in(file, corpus.field)) as lines:
                for passage in _passages(lines):
                    kept = list(_screened(passage, corpus, left_out))
                    out.write("".join(f"{line}\n" for line in kept).encode())
                    copied += len(kept)
                    sample.add(kept)
                    clock.tick()
                    if clock.seconds > deadline and len(sample) >= MIN_LINES:
                        whole = whole and next(lines, None) is None
                        break
        require_most(left_out, copied, "If they are no secrets, pass --keep-secrets (keep_secrets)")
        if len(sample) < MIN_LINES:
            besides = f", after {left_out.total():,} were left out" if left_out else ""
            raise InputError(
                f"There is too little text: {len(sample)} different lines of the {MIN_LINES} needed{besides}."
            )
    held_out, samples = sample.split(allowance.held_out)
    return Copied(copied, dict(left_out), whole, held_out, samples)


def _passages(lines: Iterator[str]) -> Iterator[list[str]]:
    while passage := list(islice(lines, _PASSAGE_LINES)):
        yield passage


def _screened(lines: list[str], corpus: Corpus, left_out: Counter[str]) -> Iterator[str]:
    screen = Screen(keep_secrets=corpus.keep_secrets)
    for line in lines:
        reason = BLOCKED if corpus.block.blocks(line) else screen.reason(Example(line))
        if reason:
            left_out[reason] += 1
        else:
            yield line
