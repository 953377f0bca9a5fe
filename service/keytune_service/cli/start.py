"""What a `tune` takes from the last one to the same output, and what it leaves for the next."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from keytune import InputError, Report
from keytune.export.ledger_file import LedgerFile
from keytune.files.destination import Force
from keytune.training.checkpoint import discard_all
from keytune.tuning.previous import own_resume_point
from keytune_service.cli.kept import Kept
from keytune_service.cli.lists import Lists


@dataclass(frozen=True)
class Start:
    kept: Kept
    lists: Lists
    """As the last run left them."""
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
        if go_on and not (earlier or (ledger and ledger.point.belongs_to(output))):
            raise InputError(f"There is no earlier run to {output} to go on from. Leave out --continue.")
        if go_on or has_budget or (earlier and not force):
            adapter = adapter or kept.adapter
        lists = Lists.read(kept.lists) if kept.lists else None
        if lists is None:  # an adapter from another machine or an earlier release has the phrases too
            lists = Lists().with_phrases(earlier.phrases if earlier else ())
        our_own = [path for path in (kept.adapter, kept.ledger) if path]
        return cls(kept, lists, adapter, adapter if go_on and earlier else None, force or our_own)

    @property
    def has_lists(self) -> bool:
        return bool(self.kept.lists and self.kept.lists.exists())

    def after(self, report: Report, lists: Lists) -> None:
        """The owner's lists hold from now on, even if this run's model was rejected."""
        kept = self.kept
        if kept.lists and lists != (Lists.read(kept.lists) or Lists()):
            lists.write(kept.lists)
        has_new_phrase = not set(lists.forgotten) <= set(self.lists.forgotten)
        if has_new_phrase and kept.checkpoint:
            discard_all(kept.checkpoint)
        may_know_phrase = has_new_phrase and report.against == "base"
        if kept.adapter and (self.adapter != kept.adapter if report.accepted else may_know_phrase):
            kept.adapter.unlink(missing_ok=True)
