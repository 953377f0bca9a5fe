"""Going on from a LoRA that was made elsewhere. To a run, it is the run before."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from keytune.engine.adapter import Adapter
from keytune.errors import InputError
from keytune.export.model_draft import merge
from keytune.export.spec import OutputSpec
from keytune.files.architecture import HEAD, kind_of
from keytune.settings import LORA_ONLY, Settings
from keytune.training.recipe import Recipe
from keytune.tuning.job import Job
from keytune.tuning.previous import PreviousRun


def fitted_to(adapter: Adapter, recipe: Recipe, settings: Settings) -> Recipe:
    settings.refuse(LORA_ONLY | {"targets"}, "the adapter to go on from has fixed it")
    if recipe.adapter.full:
        raise InputError("Full training cannot go on from a LoRA. Leave one of them out.")
    head_rank = len(adapter.factors[HEAD].a) if adapter.changes(HEAD) else adapter.rank
    targets = list(dict.fromkeys(map(kind_of, adapter.factors)))
    return replace(recipe, rank=adapter.rank, head_rank=head_rank, alpha=adapter.alpha, targets=targets)


def previous_of(adapter: Adapter, output: OutputSpec) -> PreviousRun:
    """Layers that it leaves out, or has at a lower rank, are filled up with factors that change nothing."""
    base = output.base
    parameters = adapter.padded(
        output.adapter.fresh(base.file, base.shape, np.random.default_rng(0))
    ).arrays()
    digest = hashlib.sha256()
    for array in parameters:
        digest.update(array.tobytes())
    return PreviousRun(
        base.keyboard.lineage, identity=digest.hexdigest(), parameters=parameters, imported=True
    )


@contextmanager
def having_to_beat(adapter: Adapter | None, job: Job) -> Iterator[Job]:
    """The gate compares files, so the adapter is merged into one for as long as the run lasts."""
    if not (adapter and job.recipe.gate):
        yield job
        return
    output = replace(job.output, adapter_path=None)
    with merge(output, adapter, 1, job.previous.lineage, lambda: None) as draft:
        yield replace(job, previous=replace(job.previous, path=draft.file.path))
