"""Which base a run takes. If it names none, it stays on the starter of the work that it goes on from."""

from pathlib import Path

from keytune.converting.adapters import starter_of_adapter
from keytune.export.resume_point import sha256_of
from keytune.model import StrPath, starter_of_tuned
from keytune.starter import FIRST_STARTER, STARTER, STARTERS
from keytune.training.checkpoint import job_in


def choose_base(
    model: StrPath | None,
    *,
    follows: StrPath | None = None,
    from_adapter: StrPath | None = None,
    checkpoint: StrPath | None = None,
) -> Path:
    """The arguments are `Trainer`'s. A file that cannot be read is left for the run to report."""
    if model is not None:
        return Path(model)
    if follows is not None:
        return starter_of_tuned(follows)
    if from_adapter is not None:
        return starter_of_adapter(Path(from_adapter))
    job = job_in(Path(checkpoint)) if checkpoint is not None else None
    if job is None:
        return STARTER
    base_sha256, _, _ = job.rpartition(" ")
    if not base_sha256:  # a checkpoint from 0.1.0 does not name its base
        return FIRST_STARTER
    return next((path for path in STARTERS.values() if sha256_of(path) == base_sha256), STARTER)
