"""A run's report, and handing over the model that its verdict keeps."""

from typing import Any, NamedTuple

from keytune.data.new_words import WordChoice
from keytune.data.spans import Spans
from keytune.events import Report
from keytune.export.report import report_on, rounding_notes, training_fields
from keytune.export.resume_point import ResumePoint
from keytune.files.record import Record
from keytune.training.state import TrainState
from keytune.tuning.candidate import Drafts, Verdict
from keytune.tuning.job import Job
from keytune.tuning.prepare import Prepared
from keytune.tuning.stages import Stages


class Result(NamedTuple):
    report: Report
    new_words: list[str]
    passed_over: dict[str, str]


def reject(job: Job, verdict: Verdict) -> Result:
    """Before any training."""
    settings = job.recipe.options() | {"steps": 0}
    return Result(report_on(None, **_job_fields(job, verdict), settings=settings), [], {})


def publish(
    job: Job, prepared: Prepared, stages: Stages, state: TrainState, verdict: Verdict, drafts: Drafts
) -> Result:
    text_left = len(stages.known) < len(prepared.split.train)
    cut_short = verdict.out_of_time or state.cut_short or state.plan.curtailed or text_left
    settings = job.recipe.options() | {"steps": state.step, "lr": state.lr}
    if job.recipe.gate:
        settings["max_general_loss"] = prepared.gate.general_limit
    fields = training_fields(prepared.setup.learner, state.losses, state.tokens, state.step_seconds)
    fields.update(held_out=len(prepared.split.test), stopped=state.stopped)
    fields.update(continued=state.plan.continues, cut_short=cut_short)
    fields["notes"] += job.corpus.notes + rounding_notes(job.output)
    kept = verdict.kept
    if not kept:
        return Result(report_on(None, **_job_fields(job, verdict) | fields, settings=settings), [], {})

    known = stages.known + (prepared.split.held_out if kept.stage == 2 else [])
    used = (entry.place for entry in job.entries)
    learned = Spans.of({entry.place for entry in known}, used, job.corpus.given)
    fields.update(learned=(learned.start, learned.stop), unlearned=learned.gaps)
    choice = kept.new_words or WordChoice()
    fields.update(settings=settings | {"scale": kept.scale}, new_words=len(choice.words))
    if kept.new_words:
        fields["notes"] += choice.notes()
    draft = drafts.of(kept, state)
    report = report_on(draft.file.path, **_job_fields(job, verdict) | fields)
    resume_point = ResumePoint(
        kind=job.output.adapter_kind if job.output.adapter_path else "",
        learned=(learned.start, learned.stop),
        unlearned=tuple(learned.gaps),
        runs=1 + (job.previous.resume_point.runs if state.plan.continues else 0),
        cut_short=cut_short,
        forgotten=tuple(phrase.dump() for phrase in job.corpus.screen.phrases),
    )
    draft.publish(Record.of("tune", report), resume_point)
    return Result(report, [word.text for word in choice.words], dict(choice.passed_over))


def _job_fields(job: Job, verdict: Verdict) -> dict[str, Any]:
    return {
        "reason": verdict.reason,
        "figures": verdict.figures,
        "cut_short": verdict.out_of_time,
        "examples": len(job.corpus.entries),
        "skipped": job.corpus.skipped,
        "left_out": job.corpus.left_out,
        "languages": job.corpus.languages,
        "notes": job.corpus.notes,
        "tokens": job.corpus.tokens,
        "seconds": job.clock.seconds,
        "finetuning_count": job.previous.lineage.count,
    }
