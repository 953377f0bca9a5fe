"""One run, from its examples to its report."""

from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from keytune.data.split import unseen
from keytune.events import Phase, StatusEvent
from keytune.ggml.device import Device
from keytune.keyboard.app.features import typist_of
from keytune.keyboard.course import plan_stages
from keytune.keyboard.gatekeeper import Gatekeeper
from keytune.keyboard.prepare import prepare
from keytune.keyboard.words.rewording import judge_remade, reword
from keytune.keyboard.words.teaching import can_teach
from keytune.task.candidate import Drafts, Verdict
from keytune.task.job import Job
from keytune.training.checkpoint import Checkpoint, Saved
from keytune.training.clock import OutOfTime
from keytune.training.fit import fit
from keytune.tuning.publish import Result, publish, publish_reworded, reject


def run(job: Job) -> Result:
    try:
        job.clock.tick()
        if job.corpus.other_locales and not (job.entries or job.has_other_words):
            return reject(job, Verdict("Each example's `locale` is a language that the model lacks."))
        if not job.has_other_words:
            job.corpus.require_examples("train on")
        return _run(job)
    except OutOfTime:  # before its first step
        return reject(job, Verdict(job.clock.complaint, out_of_time=True))


def _run(job: Job) -> Result:
    saved = job.checkpoint.load()
    job.emit(StatusEvent.of(Phase.RESUMING if saved else Phase.PREPARING))
    fresh = len(unseen(job.entries))
    needed = job.previous.examples_to_judge
    notes = []
    if job.entries and (fresh >= needed or not (job.recipe.gate and job.previous.path)):
        result = _train(job, saved)
        if result.report.accepted or result.report.cut_short or not job.has_other_words:
            return result
        notes = [f"The new messages were not learned. {result.report.reason}"]
        job, saved = replace(job, checkpoint=Checkpoint(None, "")), None  # that was this training's
    if job.has_other_words and _lacks_its_adapter(job):
        return _train(job.from_the_base(job.previous.lineage), saved, original=job.previous.path)
    if job.has_other_words:  # the owner's lists do not wait for a gain
        return _reword(job, notes)
    reason = f"There are too few new examples to judge by: {fresh} of the {needed} needed."
    return reject(
        job, Verdict(f"{reason} They count toward the next run, but copies of earlier ones do not.")
    )


def _lacks_its_adapter(job: Job) -> bool:
    """Whether the last model has to be trained again, to be given new lists."""
    is_trained = job.previous.path and any(entry.learned for entry in job.entries)
    typist = typist_of(job.model, job.corpus.locale, job.recipe.layout)
    return bool(is_trained and not job.previous.parameters and can_teach(job, typist))


def _train(job: Job, saved: Saved | None, original: Path | None = None) -> Result:
    """From a checkpoint it prepares and plans alike, and `fit` skips the steps that are made.

    `original` is the model that it makes again, with new lists.
    """
    with Device(job.recipe.threads) as device, ExitStack() as stack:
        prepared = prepare(job, device, saved)
        with job.clock.reserving(2 * prepared.costs.gate if original and prepared.costs else 0):
            stages, state = plan_stages(job, prepared, saved)
            drafts = stack.enter_context(closing(Drafts(job, state.started)))
            gate = Gatekeeper(job, prepared, stages.teacher, drafts)

            # Learn the older examples, and prove the gain on the newest.
            fit(prepared.setup, stages.first, state)
            verdict = gate.judge_first(state)

            # Learn the newest too, and keep enough time to write the first stage's model again.
            if verdict.kept and state.plan.second_steps:
                with job.clock.reserving(state.plan.costs.merge if state.plan.costs else 0):
                    fit(prepared.setup, stages.second(verdict.kept, verdict.figures), state)
                    verdict = gate.judge_second(state, verdict)

        if original and job.recipe.gate:
            verdict = judge_remade(job, prepared, drafts, verdict, original)
        return publish(job, prepared, stages, state, verdict, drafts)


def _reword(job: Job, notes: list[str]) -> Result:
    with Device(job.recipe.threads) as device, closing(Drafts(job, datetime.now(UTC))) as drafts:
        prepared = prepare(job, device, None)
        return publish_reworded(job, reword(job, prepared, drafts), drafts, notes)
