"""One run of any task: prepare, fit, judge, publish."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

from keytune.events import AnswerSample, Phase, Report, StatusEvent
from keytune.ggml.device import Device
from keytune.task.candidate import Candidate, Drafts, Verdict
from keytune.task.job import Job
from keytune.task.task import Course, Outcome, Prepare, Task
from keytune.training.checkpoint import Checkpoint, Saved
from keytune.training.clock import OutOfTime
from keytune.training.fit import fit
from keytune.training.state import TrainState
from keytune.tuning.publish import Training, publish, reject


class Result(NamedTuple):
    report: Report
    written: Candidate | None = None
    answers: Sequence[AnswerSample] = ()


def run(task: Task, job: Job) -> Result:
    result = _in_time(job, partial(_first_attempt, task, job))
    fallback = None if result.written else task.fallback(job, result.report)
    if not fallback:
        return result
    job.emit(StatusEvent.of(Phase.PREPARING))
    afresh = replace(job, checkpoint=Checkpoint(None, ""))  # the checkpoint was the first attempt's
    return _in_time(job, partial(_attempt, fallback, afresh, None))


def _in_time(job: Job, attempt: Callable[[], Result]) -> Result:
    try:
        return attempt()
    except OutOfTime:  # before its first step
        return Result(reject(job, Verdict(job.clock.complaint, out_of_time=True)))


def _first_attempt(task: Task, job: Job) -> Result:
    job.clock.tick()
    task.require_work(job)
    saved = job.checkpoint.load()
    job.emit(StatusEvent.of(Phase.RESUMING if saved else Phase.PREPARING))
    return _attempt(task.prepare, job, saved)


def _attempt(prepare: Prepare, job: Job, saved: Saved | None) -> Result:
    started = saved.state.started if saved else datetime.now(UTC) - timedelta(seconds=job.clock.seconds)
    with Device(job.recipe.threads) as device, closing(Drafts(job, started)) as drafts:
        course = prepare(job, device, drafts, saved)
        if isinstance(course, Outcome):  # there is nothing to train
            return Result(publish(job, course, drafts), course.verdict.kept)
        state = _starting_state(job, course, saved)

        # From a checkpoint, `fit` skips the steps that have been made.
        fit(course.setup, course.first, state)
        verdict = course.judge(state)

        second = course.second(verdict)
        if second:
            fit(course.setup, second, state)
            verdict = course.judge(state, verdict)

        job.clock.lift_deadline()
        outcome = course.outcome(verdict)
        report = publish(job, outcome, drafts, Training(course.setup.learner, state))
        return Result(report, outcome.verdict.kept, outcome.answers)


def _starting_state(job: Job, course: Course[Any], saved: Saved | None) -> TrainState:
    setup = course.setup
    if course.plan.continues and job.previous.parameters:
        setup.network.write(setup.network.adapter(job.previous.parameters))
    if saved:
        return setup.restore(saved, course.plan, list(course.samples))
    return setup.new_state(course.plan, course.first.rows, course.pace, list(course.samples))
