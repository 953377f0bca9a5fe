"""The files that a job will write, and the checks on them before it starts."""

from dataclasses import dataclass
from pathlib import Path

from keytune.engine.adapter import AdapterConfig
from keytune.errors import InputError
from keytune.export.adapter_file import adapter_size
from keytune.export.merged_model import merged_size
from keytune.files.destination import require_room, same_file
from keytune.model import Model


@dataclass(frozen=True)
class OutputSpec:
    base: Model
    adapter: AdapterConfig
    output_type: str | None
    threads: int
    model_path: Path
    adapter_path: Path | None = None
    ledger_path: Path | None = None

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
        """That the files can be written. Whether they may replace others is for the job to say."""
        if self.adapter_path and self.adapter.changes_head and self.base.shape.tied and not self.adapter.full:
            raise InputError(
                "This model's head is tied to its embeddings, and llama.cpp cannot load an adapter "
                "for such a head. Leave `output` out of the targets, or do not save the adapter."
            )
        if self.adapter_path and same_file(self.adapter_path, self.model_path):
            raise InputError("The adapter and the output need different paths.")
        paths = [path for path in (self.model_path, self.adapter_path) if path]
        for name, path in (("checkpoint", checkpoint), ("ledger", self.ledger_path)):
            if path and any(same_file(path, other) for other in paths):
                raise InputError(f"The {name} needs a path of its own.")
            paths += [path] if path else []
        for path in paths:
            if same_file(path, self.base.file.path):
                raise InputError(f"{path} is the base model, your only way back. Choose another name.")
            require_room(path, self.size)
