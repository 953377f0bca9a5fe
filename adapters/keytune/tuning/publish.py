"""A run's report, and handing over the model that its verdict keeps."""

from typing import Any, NamedTuple

from keytune.events import Report
from keytune.export.adapter_file import ResumePoint
from keytune.export.report import report_on, training_fields
from keytune.files.record import Record
from keytune.training.state import TrainState
from keytune.tuning.candidate import Drafts, Verdict
from keytune.tuning.job import Job
from keytune.tuning.prepare import Prepared
from keytune.tuning.stages import Stages


class Result(NamedTuple):
    report: Report
    new_words: list[str]


def reject(job: Job, verdict: Verdict) -> Result:
    """Before any training."""
    settings = job.recipe.options() | {"steps": 0}
    return Result(report_on(None, **_job_fields(job, verdict), settings=settings), [])


def publish(
    job: Job, prepared: Prepared, stages: Stages, state: TrainState, verdict: Verdict, drafts: Drafts
) -> Result:
    kept = verdict.kept
    cut_short = verdict.out_of_time or state.cut_short or state.plan.curtailed or stages.span.start > 0
    settings = job.recipe.options() | {"steps": state.step, "lr": state.lr}
    draft = drafts.of(kept, state) if kept else None
    fields = _job_fields(job, verdict)
    fields |= training_fields(prepared.setup.learner, state.losses, state.tokens, state.step_seconds)
    fields.update(held_out=len(prepared.split.test), stopped=state.stopped)
    fields.update(continued=state.plan.continues, cut_short=cut_short)
    if not (kept and draft):
        return Result(report_on(None, **fields, settings=settings), [])

    newest_left = (verdict.out_of_time or state.plan.curtailed) and prepared.split.held_out
    learned = stages.span.start, stages.span.stop if newest_left else job.corpus.given
    fields.update(settings=settings | {"scale": kept.scale}, new_words=len(kept.new_words), learned=learned)
    report = report_on(draft.file.path, **fields)
    resume_point = ResumePoint(
        kind=job.output.adapter_kind if job.output.adapter_path else "",
        learned=learned,
        runs=1 + (job.previous.resume_point.runs if state.plan.continues else 0),
        cut_short=cut_short,
    )
    draft.publish(Record.of("tune", report), resume_point)
    return Result(report, list(kept.new_words))


def _job_fields(job: Job, verdict: Verdict) -> dict[str, Any]:
    return {
        "reason": verdict.reason,
        "figures": verdict.figures,
        "cut_short": verdict.out_of_time,
        "examples": len(job.corpus.entries),
        "skipped": job.corpus.skipped,
        "left_out": job.corpus.left_out,
        "tokens": job.corpus.tokens,
        "seconds": job.clock.seconds,
        "finetuning_count": job.previous.lineage.count,
    }
