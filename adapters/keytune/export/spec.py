"""The files that a job will write, and the checks on them before it starts."""

from dataclasses import dataclass
from pathlib import Path

from keytune.engine.adapter import AdapterConfig
from keytune.errors import InputError
from keytune.export.adapter_file import adapter_size
from keytune.export.merged_model import merged_size
from keytune.files.destination import Kind, check_destination, same_file
from keytune.model import Model


@dataclass(frozen=True)
class OutputSpec:
    base: Model
    adapter: AdapterConfig
    output_type: str | None
    threads: int
    model_path: Path
    adapter_path: Path | None = None

    @property
    def size(self) -> int:
        """At least as many bytes as they will take."""
        size = merged_size(self.base, self.adapter.changes_head, self.output_type)
        return size + (adapter_size(self.base.shape, self.adapter) if self.adapter_path else 0)

    @property
    def adapter_kind(self) -> str:
        config = self.adapter
        sizes = ["full"] if config.full else [config.rank, config.head_rank, float(config.alpha)]
        return " ".join(map(str, [self.base.file.sha256, *sizes, *sorted(config.targets)]))

    def check(self, checkpoint: Path | None = None) -> None:
        paths = {Kind.MODEL: self.model_path}
        if self.adapter_path is not None:
            if same_file(self.adapter_path, self.model_path):
                raise InputError("The adapter and the output need different paths.")
            if self.adapter.changes_head and self.base.shape.tied and not self.adapter.full:
                raise InputError(
                    "This model's head is tied to its embeddings, and llama.cpp cannot load an adapter "
                    "for such a head. Leave `output` out of the targets, or do not save the adapter."
                )
            paths[Kind.ADAPTER] = self.adapter_path
        if checkpoint is not None:
            if any(same_file(checkpoint, path) for path in paths.values()):
                raise InputError("The checkpoint needs a path of its own.")
            paths[Kind.CHECKPOINT] = checkpoint
        for kind, path in paths.items():
            if same_file(path, self.base.file.path):
                raise InputError(f"{path} is the base model, your only way back. Choose another name.")
            check_destination(path, self.size, kind)
