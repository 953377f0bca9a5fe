"""All that a run is given, once the caller's arguments have been checked and its examples read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from keytune.corpus.corpus import Corpus
from keytune.data.entry import Entry
from keytune.events import OnEvent, OnShare, Phase, StatusEvent
from keytune.export.spec import OutputSpec
from keytune.files.keyboard import Lineage
from keytune.ggml.device import Device
from keytune.model import Model
from keytune.task.previous import PreviousRun
from keytune.training.checkpoint import Checkpoint
from keytune.training.clock import Clock
from keytune.training.recipe import Recipe
from keytune.training.setup import Setup, create_learner, create_network


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    corpus: Corpus
    entries: list[Entry]
    """The corpus's, oldest first."""
    valid: Sequence[Entry]
    """The caller's own held-out examples."""
    previous: PreviousRun
    output: OutputSpec
    clock: Clock
    checkpoint: Checkpoint
    emit: OnEvent

    @property
    def model(self) -> Model:
        return self.output.base

    def shares_of(self, phase: Phase) -> OnShare:
        def tell(share: float) -> None:
            self.clock.tick()
            self.emit(StatusEvent.of(phase, round(share, 2)))

        return tell

    def set_up(self, device: Device, rng: np.random.Generator) -> Setup:
        """Load the model, with a new adapter drawn from `rng`."""
        network = create_network(device, self.model, self.recipe, rng)
        learner = create_learner(network, self.recipe, self.clock, self.emit)
        return Setup(self.model, self.recipe, network, learner, self.clock, self.checkpoint, self.emit)

    def from_the_base(self, lineage: Lineage) -> Self:
        """As if no model had come before, but for that history."""
        entries = [entry._replace(learned=False) for entry in self.entries]
        return replace(self, entries=entries, previous=PreviousRun(lineage))
