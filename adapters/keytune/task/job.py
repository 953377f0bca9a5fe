"""All that a run is given, once the caller's arguments have been checked and its examples read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from keytune.corpus.corpus import Corpus
from keytune.data.entry import Entry
from keytune.data.example import final_text
from keytune.events import OnEvent
from keytune.export.spec import OutputSpec
from keytune.files.keyboard import Lineage
from keytune.keyboard.words.lists import WordLists
from keytune.model import Model
from keytune.task.previous import PreviousRun
from keytune.training.checkpoint import Checkpoint
from keytune.training.clock import Clock
from keytune.training.recipe import Recipe


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    corpus: Corpus
    entries: list[Entry]
    """The corpus's, oldest first."""
    dictionary: list[str]
    """The words of the personal dictionary that the keyboard puts before its prompts."""
    words: WordLists
    previous: PreviousRun
    output: OutputSpec
    clock: Clock
    checkpoint: Checkpoint
    emit: OnEvent
    valid: Sequence[Entry] = ()
    """The caller's own held-out examples, for a run on chats."""

    @property
    def model(self) -> Model:
        return self.output.base

    @property
    def has_other_words(self) -> bool:
        """To teach or to block, than the model that it follows."""
        return not self.words.matches(self.previous.word_lists)

    def without_blocked(self, entries: list[Entry]) -> list[Entry]:
        """To judge by, since a model is not the worse for doing as it was told."""
        allowed = [entry for entry in entries if not self.words.blocks_any(final_text(entry.example))]
        return allowed if 2 * len(allowed) >= len(entries) else entries

    def from_the_base(self, lineage: Lineage) -> Self:
        """As if no model had come before, but for that history."""
        entries = [entry._replace(learned=False) for entry in self.entries]
        return replace(self, entries=entries, previous=PreviousRun(lineage))
