"""What `keytune tune` keeps between two calls."""

import hashlib
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from keytune import InputError, ModelError, Report
from keytune.data.privacy import Phrase
from keytune.export.model_draft import finish_publishing
from keytune.export.resume_point import ResumePoint, read_resume_point
from keytune.files.draft import check_writable
from keytune_service.environment import read_environment

_KEPT_SECONDS = 30 * 86_400


class Kept(NamedTuple):
    checkpoint: Path | None
    adapter: Path | None

    def drop_adapter(self) -> None:
        if self.adapter:
            self.adapter.unlink(missing_ok=True)


def kept_for(output: Path) -> Kept:
    """Files under `KEYTUNE_HOME`, named for the output. Without that folder, a run still works."""
    folder = read_environment().home.expanduser() / "tune"
    name = hashlib.sha256(os.fsencode(os.path.realpath(output))).hexdigest()[:24]
    try:
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        check_writable(folder)
    except OSError:
        return Kept(None, None)
    for path in folder.iterdir():  # they have learned from someone's text, so none is left for good
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
                path.unlink()
    return Kept(folder / f"{name}.checkpoint.gguf", folder / f"{name}.lora.gguf")


@dataclass(frozen=True)
class Start:
    """What a `tune` takes from the last one to the same output."""

    kept: Kept
    adapter: Path | None
    """Where this run saves its own."""
    go_on: bool
    forget: list[str | Phrase]
    may_know_phrase: bool
    """The output, and so its adapter, may have learned a phrase that is now to be forgotten."""

    @classmethod
    def of(
        cls, output: Path, adapter: Path | None, forget: list[str], *, go_on: bool, has_budget: bool
    ) -> Self:
        kept = kept_for(output)
        earlier = _earlier_run(output, adapter or kept.adapter)
        if go_on and not earlier:
            raise InputError(f"There is no earlier run to {output} with its adapter. Leave out --continue.")
        if not (earlier or adapter) and has_budget:
            kept.drop_adapter()  # it is no use, and a damaged one could not be replaced
        if go_on or has_budget:
            adapter = adapter or kept.adapter
        may_know_phrase = bool(forget) and not (earlier and earlier.has_left_out(forget))
        remembered = earlier.phrases if earlier and go_on and may_know_phrase else []
        return cls(kept, adapter, go_on, [*remembered, *forget], may_know_phrase)

    @property
    def follows(self) -> bool:
        """Going on cannot remove a phrase, so a new one starts the run again from the base."""
        return self.go_on and not self.may_know_phrase

    def before_training(self) -> None:
        if self.may_know_phrase and not self.go_on:  # after Ctrl-C, --continue would still need it
            self.kept.drop_adapter()

    def after(self, report: Report) -> None:
        is_outdated = self.adapter != self.kept.adapter if report.accepted else self.may_know_phrase
        if is_outdated:
            self.kept.drop_adapter()


def _earlier_run(output: Path, adapter: Path | None) -> ResumePoint | None:
    """Where the run that wrote the output left off, if this is its adapter."""
    if adapter is None:
        return None
    finish_publishing(output, adapter)
    with suppress(ModelError):
        point = read_resume_point(adapter)
        if point and output.exists() and point.belongs_to(output):
            return point
    return None
