"""A prepared run on chats: one stage, and a gate on the loss of held-out answers."""

from contextlib import closing
from functools import cached_property
from pathlib import Path

import numpy as np

from keytune.chat.dataset import ChatDataset
from keytune.chat.figures import AnswerEvaluator, answer_scores
from keytune.data.entry import Entry
from keytune.data.split import Split
from keytune.events import EvalEvent, Metric, Phase, StatusEvent
from keytune.ggml.device import Device
from keytune.task.candidate import Candidate, Drafts, Verdict
from keytune.task.job import Job
from keytune.task.task import Course, Outcome
from keytune.training.checkpoint import Saved
from keytune.training.clock import OutOfTime
from keytune.training.fit import Stage
from keytune.training.plan import VALIDATE_AT, Costs, Plan, Scope
from keytune.training.scores import Figures, Scores, compare
from keytune.training.setup import Setup
from keytune.training.state import TrainState

_LATER_LR = 0.5  # of the learning rate, for an adapter that has been trained already
_GATE_IN_VALIDATIONS = 11  # two files, on twice the examples, with ggml's slower product, and some slack


class _Validator:
    def __init__(self, setup: Setup, entries: list[Entry]) -> None:
        self._setup = setup
        self._entries = entries
        with closing(AnswerEvaluator(setup.network.without_adapter(), entries, setup.clock.tick)) as base:
            self._base_loss, self.seconds = setup.clock.timed(base.loss)

    def validate(self, step: int) -> EvalEvent:
        return EvalEvent(step=step, loss=self._evaluator.loss(), loss_before=self._base_loss)

    @cached_property
    def _evaluator(self) -> AnswerEvaluator:
        return AnswerEvaluator(self._setup.network, self._entries, self._setup.clock.tick)


class ChatCourse(Course[Candidate]):
    def __init__(self, job: Job, split: Split, device: Device, drafts: Drafts, saved: Saved | None) -> None:
        self._job = job
        self._split = split
        self._drafts = drafts
        recipe = job.recipe
        weights_rng, data_rng = np.random.default_rng([recipe.seed, job.previous.resume_point.runs]).spawn(2)
        self.setup = job.set_up(device, weights_rng)
        validator = _Validator(self.setup, split.validation) if split.validation else None
        dataset = ChatDataset(split.train, recipe.context, recipe.anchor)
        self.plan = saved.plan(Plan) if saved else self._new_plan(dataset, validator)
        self.first = Stage(
            dataset.rows(data_rng),
            lr_factor=_LATER_LR if self.plan.continues else 1,
            validator=validator,
            validate_at=VALIDATE_AT,
            keep_best=not recipe.steps,
            early_stopping=not recipe.steps,
        )

    def judge(self, state: TrainState, first: Verdict[Candidate] | None = None) -> Verdict[Candidate]:
        job = self._job
        self.setup.learner.finish()
        candidate = Candidate(self.setup.network.adapter(), job.recipe.scale)
        self.setup.network.device.resources.close()  # so that writing and judging add nothing to the memory
        try:
            written = self._drafts.of(candidate).file.path
            if not job.recipe.gate:
                return Verdict("It was not judged, since the gate is off.", kept=candidate)
            job.emit(StatusEvent.of(Phase.JUDGING))
            figures = compare(self._scores(job.previous.path or job.model.file.path), self._scores(written))
        except OutOfTime:
            return Verdict(job.clock.complaint, out_of_time=True)
        job.emit(EvalEvent.of_figures(state.step, figures))
        return _verdict(candidate, figures)

    def outcome(self, verdict: Verdict[Candidate]) -> Outcome:
        return Outcome(verdict, self._split.train, details={"held_out": len(self._split.test)})

    def _new_plan(self, dataset: ChatDataset, validator: _Validator | None) -> Plan:
        recipe = self._job.recipe
        previous = self._job.previous
        goes_on = previous.parameters and (previous.imported or previous.resume_point.cut_short)
        steps = recipe.steps or recipe.steps_for(dataset.rows_in_epoch)
        plan = Plan(first_steps=steps, scope=Scope.UNLEARNED if goes_on else Scope.ALL)
        if recipe.time_budget:
            validation = validator.seconds if validator else 0
            plan.costs = Costs(
                merge=self.setup.time_a_merge(),
                step=self.setup.time_a_step(),
                validation=validation,
                gate=_GATE_IN_VALIDATIONS * validation,
            )
        if plan.affordable(self._job.clock.left) < 1:
            raise OutOfTime
        return plan

    def _scores(self, path: Path) -> Scores:
        return answer_scores(path, self._split.test, self._job.recipe.threads, self._job.clock.tick)


def _verdict(candidate: Candidate, figures: Figures) -> Verdict[Candidate]:
    """The written file must be clearly better than the one that it would replace."""
    loss = figures[Metric.LOSS]
    if loss.high < 0:
        return Verdict(f"Its loss on held-out examples is {-loss.relative:.1%} lower.", figures, candidate)
    return Verdict(
        f"It is not clearly better on held-out examples: the loss changes by {loss.relative:+.1%}, "
        f"and the interval reaches {loss.high / loss.before:+.1%}.",
        figures,
    )
