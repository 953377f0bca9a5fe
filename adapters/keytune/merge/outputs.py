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
from keytune.files.record import BLANK, RECORD, Record
from keytune.merge.adapter_file import Bookmark, adapter_size, write_adapter
from keytune.merge.merged_model import merged_size, write_merged
from keytune.model import Model
from keytune.training.recipe import Recipe


class Candidate(NamedTuple):
    path: Path
    publish: Callable[[Record], None]


@dataclass(frozen=True)
class Outputs:
    base: Model
    recipe: Recipe
    model_path: Path
    adapter_path: Path | None

    @property
    def size(self) -> int:
        """At least as many bytes as they will take."""
        size = merged_size(self.base, "output" in self.recipe.targets, self.recipe.output_type)
        return size + (adapter_size(self.base.shape, self.recipe) if self.adapter_path else 0)

    @property
    def adapter_kind(self) -> str:
        recipe = self.recipe
        sizes = ["full"] if recipe.method == "full" else [recipe.rank, recipe.head_rank, float(recipe.alpha)]
        return " ".join(map(str, [self.base.file.sha256, *sizes, *sorted(recipe.targets)]))

    def check(self, checkpoint: Path | None) -> None:
        adapts_head, paths = "output" in self.recipe.targets, [self.model_path]
        if self.adapter_path is not None:
            if same_file(self.adapter_path, self.model_path):
                raise InputError("The adapter and the output need different paths.")
            if adapts_head and self.base.shape.tied and self.recipe.method == "lora":
                raise InputError(
                    "This model's head is tied to its embeddings, and llama.cpp cannot load an adapter "
                    "for such a head. Leave `output` out of the targets, or do not save the adapter."
                )
            paths.append(self.adapter_path)
        if checkpoint is not None:
            if any(same_file(checkpoint, path) for path in paths):
                raise InputError("The checkpoint needs a path of its own.")
            paths.append(checkpoint)
        for path in paths:
            if same_file(path, self.base.file.path):
                raise InputError(f"{path} is the base model, your only way back. Choose another name.")
            check_destination(path, self.size)

    @contextmanager
    def draft(
        self,
        adapter: Adapter,
        scale: float,
        lineage: Lineage,
        bookmark: Bookmark,
        check_cancel: Callable[[], None],
    ) -> Iterator[Candidate]:
        """The merged model on disk, where it replaces nothing until it is published."""
        recipe, metadata = self.recipe, lineage.metadata() | {RECORD: BLANK}
        with ExitStack() as stack:
            try:
                draft = stack.enter_context(closing(Draft(self.model_path)))
                with draft.writing() as out:
                    places = write_merged(
                        out,
                        self.base,
                        adapter,
                        scale,
                        metadata,
                        output_type=recipe.output_type,
                        threads=recipe.threads,
                        check_cancel=check_cancel,
                    )
            except WriteError:
                self._save(adapter, scale, bookmark)  # it is small, and holds all that was learned
                raise

            def publish(record: Record) -> None:
                self._save(adapter, scale, bookmark)
                with draft.writing() as out:
                    out.seek(places[RECORD])
                    out.write(record.encoded())
                draft.publish()  # last, so that a run that fails has not replaced the old model

            yield Candidate(draft.path, publish)

    def _save(self, adapter: Adapter, scale: float, bookmark: Bookmark) -> None:
        if self.adapter_path is not None:
            with replacing(self.adapter_path) as out:
                write_adapter(out, adapter, scale, bookmark)
