"""A merged model on disk, where it can be judged, and replaces nothing until it is published."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from keytune.engine.adapter import Adapter
from keytune.errors import ModelError, WriteError
from keytune.export.adapter_file import write_adapter
from keytune.export.ledger_file import LedgerFile
from keytune.export.merged_model import write_merged
from keytune.export.resume_point import NO_RESUME_POINT, ResumePoint, read_resume_point, sha256_of
from keytune.export.spec import OutputSpec
from keytune.files.draft import Draft, hidden_beside, rename, replacing
from keytune.files.keyboard import Lineage
from keytune.files.record import BLANK, RECORD, Record


@dataclass(frozen=True)
class ModelDraft:
    spec: OutputSpec
    adapter: Adapter
    scale: float
    file: Draft
    record_offset: int

    def publish(self, record: Record, resume_point: ResumePoint = NO_RESUME_POINT) -> None:
        """Every file is written before any is renamed, so a full disk replaces none."""
        spec = self.spec
        with self.file.writing() as out:
            out.seek(self.record_offset)
            out.write(record.encoded())
        if spec.adapter_path or spec.ledger_path:
            resume_point = resume_point.model_copy(update={"model_sha256": sha256_of(self.file.path)})
        if not spec.ledger_path:
            self._publish_with_adapter(resume_point)
            return
        with closing(Draft(spec.ledger_path)) as ledger:
            with ledger.writing() as out:
                out.write(LedgerFile.of(spec.model_path, resume_point).model_dump_json().encode())
            self._publish_with_adapter(resume_point)
            ledger.publish()

    def _publish_with_adapter(self, resume_point: ResumePoint) -> None:
        """The model and its adapter change together.

        Two files cannot be renamed at once. So the adapter waits under another name while the model is
        renamed, and after a kill in between, `finish_publishing` knows from the model what to do with it.
        """
        if self.spec.adapter_path is None:
            self.file.publish()
            return
        waiting = _waiting_path(self.spec.adapter_path)
        with closing(Draft(self.spec.adapter_path)) as adapter_file:
            with adapter_file.writing() as out:
                write_adapter(out, self.adapter, self.spec.base.shape.family, self.scale, resume_point)
            rename(adapter_file.path, waiting)
        try:
            self.file.publish()
        except WriteError:
            waiting.unlink()
            raise
        rename(waiting, self.spec.adapter_path)


@contextmanager
def merge(
    spec: OutputSpec, adapter: Adapter, scale: float, lineage: Lineage, tick: Callable[[], None]
) -> Iterator[ModelDraft]:
    metadata = lineage.metadata() | {RECORD: BLANK}
    with ExitStack() as stack:
        try:
            file = stack.enter_context(closing(Draft(spec.model_path)))
            with file.writing() as out:
                offsets = write_merged(
                    out, spec.base, adapter, scale, metadata, spec.output_type, spec.threads, tick
                )
        except WriteError:
            # The adapter is small, and holds all that was learned. Being unjudged, it may replace no other.
            if spec.adapter_path and not spec.adapter_path.exists():
                with replacing(spec.adapter_path) as out:
                    write_adapter(out, adapter, spec.base.shape.family, scale, NO_RESUME_POINT)
            raise
        yield ModelDraft(spec, adapter, scale, file, offsets[RECORD])


def finish_publishing(model: Path, adapter: Path) -> None:
    """If a run was killed as it published these two, make the adapter the model's again."""
    waiting = _waiting_path(adapter)
    with suppress(ModelError, OSError):  # as a rule, none waits
        resume_point = read_resume_point(waiting)
        if resume_point and resume_point.belongs_to(model):
            rename(waiting, adapter)
        else:
            waiting.unlink()


def _waiting_path(adapter: Path) -> Path:
    return hidden_beside(adapter, ".next")
