"""What a caller has asked for, and the recipe and the files that follow from it."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from keytune.export.ledger_file import LedgerFile
from keytune.export.model_draft import finish_publishing
from keytune.export.spec import OutputSpec
from keytune.files.destination import Force, claimed, is_kept, require_free, same_file
from keytune.model import Model
from keytune.settings import Settings
from keytune.task.previous import PreviousRun, read_own_output, read_previous
from keytune.training.checkpoint import require_checkpoint
from keytune.training.memory import MemoryEstimate
from keytune.training.recipe import Recipe
from keytune.tuning.imported import Imported, fitted_to, previous_of


class Arrangement(NamedTuple):
    """A recipe that fits in memory, with its checked destinations and the run before it."""

    recipe: Recipe
    output: OutputSpec
    previous: PreviousRun


@dataclass(frozen=True)
class Request:
    """The fields are `Trainer`'s arguments."""

    model: Model
    settings: Settings
    output: Path
    adapter: Path | None
    checkpoint: Path | None
    ledger: Path | None
    force: Force
    follows: Path | None
    follows_adapter: Path | None
    imported: Imported | None

    @property
    def keeps_output(self) -> bool:
        """Whether there is an output, which only a better model may replace."""
        return is_kept(self.output, self.force)

    def claim(self) -> AbstractContextManager[None]:
        return claimed(self.output, self.adapter, self.checkpoint, self.ledger)

    def arrange(self, recipe: Recipe, memory: MemoryEstimate) -> Arrangement:
        if self.imported:
            recipe = fitted_to(self.imported.adapter, recipe, self.settings)
        recipe = memory.fit(recipe)
        output = replace(recipe.output(self.model, self.output, self.adapter), ledger_path=self.ledger)
        output.check(self.checkpoint)
        if self.adapter:
            finish_publishing(self.output, self.adapter)
        previous = self._previous(output)
        self._require_free((previous.path, previous.adapter_path) if recipe.gate else ())
        return Arrangement(recipe, output, previous)

    def _previous(self, output: OutputSpec) -> PreviousRun:
        """Given no other, a run follows the one that wrote its output."""
        previous = read_previous(output, self.follows, self.follows_adapter)
        if self.imported:
            return previous_of(self.imported, output)
        if self.follows is None and self.keeps_output:
            return read_own_output(output) or previous
        return previous

    def _require_free(self, rivals: Sequence[Path | None]) -> None:
        """The result is judged against its `rivals`, and so may replace them."""
        for path in filter(None, (self.output, self.adapter)):
            if not any(rival and same_file(path, rival) for rival in rivals):
                require_free(path, self.force)
        if self.ledger and not LedgerFile.read(self.ledger):
            require_free(self.ledger, self.force)
        if self.checkpoint:
            require_checkpoint(self.checkpoint, self.force)
