"""Going on from a LoRA that was made elsewhere. To a run, it is the run before."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from keytune.converting.adapters import is_peft, read_adapter
from keytune.data.entry import Entry
from keytune.engine.adapter import Adapter
from keytune.errors import InputError
from keytune.export.model_draft import merge
from keytune.export.resume_point import NO_RESUME_POINT, ResumePoint, read_resume_point
from keytune.export.spec import OutputSpec
from keytune.files.architecture import HEAD, kind_of
from keytune.model import Model
from keytune.privacy.phrase import Phrase
from keytune.settings import LORA_ONLY, Settings
from keytune.task.job import Job
from keytune.task.previous import PreviousRun
from keytune.training.recipe import Recipe


class Imported(NamedTuple):
    adapter: Adapter
    path: Path
    resume_point: ResumePoint
    """If keytune made it, this has its ledger, and the phrases that it was told to forget."""

    @classmethod
    def read(cls, path: Path, base: Model) -> Self:
        adapter = read_adapter(path, base.shape)
        point = (None if is_peft(path) else read_resume_point(path)) or NO_RESUME_POINT
        if point.base_sha256 not in ("", base.file.sha256):
            raise InputError(
                f"{path} was trained on another base than {base.file.path}. Give the one whose SHA-256 is "
                f"{point.base_sha256[:64]}. For the same model in another type, export the adapter first."
            )
        return cls(adapter, path, point)

    def require_without(self, phrases: Iterable[Phrase]) -> None:
        if not self.resume_point.has_left_out(phrases):
            raise InputError(
                "The adapter may have learned a phrase that is to be forgotten. Start without it."
            )

    def require_nothing_deleted(self, entries: Iterable[Entry]) -> None:
        """Other text is welcome. Its own text with lines taken out is not, since it would keep them."""
        ledger = self.resume_point.ledger
        missing = ledger.taken_out_of(entry.example for entry in entries) if ledger else 0
        if missing:
            raise InputError(
                f"{self.path} has learned these examples and {missing:,} more, which a model that goes on "
                "from it would still know. To be rid of them, leave out --from-adapter. To keep them, give "
                "them too, or export the adapter first."
            )


def fitted_to(adapter: Adapter, recipe: Recipe, settings: Settings) -> Recipe:
    settings.refuse(LORA_ONLY | {"targets"}, "the adapter to go on from has fixed it")
    if recipe.adapter.full:
        raise InputError("Full training cannot go on from a LoRA. Leave one of them out.")
    head_rank = len(adapter.factors[HEAD].a) if adapter.changes(HEAD) else adapter.rank
    targets = list(dict.fromkeys(map(kind_of, adapter.factors)))
    return replace(recipe, rank=adapter.rank, head_rank=head_rank, alpha=adapter.alpha, targets=targets)


def previous_of(imported: Imported, output: OutputSpec) -> PreviousRun:
    """Layers that it leaves out, or has at a lower rank, are filled up with factors that change nothing."""
    adapter, path, point = imported
    base = output.base
    parameters = adapter.padded(
        output.adapter.fresh(base.file, base.shape, np.random.default_rng(0))
    ).arrays()
    digest = hashlib.sha256()
    for array in parameters:
        digest.update(array.tobytes())
    return PreviousRun(
        base.keyboard.lineage,
        adapter_path=path,
        identity=digest.hexdigest(),
        forgotten=point.phrases,
        parameters=parameters,
        imported=True,
        imported_ledger=point.ledger,
    )


@contextmanager
def having_to_beat(imported: Imported | None, job: Job) -> Iterator[Job]:
    """The gate compares files, so the adapter is merged into one for as long as the run lasts."""
    if not (imported and job.recipe.gate):
        yield job
        return
    output = replace(job.output, adapter_path=None, ledger_path=None)
    with merge(output, imported.adapter, 1, job.previous.lineage, lambda: None) as draft:
        yield replace(job, previous=replace(job.previous, path=draft.file.path))
