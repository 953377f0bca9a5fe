"""The model that a run's result would replace, and the adapter that the run may go on from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from keytune.data.phrase import Phrase
from keytune.data.split import MIN_HELD_OUT, MIN_TO_JUDGE
from keytune.errors import InputError
from keytune.export.adapter_file import read_parameters, read_scale
from keytune.export.model_draft import finish_publishing
from keytune.export.resume_point import NO_RESUME_POINT, ResumePoint, read_resume_point
from keytune.export.spec import OutputSpec
from keytune.files.keyboard import Lineage
from keytune.files.record import read_record
from keytune.ggml.formats import Floats
from keytune.model import open_model


@dataclass(frozen=True)
class PreviousRun:
    lineage: Lineage
    path: Path | None = None
    """None if it is the base."""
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

    @property
    def examples_to_judge(self) -> int:
        """How many unseen ones a run needs. One that was cut short has left unseen what it was judged on."""
        return MIN_HELD_OUT if self.resume_point.cut_short else MIN_TO_JUDGE


def read_previous(
    output: OutputSpec, follows: Path | None, adapter: Path | None, forget: Sequence[str | Phrase]
) -> PreviousRun:
    base = output.base
    if follows is None:
        if adapter is not None:
            raise InputError("follows_adapter needs follows, the model that it was merged into.")
        return PreviousRun(base.keyboard.lineage)
    with open_model(follows) as model:
        if model.tokenizer.identity != base.tokenizer.identity:
            raise InputError(f"{follows} has another tokenizer, so it is not from this base.")
        previous = PreviousRun(model.keyboard.lineage, follows, model.file.sha256)
        record = read_record(model.file)
        previous = replace(previous, word_lists=record.word_lists if record else "")
    if adapter is None:
        return previous

    finish_publishing(follows, adapter)
    point = read_resume_point(adapter) or NO_RESUME_POINT
    previous = replace(previous, forgotten=point.phrases)
    if not point.belongs_to(follows):
        return previous
    facts = f"kind={point.kind!r} learned={point.learned} runs={point.runs} cut_short={point.cut_short}"
    previous = replace(previous, identity=f"{previous.identity} {facts}", resume_point=point)
    if point.kind != output.adapter_kind:
        return previous
    if point.forgotten is not None and not point.has_left_out(forget):
        return replace(previous, identity=f"{previous.identity} afresh")
    parameters = read_parameters(adapter, base.shape, output.adapter)
    return replace(previous, parameters=parameters, scale=read_scale(adapter, output.adapter))
