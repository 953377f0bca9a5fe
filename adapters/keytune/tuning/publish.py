"""A run's report, and handing over the model that its verdict keeps."""

from typing import Any, NamedTuple

from keytune.engine.learner import Learner
from keytune.events import Report
from keytune.export.ledger import Ledger
from keytune.export.report import report_on, training_fields
from keytune.export.resume_point import ResumePoint
from keytune.export.spans import Spans
from keytune.files.record import Record
from keytune.task.candidate import Candidate, Drafts, Verdict
from keytune.task.job import Job
from keytune.task.task import Outcome
from keytune.training.state import TrainState


class Training(NamedTuple):
    learner: Learner
    state: TrainState


def reject(job: Job, verdict: Verdict[Candidate]) -> Report:
    return report_on(None, **_fields(job, Outcome(verdict), None))


def publish(job: Job, outcome: Outcome, drafts: Drafts, training: Training | None = None) -> Report:
    fields = _fields(job, outcome, training)
    kept = outcome.verdict.kept
    if not kept:
        return report_on(None, **fields)
    draft = drafts.of(kept)
    learned = _spans(job, outcome)
    fields["settings"]["scale"] = kept.scale
    fields.update(learned=(learned.start, learned.stop), unlearned=learned.gaps)
    fields.update(examples_learned=len(outcome.learned), seconds=job.clock.seconds)
    report = report_on(draft.file.path, **fields)

    runs = job.previous.resume_point.runs
    if training:
        runs = runs + 1 if report.continued and not job.previous.imported else 1
    resume_point = ResumePoint(
        kind=job.output.adapter_kind,
        learned=(learned.start, learned.stop),
        unlearned=tuple(learned.gaps),
        runs=runs,
        cut_short=report.cut_short,
        forgotten=tuple(phrase.dump() for phrase in job.corpus.screen.phrases),
        listed=outcome.listed,
        ledger=_ledger(job, outcome, continued=report.continued),
    )
    draft.publish(Record.of("tune", report, outcome.word_lists), resume_point)
    return report


def _fields(job: Job, outcome: Outcome, training: Training | None) -> dict[str, Any]:
    """Those of the report that do not depend on a written file."""
    corpus = job.corpus
    fields: dict[str, Any] = {
        "reason": outcome.verdict.reason,
        "figures": outcome.verdict.figures,
        "against": "previous" if job.previous.path else "base",
        "cut_short": outcome.verdict.out_of_time or outcome.cut_short,
        "examples": len(corpus.entries),
        "skipped": corpus.skipped,
        "left_out": corpus.left_out,
        "languages": corpus.languages,
        "tokens": corpus.tokens,
        "seconds": job.clock.seconds,
        "finetuning_count": job.previous.lineage.count,
        "settings": job.recipe.options() | {"steps": 0, **outcome.settings},
        "notes": [],
    }
    if training:
        learner, state = training
        fields |= training_fields(learner, state.losses, state.tokens, state.step_seconds)
        fields.update(stopped=state.stopped, continued=state.plan.continues)
        fields["cut_short"] |= state.cut_short
        fields["settings"].update(steps=state.step, lr=state.lr)
    fields["notes"] += [*corpus.notes, *outcome.notes]
    return {**fields, **outcome.details}


def _spans(job: Job, outcome: Outcome) -> Spans:
    places = {entry.place for entry in outcome.learned}
    used = (entry.place for entry in job.entries)
    return Spans.of(places, used, job.corpus.given) if places else Spans(0, 0, [])


def _ledger(job: Job, outcome: Outcome, *, continued: bool) -> Ledger:
    places = {entry.place for entry in outcome.learned}
    earlier = job.previous.ledger
    inherits_more = continued and not (earlier is not None and earlier.complete)
    return Ledger.of(
        (entry.example for entry in outcome.learned),
        (entry.example for entry in job.entries if entry.place not in places),
        complete=not (outcome.learned_more or inherits_more),
        built_on=(earlier or job.previous.imported_ledger) if continued else None,
    )
