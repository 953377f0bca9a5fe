"""What is made before the first step, and kept beside the checkpoint so that it is made once."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ValidationError

from keytune.data.privacy import Screen
from keytune.errors import ModelError
from keytune.events import OnEvent, Phase, StatusEvent
from keytune.files.keyboard import Keyboard, Lineage
from keytune.files.reader import GgufFile
from keytune.files.sealed import read_sealed, write_sealed
from keytune.pretraining.blank import SIZES, write_blank
from keytune.pretraining.pieces import train_tokenizer
from keytune.pretraining.script import Script
from keytune.pretraining.text import Allowance, copy_text
from keytune.sources.streaming import lines_in
from keytune.training.clock import Clock

_READING_SHARE = 0.1  # of a time budget
_SAMPLED_A_SECOND = 15_000  # characters, for each second of it
_HELD_OUT_A_SECOND = 100


@dataclass(frozen=True)
class CorpusSpec:
    """All that the preparation depends on."""

    files: Sequence[Path]
    language: str
    size: str
    vocabulary: int
    keep_secrets: bool
    seed: int
    time_budget: float | None

    @property
    def identity(self) -> str:
        """A corpus is too large to read again just to see that it is the same."""
        files = [(os.path.realpath(f), f.stat().st_size, f.stat().st_mtime_ns) for f in self.files]
        released = ascii(replace(self, files=())).replace("CorpusSpec", "Order")  # so that stored ones match
        return hashlib.sha256(f"({files!a}, {released})".encode()).hexdigest()

    @property
    def allowance(self) -> Allowance:
        budget = self.time_budget
        if not budget:
            return Allowance()
        _, sampled, held_out = Allowance()
        return Allowance(
            _READING_SHARE * budget,
            min(sampled, int(_SAMPLED_A_SECOND * budget)),
            min(held_out, int(_HELD_OUT_A_SECOND * budget)),
        )


class PreparedCorpus(BaseModel):
    identity: str
    """Of the spec, and of the other two files."""
    seconds: float
    lines: int
    left_out: dict[str, int]
    whole: bool
    held_out: list[str]
    script: Script


class WorkDir:
    def __init__(self, checkpoint: Path) -> None:
        self.checkpoint = checkpoint
        self.text = Path(f"{checkpoint}.text")
        self.blank = Path(f"{checkpoint}.blank")
        self._notes = Path(f"{checkpoint}.notes")

    def prepare(self, spec: CorpusSpec, clock: Clock, emit: OnEvent) -> PreparedCorpus:
        with suppress(OSError, ModelError, ValidationError):
            kept = PreparedCorpus.model_validate_json(read_sealed(self._notes)[0])
            if kept.identity == self._identity(spec.identity):
                emit(StatusEvent.of(Phase.RESUMING))
                clock.set(kept.seconds)
                return kept
        emit(StatusEvent.of(Phase.READING))
        identity = spec.identity
        lines = chain.from_iterable(map(lines_in, spec.files))
        copied = copy_text(lines, self.text, Screen(keep_secrets=spec.keep_secrets), spec.allowance, clock)
        emit(StatusEvent.of(Phase.PREPARING))
        script = Script.of(copied.sample)
        tokenizer = train_tokenizer(copied.sample, spec.vocabulary, spaced=script.spaced)
        keyboard = Keyboard((spec.language,), tuple(script.features.split()), Lineage(0, ""), tokenizer)
        write_blank(self.blank, SIZES[spec.size], keyboard, np.random.default_rng(spec.seed))
        prepared = PreparedCorpus(
            identity=self._identity(identity),
            seconds=clock.seconds,
            lines=copied.lines,
            left_out=copied.left_out,
            whole=copied.whole,
            held_out=copied.held_out,
            script=script,
        )
        write_sealed(self._notes, prepared.model_dump_json(), {})
        return prepared

    def clear(self) -> None:
        for path in (self.checkpoint, self.text, self.blank, self._notes):
            path.unlink(missing_ok=True)

    def _identity(self, spec: str) -> str:
        with GgufFile(self.blank) as blank:
            return f"{spec} {blank.sha256} {self.text.stat().st_size}"
