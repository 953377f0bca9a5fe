"""A merged model on disk, where it can be judged, and replaces nothing until it is published."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from keytune.engine.adapter import Adapter
from keytune.errors import WriteError
from keytune.export.adapter_file import NO_RESUME_POINT, ResumePoint, write_adapter
from keytune.export.merged_model import write_merged
from keytune.export.spec import OutputSpec
from keytune.files.destination import Draft, replacing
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
        _save_adapter(self.spec, self.adapter, self.scale, resume_point)
        with self.file.writing() as out:
            out.seek(self.record_offset)
            out.write(record.encoded())
        self.file.publish()  # last, so that a run that fails has not replaced the old model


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
            # The adapter is small, and holds all that was learned.
            _save_adapter(spec, adapter, scale, NO_RESUME_POINT)
            raise
        yield ModelDraft(spec, adapter, scale, file, offsets[RECORD])


def _save_adapter(spec: OutputSpec, adapter: Adapter, scale: float, resume_point: ResumePoint) -> None:
    if spec.adapter_path is not None:
        with replacing(spec.adapter_path) as out:
            write_adapter(out, adapter, scale, resume_point)
