"""All that a run is given, once the caller's arguments have been checked and its examples read."""

from dataclasses import dataclass

from keytune.data.corpus import Corpus, Entry
from keytune.events import OnEvent
from keytune.export.spec import OutputSpec
from keytune.model import Model
from keytune.training.checkpoint import Checkpoint
from keytune.training.clock import Clock
from keytune.training.recipe import Recipe
from keytune.tuning.previous import PreviousRun


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    corpus: Corpus
    entries: list[Entry]
    """The corpus's, oldest first."""
    dictionary: list[str]
    """The words of the personal dictionary that the keyboard puts before its prompts."""
    previous: PreviousRun
    output: OutputSpec
    clock: Clock
    checkpoint: Checkpoint
    emit: OnEvent

    @property
    def model(self) -> Model:
        return self.output.base
