"""The model that a run's result would replace, and the adapter that the run may go on from."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from keytune.errors import InputError, ModelError
from keytune.export.adapter_file import read_parameters, read_scale
from keytune.export.ledger import Ledger
from keytune.export.ledger_file import LedgerFile
from keytune.export.model_draft import finish_publishing
from keytune.export.resume_point import NO_RESUME_POINT, ResumePoint, read_resume_point
from keytune.export.spec import OutputSpec
from keytune.files.keyboard import Lineage
from keytune.files.record import read_record
from keytune.ggml.formats import Floats
from keytune.model import open_model
from keytune.privacy.phrase import Phrase


@dataclass(frozen=True)
class PreviousRun:
    lineage: Lineage
    path: Path | None = None
    """None if it is the base."""
    adapter_path: Path | None = None
    """Only if that is what was merged into it."""
    identity: str = ""
    forgotten: Sequence[Phrase] = ()
    resume_point: ResumePoint = NO_RESUME_POINT
    parameters: list[Floats] = field(default_factory=list)
    """Its adapter's, if this run may go on from them."""
    scale: float = 1.0
    """At which they were merged."""
    word_lists: str = ""
    """The fingerprint of the words that it was told to teach and to block."""
    imported: bool = False
    """The parameters are those of an adapter from elsewhere, which the run must go on from."""
    imported_ledger: Ledger | None = None
    """What that adapter has learned, if keytune made it."""

    @property
    def ledger(self) -> Ledger | None:
        return self.resume_point.ledger


def read_previous(output: OutputSpec, follows: Path | None, adapter: Path | None) -> PreviousRun:
    base = output.base
    if follows is None:
        if adapter is not None:
            raise InputError("follows_adapter needs follows, the model that it was merged into.")
        return PreviousRun(base.keyboard.lineage)
    with open_model(follows) as model:
        if model.tokenizer.identity != base.tokenizer.identity:
            raise InputError(f"{follows} has another tokenizer, so it is not from this base. Give its own.")
        previous = PreviousRun(model.keyboard.lineage, follows, identity=model.file.sha256)
        record = read_record(model.file)
        previous = replace(previous, word_lists=record.word_lists if record else "")

    if adapter:
        finish_publishing(follows, adapter)
        point = read_resume_point(adapter) or NO_RESUME_POINT
        previous = replace(previous, forgotten=point.phrases)
        if point.belongs_to(follows):
            return _with_adapter(_resumed(previous, point), adapter, output)
    kept = LedgerFile.read(output.ledger_path)
    return _resumed(previous, kept.point) if kept and kept.point.belongs_to(follows) else previous


def read_own_output(output: OutputSpec) -> PreviousRun | None:
    """The run that wrote the output from the same base, if an adapter or a ledger describes it."""
    adapter = output.adapter_path if own_resume_point(output.model_path, output.adapter_path) else None
    with suppress(InputError):  # another kind of file, or another base's model
        previous = read_previous(output, output.model_path, adapter)
        if previous.ledger is not None and previous.resume_point.base_sha256 == output.base.file.sha256:
            return previous
    return None


def own_resume_point(model: Path, adapter: Path | None) -> ResumePoint | None:
    """Where the run that wrote the model left off, if this is its adapter."""
    if adapter is None:
        return None
    finish_publishing(model, adapter)
    with suppress(ModelError):
        point = read_resume_point(adapter)
        if point and model.exists() and point.belongs_to(model):
            return point
    return None


def _resumed(previous: PreviousRun, point: ResumePoint) -> PreviousRun:
    facts = f"kind={point.kind!r} learned={point.learned} runs={point.runs} cut_short={point.cut_short}"
    return replace(
        previous, identity=f"{previous.identity} {facts}", resume_point=point, forgotten=point.phrases
    )


def _with_adapter(previous: PreviousRun, adapter: Path, output: OutputSpec) -> PreviousRun:
    previous = replace(previous, adapter_path=adapter)
    if previous.resume_point.kind != output.adapter_kind:
        return previous
    parameters = read_parameters(adapter, output.base.shape, output.adapter)
    return replace(previous, parameters=parameters, scale=read_scale(adapter, output.adapter))
