"""The files that a run will write: checked before it starts, and written together at its end."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from keytune.engine.adapter import Adapter
from keytune.errors import InputError, WriteError
from keytune.files.destination import Draft, check_destination, replacing, same_file
from keytune.files.keyboard import Lineage
from keytune.merge.adapter_file import adapter_size, write_adapter
from keytune.merge.merged_model import merged_size, write_merged
from keytune.model import Model
from keytune.training.recipe import Recipe


class Candidate(NamedTuple):
    path: Path
    publish: Callable[[], None]


@dataclass(frozen=True)
class Outputs:
    base: Model
    recipe: Recipe
    model_path: Path
    adapter_path: Path | None

    def check(self) -> None:
        adapts_head = "output" in self.recipe.targets
        paths, size = [self.model_path], merged_size(self.base, adapts_head)
        if self.adapter_path is not None:
            if same_file(self.adapter_path, self.model_path):
                raise InputError("The adapter and the output need different paths.")
            if adapts_head and self.base.shape.tied:
                raise InputError(
                    "This model's head is tied to its embeddings, and llama.cpp cannot load an adapter "
                    "for such a head. Leave `output` out of the targets, or do not save the adapter."
                )
            paths.append(self.adapter_path)
            size += adapter_size(self.base.shape, self.recipe.rank, self.recipe.head_rank)
        for path in paths:
            if same_file(path, self.base.file.path):
                raise InputError(f"{path} is the base model, your only way back. Choose another name.")
            check_destination(path, size)

    @contextmanager
    def draft(
        self, adapter: Adapter, scale: float, lineage: Lineage, check_cancel: Callable[[], None]
    ) -> Iterator[Candidate]:
        """The merged model on disk, where it replaces nothing until it is published."""
        threads = self.recipe.threads
        with ExitStack() as stack:
            try:
                draft = stack.enter_context(closing(Draft(self.model_path)))
                with draft.writing() as out:
                    write_merged(
                        out, self.base, adapter, scale, lineage, threads=threads, check_cancel=check_cancel
                    )
            except WriteError:
                self._save(adapter, scale)  # it is small, and holds all that was learned
                raise

            def publish() -> None:
                self._save(adapter, scale)
                draft.publish()  # last, so that a run that fails has not replaced the old model

            yield Candidate(draft.path, publish)

    def _save(self, adapter: Adapter, scale: float) -> None:
        if self.adapter_path is not None:
            with replacing(self.adapter_path) as out:
                write_adapter(out, adapter, scale)
