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
_SAMPLED_A_SECOND, _HELD_OUT_A_SECOND = 15_000, 100  # characters, for each second of it


@dataclass(frozen=True)
class Order:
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
        states = [
            (os.path.realpath(path), path.stat().st_size, path.stat().st_mtime_ns) for path in self.files
        ]
        return hashlib.sha256(ascii((states, replace(self, files=()))).encode()).hexdigest()

    @property
    def allowance(self) -> Allowance:
        if not (budget := self.time_budget):
            return Allowance()
        _, sampled, held_out = Allowance()
        return Allowance(
            _READING_SHARE * budget,
            min(sampled, int(_SAMPLED_A_SECOND * budget)),
            min(held_out, int(_HELD_OUT_A_SECOND * budget)),
        )


class Prepared(BaseModel):
    identity: str
    """Of the order, and of the other two files."""
    seconds: float
    lines: int
    left_out: dict[str, int]
    whole: bool
    held_out: list[str]
    script: Script


class Workshop:
    def __init__(self, checkpoint: Path) -> None:
        self.checkpoint = checkpoint
        self.text, self.blank, self._notes = (
            Path(f"{checkpoint}.{part}") for part in ("text", "blank", "notes")
        )

    def prepare(self, order: Order, clock: Clock, emit: OnEvent) -> Prepared:
        with suppress(OSError, ModelError, ValidationError):
            kept = Prepared.model_validate_json(read_sealed(self._notes)[0])
            if kept.identity == self._identity(order.identity):
                emit(StatusEvent.of(Phase.RESUMING))
                clock.set(kept.seconds)
                return kept
        emit(StatusEvent.of(Phase.READING))
        identity, lines = order.identity, chain.from_iterable(map(lines_in, order.files))
        copied = copy_text(lines, self.text, Screen(keep_secrets=order.keep_secrets), order.allowance, clock)
        emit(StatusEvent.of(Phase.PREPARING))
        script = Script.of(copied.sample)
        tokenizer = train_tokenizer(copied.sample, order.vocabulary, spaced=script.spaced)
        keyboard = Keyboard((order.language,), tuple(script.features.split()), Lineage(0, ""), tokenizer)
        write_blank(self.blank, SIZES[order.size], keyboard, np.random.default_rng(order.seed))
        prepared = Prepared(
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

    def _identity(self, order: str) -> str:
        with GgufFile(self.blank) as blank:
            return f"{order} {blank.sha256} {self.text.stat().st_size}"
