"""What a caller has asked for, and the recipe and the files that follow from it."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from keytune.chat.recipe import sized
from keytune.corpus.corpus import Corpus
from keytune.data.entry import Entry
from keytune.errors import InputError
from keytune.export.ledger_file import LedgerFile
from keytune.export.model_draft import finish_publishing
from keytune.export.spec import OutputSpec
from keytune.files.destination import Force, claimed, is_kept, require_free, same_file
from keytune.model import Model
from keytune.settings import Settings
from keytune.task.previous import PreviousRun, read_own_output, read_previous
from keytune.training.checkpoint import require_checkpoint
from keytune.training.memory import fits_in_memory, within_memory
from keytune.training.recipe import Recipe, make_recipe
from keytune.tuning.imported import Imported, fitted_to, previous_of


class Arrangement(NamedTuple):
    """A recipe that fits in memory, with its checked destinations and the run before it."""

    recipe: Recipe
    output: OutputSpec
    previous: PreviousRun

    @property
    def is_for_chats(self) -> bool:
        return self.recipe.preset == "chat"


@dataclass(frozen=True)
class Request:
    """The fields are `Trainer`'s arguments. Only the examples tell whether `auto` means `chat`."""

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
    has_words: bool
    """To teach, to block, or in a dictionary."""

    @property
    def keeps_output(self) -> bool:
        """Whether there is an output, which only a better model may replace."""
        return is_kept(self.output, self.force)

    def claim(self) -> AbstractContextManager[None]:
        return claimed(self.output, self.adapter, self.checkpoint, self.ledger)

    def before_the_examples(self) -> Arrangement:
        """Chats take less memory, so they may fit where messages do not."""
        recipe = make_recipe(self.settings, self.model)
        may_be_chats = self.model.keyboard.tokenizer is None and not self._has_options_for_messages
        if may_be_chats and not fits_in_memory(self.model, recipe):
            recipe = self._chat_recipe()
        return self._arranged(recipe)

    def is_on_chats(self, corpus: Corpus) -> bool:
        """Documents are taken as messages where an option is given that only those have."""
        if corpus.has_conversations or self.settings.preset == "chat":
            return True
        return corpus.has_documents and not self._has_options_for_messages

    def for_messages(self) -> Arrangement:
        return self._arranged(make_recipe(self.settings, self.model))

    def for_chats(self, entries: Sequence[Entry]) -> Arrangement:
        if self.settings.preset == "classic":
            raise InputError("preset: classic is for a keyboard's messages. Leave it out for chats.")
        if self.has_words:
            raise InputError(
                "Words to teach or to block, and a dictionary, are for a keyboard. Leave them out."
            )
        return self._arranged(sized(self._chat_recipe(), self.settings, entries, self.model.longest_row))

    @property
    def _has_options_for_messages(self) -> bool:
        settings = self.settings
        has_flags = settings.replay is not None or settings.max_general_loss is not None
        return settings.preset == "classic" or has_flags or self.has_words

    def _chat_recipe(self) -> Recipe:
        return make_recipe(self.settings.model_copy(update={"preset": "chat"}), self.model)

    def _arranged(self, recipe: Recipe) -> Arrangement:
        if self.imported:
            recipe = fitted_to(self.imported.adapter, recipe, self.settings)
        recipe = within_memory(self.model, recipe)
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
