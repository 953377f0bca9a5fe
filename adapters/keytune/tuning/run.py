"""One run, from its examples to its report."""

from contextlib import closing

from keytune.data.split import MIN_TO_JUDGE, unseen
from keytune.events import Phase, StatusEvent
from keytune.ggml.device import Device
from keytune.training.clock import OutOfTime
from keytune.training.fit import fit
from keytune.tuning.candidate import Drafts, Verdict
from keytune.tuning.gatekeeper import Gatekeeper
from keytune.tuning.job import Job
from keytune.tuning.prepare import prepare
from keytune.tuning.publish import Result, publish, reject
from keytune.tuning.stages import plan_stages


def run(job: Job) -> Result:
    try:
        job.clock.tick()
        if job.corpus.other_locales and not job.entries:
            return reject(job, Verdict("Each example's `locale` is a language that the model lacks."))
        job.corpus.require_examples("train on")
        return _run(job)
    except OutOfTime:  # before its first step
        return reject(job, Verdict(job.clock.complaint, out_of_time=True))


def _run(job: Job) -> Result:
    """From a checkpoint it prepares and plans alike, and `fit` skips the steps that are made."""
    saved = job.checkpoint.load()
    job.emit(StatusEvent.of(Phase.RESUMING if saved else Phase.PREPARING))
    fresh = len(unseen(job.entries))
    if job.recipe.gate and job.previous.path and fresh < MIN_TO_JUDGE:
        reason = f"There are too few new examples to judge by: {fresh} of the {MIN_TO_JUDGE} needed."
        return reject(
            job, Verdict(f"{reason} They count toward the next run, but copies of earlier ones do not.")
        )

    with Device(job.recipe.threads) as device, closing(Drafts(job)) as drafts:
        prepared = prepare(job, device, saved)
        stages, state = plan_stages(job, prepared, saved)
        gate = Gatekeeper(prepared, stages.teacher, drafts)

        # Learn the older examples, and prove the gain on the newest.
        fit(prepared.setup, stages.first, state)
        verdict = gate.judge_first(state)

        # Learn the newest too, and keep enough time to write the first stage's model again.
        if verdict.kept and state.plan.second_steps:
            with job.clock.reserving(state.plan.costs.merge if state.plan.costs else 0):
                fit(prepared.setup, stages.second(verdict.kept, verdict.figures), state)
                verdict = gate.judge_second(state, verdict)

        return publish(job, prepared, stages, state, verdict, drafts)
