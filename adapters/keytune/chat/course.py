"""A prepared run on chats, in two stages.

The first must prove itself on held-out examples. The second learns those too, unless they are the caller's.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from keytune.chat.dataset import ChatDataset
from keytune.chat.figures import Examiner, Loader
from keytune.chat.gate import gain_in, general_harm_in, objection_to, telling
from keytune.chat.losses import LossEvaluator, losses_of
from keytune.chat.preparing import ChatPlan, GeneralAnswers
from keytune.data.entry import Entry
from keytune.data.split import Split
from keytune.events import AnswerSample, EvalEvent, Metric, Phase, StatusEvent, part_of
from keytune.ggml.device import Device
from keytune.ggml.formats import Floats
from keytune.task.candidate import Candidate, Drafts, Verdict
from keytune.task.job import Job
from keytune.task.task import Course, Outcome
from keytune.tokenizers.chat_tokens import ChatTokenizer
from keytune.training.checkpoint import Saved
from keytune.training.clock import OutOfTime
from keytune.training.fit import Handover, Stage
from keytune.training.plan import VALIDATE_AT, Costs, Scope
from keytune.training.scores import Figures, compare, mean
from keytune.training.setup import Setup
from keytune.training.state import Approval, TrainState

_LATER_LR = 0.5  # of the learning rate, for an adapter that has been trained already
_SCORING_IN_VALIDATIONS = 6  # two files, on twice the examples, and some slack
_TRIAL = "The written model then learned those examples too."


class _Validator:
    def __init__(self, setup: Setup, entries: list[Entry]) -> None:
        self._setup = setup
        self._examples = [entry.lines for entry in entries]
        base = setup.network.without_adapter()
        self._base, self.seconds = setup.clock.timed(losses_of, base, self._examples, setup.clock.tick)

    def validate(self, step: int) -> EvalEvent:
        after, before = (
            mean(losses.scores(self._base, self._setup.recipe.beta)[Metric.LOSS])
            for losses in (self._evaluator.losses(), self._base)
        )
        return EvalEvent(step=step, loss=after, loss_before=before)

    @cached_property
    def _evaluator(self) -> LossEvaluator:
        return LossEvaluator(self._setup.network, self._examples, self._setup.clock.tick)


class ChatCourse(Course[Candidate]):
    plan: ChatPlan

    def __init__(self, job: Job, split: Split, device: Device, drafts: Drafts, saved: Saved | None) -> None:
        self._job = job
        self._split = split
        self._device = device
        self._drafts = drafts
        recipe = job.recipe
        tokenizer = job.model.tokenizer
        assert isinstance(tokenizer, ChatTokenizer)
        loader = Loader(recipe.threads, recipe.exact)
        self._examiner = Examiner(split.test, tokenizer, loader, job.clock.tick, recipe.beta)
        self._answers: list[AnswerSample] = []
        self._carried: tuple[list[Floats], int] | None = None
        """The learner's state and steps, while the network has been freed between the stages."""
        self._has_second = False
        self._learned = split.train

        plan = saved.plan(ChatPlan) if saved else None
        self._general = GeneralAnswers.of(job, tokenizer, split, plan)
        seeds = np.random.default_rng([recipe.seed, job.previous.resume_point.runs]).spawn(3)
        self._weights_rng, data_rng, self._second_rng = seeds
        self.setup = job.set_up(device, self._weights_rng)
        validator = _Validator(self.setup, split.validation) if split.validation else None
        dataset = self._dataset(split.train)
        self._second = self._dataset(self._second_entries())
        self.plan = plan or self._new_plan(dataset, validator)
        self.first = Stage(
            dataset.rows(data_rng),
            lr_factor=_LATER_LR if self.plan.continues else 1,
            validator=validator,
            validate_at=VALIDATE_AT,
            keep_best=bool(validator) and not recipe.steps,
            early_stopping=not recipe.steps,
        )

    def judge(self, state: TrainState, first: Verdict[Candidate] | None = None) -> Verdict[Candidate]:
        network = self.setup.network
        if state.approval and not first:  # the checkpoint is from the second stage
            self._has_second = True
            approved = Candidate(network.adapter(state.best), state.approval.scale)
            return self._accepted(approved, state.approval.figures)
        # A run that was cut short keeps its held-out examples, by which the next is judged.
        self._has_second = bool(self.plan.second_steps) and not (first or state.cut_short)
        candidate = Candidate(network.adapter(), self._job.recipe.scale)
        if self._has_second:
            self._carried = [tensor.read() for tensor in self.setup.learner.state], state.step
        self.setup.learner.rest()
        network.device.close()  # so that writing and judging add nothing to the memory
        if not first:
            return self._judge_first(candidate, state.step)
        return _without_time(first) if state.cut_short else self._judge_second(candidate, first)

    def second(self, verdict: Verdict[Candidate]) -> Stage | None:
        approved = verdict.kept
        if not (approved and self._has_second):
            return None
        if self._carried:
            device = self._device.resources.enter_context(Device(self._job.recipe.threads))
            self.setup = self._job.set_up(device, self._weights_rng)
            self.setup.learner.restore(*self._carried)
            self.setup.network.write(approved.adapter)  # the best step need not be the last
            self._carried = None
        if self.plan.costs:  # to write the approved model again, should the second stage fail
            self._job.clock.reserve(self.plan.costs.merge)
        handover = Handover(
            approved.adapter.arrays(), Approval(scale=approved.scale, figures=verdict.figures)
        )
        return Stage(self._second.rows(self._second_rng), number=2, lr_factor=_LATER_LR, handover=handover)

    def outcome(self, verdict: Verdict[Candidate]) -> Outcome:
        details = {"held_out": len(self._split.test), "trial_figures": self._learned is not self._split.train}
        return Outcome(verdict, self._learned, details=details, answers=self._answers)

    def _judge_first(self, candidate: Candidate, step: int) -> Verdict[Candidate]:
        job = self._job
        try:
            written = self._drafts.of(candidate).file.path
            if not job.recipe.gate:
                return Verdict("It was not judged, since the gate is off.", kept=candidate)
            job.emit(StatusEvent.of(Phase.JUDGING))
            figures = self._own_figures(written) | self._general_figures(written)
        except OutOfTime:
            return Verdict(job.clock.complaint, out_of_time=True)
        job.emit(EvalEvent.of_figures(step, figures))
        objection = objection_to(figures) or self._general_harm_in(figures)
        return Verdict(objection, figures) if objection else self._accepted(candidate, figures)

    def _judge_second(self, candidate: Candidate, first: Verdict[Candidate]) -> Verdict[Candidate]:
        """Only general answers are left to measure. If they suffered, the first stage's model is kept."""
        self._answer_again(first)
        try:
            written = self._drafts.of(candidate).file.path
            self._job.emit(StatusEvent.of(Phase.JUDGING))
            general = self._general_figures(written)
        except OutOfTime:
            return _without_time(first)
        if self._general_harm_in(general):
            return replace(first, reason=f"{first.reason} Learning those too harmed its general answers.")
        self._learned = self._job.entries
        return Verdict(f"{first.reason} {_TRIAL}", first.figures | general, candidate)

    def _answer_again(self, first: Verdict[Candidate]) -> None:
        """A checkpoint holds no text, so a run that resumed in its second stage has no sample answers."""
        if first.kept and self._examiner.asks and not (self._answers or self._job.recipe.time_budget):
            self._own_figures(self._drafts.of(first.kept).file.path)

    def _own_figures(self, written: Path) -> Figures:
        job = self._job
        examiner = self._examiner
        base = job.model.file.path
        on_share = job.shares_of(Phase.JUDGING)
        before = examiner.results(job.previous.path or base, part_of(on_share, 0, 0.45))
        after = examiner.results(written, part_of(on_share, 0.45, 0.8))
        reference = examiner.reference(base) if job.previous.path and examiner.beta else before.losses
        self._answers = examiner.samples(before, after)
        return compare(examiner.scores(before, reference), telling(examiner.scores(after, reference)))

    def _general_figures(self, written: Path) -> Figures:
        measured = self._general.measured
        return (
            self._examiner.general_figures(measured, self._job.model.file.path, written) if measured else {}
        )

    def _general_harm_in(self, figures: Figures) -> str | None:
        """A run that 0.1.1 began has replayed nothing, and ends as it would have."""
        recipe = self._job.recipe
        if not recipe.max_general_loss or (recipe.replay and not self.plan.replayed):
            return None
        return general_harm_in(figures, recipe.max_general_loss)

    def _accepted(self, candidate: Candidate, figures: Figures) -> Verdict[Candidate]:
        return Verdict(gain_in(figures, len(self._examiner.asks)), figures, candidate)

    def _dataset(self, entries: Sequence[Entry]) -> ChatDataset:
        return ChatDataset(entries, self._general.replayed, self._job.recipe)

    def _second_entries(self) -> list[Entry]:
        """The held-out examples, among as many others so that it keeps those."""
        if self._job.valid:
            return []
        train = self._split.train
        places = {entry.place for entry in train}
        held = [entry for entry in self._job.entries if entry.place not in places]
        return held + [train[i] for i in self._second_rng.permutation(len(train))[: len(held)]]

    def _new_plan(self, dataset: ChatDataset, validator: _Validator | None) -> ChatPlan:
        recipe = self._job.recipe
        previous = self._job.previous
        goes_on = previous.parameters and (previous.imported or previous.resume_point.cut_short)
        first, second = recipe.stage_steps(dataset.rows_in_epoch, self._second.rows_in_epoch)
        plan = ChatPlan(
            first_steps=first,
            second_steps=second,
            scope=Scope.UNLEARNED if goes_on else Scope.ALL,
            replayed=len(self._general.replayed),
        )
        if recipe.time_budget:
            validation = validator.seconds if validator else 0
            answering = self._general.judging_seconds(self._examiner.asks)
            plan.costs = Costs(
                merge=self.setup.time_a_merge(),
                step=self.setup.time_a_step(),
                validation=validation,
                gate=_SCORING_IN_VALIDATIONS * validation + answering,
            )
        if plan.affordable(self._job.clock.left) < first:
            plan.second_steps = 0
        if plan.affordable(self._job.clock.left) < 1:
            raise OutOfTime
        return plan


def _without_time(first: Verdict[Candidate]) -> Verdict[Candidate]:
    return replace(first, reason=f"{first.reason} There was no time left to learn those examples.")
