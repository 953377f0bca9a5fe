"""The model that a run's result would replace, and the adapter that the run may go on from."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from keytune.errors import InputError
from keytune.export.adapter_file import NO_RESUME_POINT, ResumePoint, read_parameters, read_resume_point
from keytune.export.spec import OutputSpec
from keytune.files.keyboard import Lineage
from keytune.ggml.formats import Floats
from keytune.model import StrPath, open_model


@dataclass(frozen=True)
class PreviousRun:
    lineage: Lineage
    path: Path | None = None
    """None if it is the base."""
    identity: str = ""
    resume_point: ResumePoint = NO_RESUME_POINT
    parameters: list[Floats] = field(default_factory=list)
    """As they were trained. There are none if it had another method, other ranks or other targets."""


def read_previous(output: OutputSpec, follows: StrPath | None, adapter: Path | None) -> PreviousRun:
    base = output.base
    if follows is None:
        if adapter is not None:
            raise InputError("follows_adapter needs follows, the model that it was merged into.")
        return PreviousRun(base.keyboard.lineage)
    with open_model(follows) as model:
        if model.tokenizer.identity != base.tokenizer.identity:
            raise InputError(f"{follows} has another tokenizer, so it is not from this base.")
        previous = PreviousRun(model.keyboard.lineage, Path(follows), model.file.sha256)
    resume_point = read_resume_point(adapter) if adapter else None
    if not (adapter and resume_point):
        return previous
    previous = replace(previous, identity=f"{previous.identity} {resume_point}", resume_point=resume_point)
    if resume_point.kind != output.adapter_kind:
        return previous
    return replace(previous, parameters=read_parameters(adapter, base.shape, output.adapter))
