"""What a `tune` takes from the last one to the same output, and what it leaves for the next."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from keytune import InputError, Report
from keytune.export.ledger_file import LedgerFile
from keytune.export.resume_point import NO_RESUME_POINT, ResumePoint
from keytune.files.destination import Force
from keytune.task.previous import own_resume_point
from keytune.training.checkpoint import discard_all
from keytune_service.cli.kept import Kept
from keytune_service.cli.lists import Lists


@dataclass(frozen=True)
class Start:
    kept: Kept
    lists: Lists
    """As the last run left them."""
    point: ResumePoint
    """Of the last model that was written to the output."""
    adapter: Path | None
    """Where this run saves its own."""
    follows_adapter: Path | None
    force: Force

    @classmethod
    def of(
        cls, kept: Kept, output: Path, adapter: Path | None, *, go_on: bool, has_budget: bool, force: bool
    ) -> Self:
        earlier = own_resume_point(output, adapter or kept.adapter)
        ledger = LedgerFile.read(kept.ledger)
        point = earlier or (ledger.point if ledger else NO_RESUME_POINT)
        if go_on and not (earlier or (ledger and point.belongs_to(output))):
            raise InputError(f"There is no earlier run to {output} to go on from. Leave out --continue.")
        if go_on or has_budget or (earlier and not force):
            adapter = adapter or kept.adapter
        lists = Lists.read(kept.lists) if kept.lists else None
        if lists is None:  # an adapter from another machine or from 0.1.1 has the phrases too
            lists = Lists().with_phrases(earlier.phrases if earlier else ())
        our_own = [path for path in (kept.adapter, kept.ledger) if path]
        follows_adapter = adapter if go_on and earlier else None
        return cls(kept, lists, point, adapter, follows_adapter, force or our_own)

    @property
    def has_lists(self) -> bool:
        return bool(self.kept.lists and self.kept.lists.exists())

    def before(self, lists: Lists) -> None:
        """New phrases hold from now on, even if the run is refused or stopped."""
        kept = self.kept
        new = [phrase for phrase in lists.phrases if phrase not in self.lists.phrases]
        if new and kept.lists:
            self.lists.with_phrases([*self.lists.phrases, *new]).write(kept.lists)
        if new and kept.checkpoint:
            discard_all(kept.checkpoint)

    def may_know_phrase(self, lists: Lists) -> bool:
        """Whether there is a phrase that the last model was not told to forget."""
        return not self.point.has_left_out(lists.phrases)

    def after(self, report: Report, lists: Lists, *, knows_deleted: bool) -> None:
        """The owner's lists hold from now on, even if this run's model was rejected.

        `knows_deleted` is said of the last model. What was kept to go on from it is then of no use.
        """
        kept = self.kept
        if kept.lists and lists != (Lists.read(kept.lists) or Lists()):
            lists.write(kept.lists)
        if knows_deleted and kept.checkpoint:
            discard_all(kept.checkpoint)
        if kept.adapter and (self.adapter != kept.adapter if report.accepted else knows_deleted):
            kept.adapter.unlink(missing_ok=True)
