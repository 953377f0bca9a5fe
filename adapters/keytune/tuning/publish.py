"""A run's report, and handing over the model that its verdict keeps."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from keytune.data.entry import Entry
from keytune.events import Report
from keytune.export.ledger import Ledger
from keytune.export.report import report_on, training_fields
from keytune.export.resume_point import ResumePoint
from keytune.export.spans import Spans
from keytune.files.record import Record
from keytune.keyboard.course import Stages
from keytune.keyboard.prepare import Prepared
from keytune.keyboard.words.choice import WordChoice
from keytune.keyboard.words.teaching import CANNOT_TEACH
from keytune.task.candidate import Candidate, Drafts, Verdict
from keytune.task.job import Job
from keytune.training.state import TrainState


class Result(NamedTuple):
    report: Report
    new_words: Sequence[str] = ()
    passed_over: Sequence[tuple[str, str]] = ()
    still_offered: Sequence[str] = ()


def reject(job: Job, verdict: Verdict) -> Result:
    """Without any training."""
    settings = job.recipe.options() | {"steps": 0}
    return Result(report_on(None, **_job_fields(job, verdict), settings=settings))


def publish(
    job: Job, prepared: Prepared, stages: Stages, state: TrainState, verdict: Verdict, drafts: Drafts
) -> Result:
    fields = training_fields(prepared.setup.learner, state.losses, state.tokens, state.step_seconds)
    fields["held_out"] = len(prepared.gate.scorer.own)
    fields["cut_short"] = len(stages.known) < len(prepared.split.train)
    if job.recipe.gate:
        fields["settings"] = {"max_general_loss": prepared.gate.general_limit}
    learned_all = verdict.kept and verdict.kept.stage == 2
    known = stages.known + (prepared.split.held_out if learned_all else [])
    return publish_trained(job, state, verdict, drafts, known, fields)


def publish_trained(
    job: Job, state: TrainState, verdict: Verdict, drafts: Drafts, known: list[Entry], own: dict[str, Any]
) -> Result:
    """`own` are the report's fields that only the kind of run can tell."""
    cut_short = verdict.out_of_time or state.cut_short or state.plan.curtailed or own.get("cut_short", False)
    settings = job.recipe.options() | {"steps": state.step, "lr": state.lr} | own.get("settings", {})
    fields = _job_fields(job, verdict) | own
    fields.update(
        stopped=state.stopped, settings=settings, continued=state.plan.continues, cut_short=cut_short
    )
    fields["notes"] += job.corpus.notes
    if not verdict.kept:
        return Result(report_on(None, **fields))
    goes_on = state.plan.continues and not job.previous.imported
    runs = 1 + (job.previous.resume_point.runs if goes_on else 0)
    return _hand_over(job, verdict.kept, drafts, known, runs, fields)


def publish_reworded(job: Job, verdict: Verdict, drafts: Drafts, notes: list[str]) -> Result:
    fields = _job_fields(job, verdict) | {"words_only": True, "settings": job.recipe.options() | {"steps": 0}}
    fields["notes"] = notes + job.corpus.notes
    if not verdict.kept:
        return Result(report_on(None, **fields))
    point = job.previous.resume_point
    fields.update(continued=bool(job.previous.parameters), cut_short=point.cut_short)
    known = [entry for entry in job.entries if entry.learned]
    return _hand_over(job, verdict.kept, drafts, known, point.runs, fields)


def _hand_over(
    job: Job, kept: Candidate, drafts: Drafts, known: list[Entry], runs: int, fields: dict[str, Any]
) -> Result:
    used = (entry.place for entry in job.entries)
    learned = Spans.of({entry.place for entry in known}, used, job.corpus.given) if known else Spans(0, 0, [])
    choice = kept.new_words or WordChoice()
    draft = drafts.of(kept)
    fields.update(learned=(learned.start, learned.stop), unlearned=learned.gaps, examples_learned=len(known))
    fields.update(settings=fields["settings"] | {"scale": kept.scale}, new_words=len(choice.words))
    fields.update(notes=fields["notes"] + _word_notes(job, kept), seconds=job.clock.seconds)
    report = report_on(draft.file.path, **fields)
    resume_point = ResumePoint(
        kind=job.output.adapter_kind,
        learned=(learned.start, learned.stop),
        unlearned=tuple(learned.gaps),
        runs=runs,
        cut_short=report.cut_short,
        forgotten=tuple(phrase.dump() for phrase in job.corpus.screen.phrases),
        ledger=_ledger(job, known, continued=report.continued),
    )
    applied = job.words.fingerprint() if kept.new_words else ""
    draft.publish(Record.of("tune", report, applied), resume_point)
    taught = [word.text for word in choice.words]
    return Result(report, taught, list(choice.passed_over.items()), kept.still_offered)


def _ledger(job: Job, known: list[Entry], *, continued: bool) -> Ledger:
    places = {entry.place for entry in known}
    earlier = job.previous.ledger
    inherits_more = continued and not (earlier is not None and earlier.complete)
    return Ledger.of(
        (entry.example for entry in known),
        (entry.example for entry in job.entries if entry.place not in places),
        complete=not (job.dictionary or job.words.teach or inherits_more),
        built_on=(earlier or job.previous.imported_ledger) if continued else None,
    )


def _word_notes(job: Job, kept: Candidate) -> list[str]:
    if not kept.new_words:
        return [CANNOT_TEACH] if job.words else []
    notes = kept.new_words.notes() if kept.new_words.passed_over or not job.words else []
    if kept.still_offered:
        notes.append(f"Of the blocked words, {len(kept.still_offered)} may still be offered now and then.")
    return notes


def _job_fields(job: Job, verdict: Verdict) -> dict[str, Any]:
    return {
        "reason": verdict.reason,
        "figures": verdict.figures,
        "against": "previous" if job.previous.path else "base",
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
