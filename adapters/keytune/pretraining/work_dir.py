"""What is made before the first step, and kept beside the checkpoint so that it is made once."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from keytune.errors import ModelError
from keytune.events import OnEvent, Phase, StatusEvent
from keytune.files.reader import GgufFile
from keytune.files.sealed import open_sealed, write_sealed
from keytune.pretraining.corpus import Allowance, Corpus, copy_text
from keytune.pretraining.sample import balanced
from keytune.pretraining.script import Script
from keytune.pretraining.start import NewModel, Start
from keytune.training.clock import Clock


@dataclass(frozen=True)
class CorpusSpec:
    """All that the preparation depends on."""

    corpus: Corpus
    start: Start
    seed: int
    time_budget: float | None

    @property
    def identity(self) -> str:
        """A corpus is too large to read again just to see that it is the same.

        It is spelled as in 0.1.0, so that stored ones match. Later options count only if used.
        """
        corpus = self.corpus
        facts: dict[str, object] = {"files": (), "language": " ".join(corpus.languages)}
        if isinstance(self.start, NewModel):
            facts.update(size=self.start.size, vocabulary=self.start.vocabulary)
        else:
            facts.update(model=_stamp(self.start.path))
        facts.update(keep_secrets=corpus.keep_secrets, seed=self.seed, time_budget=self.time_budget)
        later = {"field": corpus.field, "block": corpus.block.digest}
        facts.update({name: value for name, value in later.items() if value})
        spelled = ", ".join(f"{name}={value!a}" for name, value in facts.items())
        files = [_stamp(file) for file in corpus.files]
        return hashlib.sha256(f"({files!a}, Order({spelled}))".encode()).hexdigest()


def _stamp(file: Path) -> tuple[str, int, int]:
    return os.path.realpath(file), file.stat().st_size, file.stat().st_mtime_ns


class PreparedCorpus(BaseModel):
    identity: str
    """Of the spec, and of the other two files."""
    seconds: float
    lines: int
    left_out: dict[str, int]
    whole: bool
    held_out: list[str]
    script: Script
    """As the model is trained."""
    scripts: dict[str, Script] = {}
    """Of each language that was found in the text. 0.1.0 kept none."""


class WorkDir:
    def __init__(self, checkpoint: Path) -> None:
        self.checkpoint = checkpoint
        self.text = Path(f"{checkpoint}.text")
        self.start = Path(f"{checkpoint}.blank")
        """The model before its first step."""
        self._notes = Path(f"{checkpoint}.notes")

    def prepare(self, spec: CorpusSpec, clock: Clock, emit: OnEvent) -> PreparedCorpus:
        with suppress(OSError, ModelError, ValidationError):
            kept = PreparedCorpus.model_validate_json(open_sealed(self._notes)[0])
            if kept.identity == self._identity(spec.identity):
                emit(StatusEvent.of(Phase.RESUMING))
                clock.set(kept.seconds)
                return kept
        emit(StatusEvent.of(Phase.READING))
        identity = spec.identity
        copied = copy_text(spec.corpus, self.text, Allowance.within(spec.time_budget), clock)
        emit(StatusEvent.of(Phase.PREPARING))
        languages = spec.corpus.languages
        sample = balanced(list(copied.samples.values()))
        scripts = {code: Script.of(lines) for code, lines in copied.samples.items() if code in languages}
        script = spec.start.trained_as(Script.shared(list(scripts.values()) or [Script.of(sample)]))
        spec.start.write(self.start, languages, script, sample, spec.seed)
        prepared = PreparedCorpus(
            identity=self._identity(identity),
            seconds=clock.seconds,
            lines=copied.lines,
            left_out=copied.left_out,
            whole=copied.whole,
            held_out=copied.held_out,
            script=script,
            scripts=scripts,
        )
        write_sealed(self._notes, prepared.model_dump_json(), {})
        return prepared

    def clear(self) -> None:
        for path in (self.checkpoint, self.text, self.start, self._notes):
            path.unlink(missing_ok=True)

    def _identity(self, spec: str) -> str:
        with GgufFile(self.start) as start:
            return f"{spec} {start.sha256} {self.text.stat().st_size}"
