"""One run on documents or conversations, from its examples to its report."""

from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from keytune.chat.dataset import MIN_HELD_OUT, ChatDataset, split_chats, split_with
from keytune.chat.figures import AnswerEvaluator, answer_scores
from keytune.data.entry import Entry
from keytune.data.split import MIN_TO_JUDGE, Split
from keytune.events import EvalEvent, Metric, Phase, StatusEvent
from keytune.export.report import training_fields
from keytune.ggml.device import Device
from keytune.task.candidate import Candidate, Drafts, Verdict
from keytune.task.job import Job
from keytune.training.checkpoint import Saved
from keytune.training.clock import OutOfTime
from keytune.training.fit import Stage, fit
from keytune.training.plan import VALIDATE_AT, Costs, Plan, Scope
from keytune.training.scores import Scores, compare, mean
from keytune.training.setup import Setup, create_learner, create_network
from keytune.training.state import TrainState
from keytune.tuning.publish import Result, publish_trained, reject

_TOO_FEW = (
    f"There are too few examples to judge by. That takes {MIN_TO_JUDGE} different ones, {MIN_HELD_OUT} of "
    f"them new to the model, or {MIN_HELD_OUT} given as `valid`. With the gate off, it trains unjudged."
)
_LATER_LR = 0.5  # of the learning rate, for an adapter that has been trained already
_GATE_IN_VALIDATIONS = 8  # two files, on twice the examples, with ggml's slower product


class _Trained(NamedTuple):
    candidate: Candidate
    state: TrainState
    fields: dict[str, Any]


class _Validator:
    """Make it while the adapter is still fresh."""

    def __init__(self, setup: Setup, entries: list[Entry]) -> None:
        self._evaluator = AnswerEvaluator(setup.network, entries, setup.clock.tick)
        self._base_loss, self.seconds = setup.clock.timed(self._loss)

    def validate(self, step: int) -> EvalEvent:
        return EvalEvent(step=step, loss=self._loss(), loss_before=self._base_loss)

    def _loss(self) -> float:
        return mean(self._evaluator.scores()[Metric.LOSS])


def run_chats(job: Job) -> Result:
    try:
        job.clock.tick()
        job.corpus.require_examples("train on")
        split = _split(job)
        if not (split and split.train):
            return reject(job, Verdict("Every example is in `valid` too." if split else _TOO_FEW))
        candidate, state, fields = _train(job, split)
    except OutOfTime:  # before its first step
        return reject(job, Verdict(job.clock.complaint, out_of_time=True))
    # The network has been freed, so writing and judging add nothing to the memory.
    with closing(Drafts(job, state.started)) as drafts:
        verdict = _judge(job, split, candidate, drafts, state.step)
        fields["held_out"] = len(split.test)
        return publish_trained(job, state, verdict, drafts, split.train, fields)


def _split(job: Job) -> Split | None:
    rng = np.random.default_rng([job.recipe.seed, 1])
    if job.valid:
        return split_with(job.entries, job.valid, rng)
    return split_chats(job.entries, rng) if job.recipe.gate else Split(job.entries)


def _train(job: Job, split: Split) -> _Trained:
    """From a checkpoint it prepares alike, and `fit` skips the steps that are made."""
    recipe = job.recipe
    saved = job.checkpoint.load()
    job.emit(StatusEvent.of(Phase.RESUMING if saved else Phase.PREPARING))
    weights_rng, data_rng = np.random.default_rng([recipe.seed, job.previous.resume_point.runs]).spawn(2)
    with Device(recipe.threads) as device:
        network = create_network(device, job.model, recipe, weights_rng)
        learner = create_learner(network, recipe, job.clock, job.emit)
        setup = Setup(job.model, recipe, network, learner, job.clock, job.checkpoint, job.emit)
        validator = _Validator(setup, split.validation) if split.validation else None
        dataset = ChatDataset(split.train, recipe.context, recipe.anchor)
        plan = _plan(job, setup, dataset, validator, saved)
        if plan.continues:
            network.write(network.adapter(job.previous.parameters))
        stage = Stage(
            dataset.rows(data_rng),
            lr_factor=_LATER_LR if plan.continues else 1,
            validator=validator,
            validate_at=VALIDATE_AT,
            keep_best=not recipe.steps,
            early_stopping=not recipe.steps,
        )
        state = setup.restore(saved, []) if saved else setup.new_state(plan, stage.rows, None, [])
        fit(setup, stage, state)
        learner.finish()
        fields = training_fields(learner, state.losses, state.tokens, state.step_seconds)
        return _Trained(Candidate(1, network.adapter(), recipe.scale, recipe.scale), state, fields)


def _plan(
    job: Job, setup: Setup, dataset: ChatDataset, validator: _Validator | None, saved: Saved | None
) -> Plan:
    if saved:
        return saved.state.plan
    recipe = job.recipe
    previous = job.previous
    goes_on = previous.parameters and (previous.imported or previous.resume_point.cut_short)
    steps = recipe.steps or recipe.steps_for(dataset.rows_in_epoch)
    plan = Plan(first_steps=steps, scope=Scope.UNLEARNED if goes_on else Scope.ALL)
    if recipe.time_budget:
        merging = setup.time_a_merge()
        validation = validator.seconds if validator else 0
        plan.costs = Costs(
            step=setup.time_a_step(),
            validation=validation,
            merge=merging,
            gate=_GATE_IN_VALIDATIONS * validation,
        )
    if plan.affordable(job.clock.left) < 1:
        raise OutOfTime
    return plan


def _judge(job: Job, split: Split, candidate: Candidate, drafts: Drafts, step: int) -> Verdict:
    """The written file must be clearly better than the one that it would replace."""

    def scores(path: Path) -> Scores:
        return answer_scores(path, split.test, job.recipe.threads, job.clock.tick)

    try:
        written = drafts.of(candidate).file.path
        if not job.recipe.gate:
            return Verdict("It was not judged, since the gate is off.", kept=candidate)
        job.emit(StatusEvent.of(Phase.JUDGING))
        figures = compare(scores(job.previous.path or job.model.file.path), scores(written))
    except OutOfTime:
        return Verdict(job.clock.complaint, out_of_time=True)
    job.emit(EvalEvent.of_figures(step, figures))
    loss = figures[Metric.LOSS]
    if loss.high < 0:
        return Verdict(f"Its loss on held-out examples is {-loss.relative:.1%} lower.", figures, candidate)
    return Verdict(
        f"It is not clearly better on held-out examples: the loss changes by {loss.relative:+.1%}, "
        f"and the interval reaches {loss.high / loss.before:+.1%}.",
        figures,
    )
