"""A prepared run on messages, in two stages.

The first learns the older messages, and must prove its gain on the newest. The second learns those too.
"""

from collections.abc import Sequence
from dataclasses import replace

from keytune.data.entry import Entry
from keytune.errors import TrainingError
from keytune.ggml.device import Device
from keytune.keyboard.candidate import KeyboardCandidate, KeyboardVerdict
from keytune.keyboard.gatekeeper import Gatekeeper
from keytune.keyboard.job import KeyboardJob
from keytune.keyboard.outcome import outcome_of
from keytune.keyboard.plan import KeyboardPlan
from keytune.keyboard.planner import StagePlanner
from keytune.keyboard.prepare import Prepared, prepare
from keytune.keyboard.rows.dataset import TuningDataset
from keytune.keyboard.rows.glossaries import SHORT, Glossaries
from keytune.keyboard.rows.questions import Questions
from keytune.keyboard.teaching import teacher_for
from keytune.keyboard.words.counts import WordCounts
from keytune.task.candidate import Drafts
from keytune.task.task import Course, Outcome
from keytune.training.checkpoint import Saved
from keytune.training.fit import Handover, Stage
from keytune.training.plan import VALIDATE_AT
from keytune.training.state import Approval, TrainState

_LATER_LR = 0.6  # of the learning rate, for an adapter that has been trained already
_SECOND_LR = 0.7


class KeyboardCourse(Course[KeyboardCandidate]):
    plan: KeyboardPlan

    def __init__(self, job: KeyboardJob, device: Device, drafts: Drafts, saved: Saved | None) -> None:
        self._job = job
        self._drafts = drafts
        prepared = self._prepared = prepare(job, device, saved)
        dataset = dataset_for(job, prepared)
        prepared.on_share(0.5)
        teacher = teacher_for(job, prepared)
        prepared.on_share(0.8)
        drills = teacher.drills if teacher else None
        planner = StagePlanner(prepared.split, dataset, job, prepared.rng, drills)
        if saved:
            plan = saved.plan(KeyboardPlan)
            _require_fitting_stage(
                saved, has_second=bool(planner.second(prepared.split.train, drills).entries)
            )
        else:
            plan = planner.plan(prepared.costs, job.clock.left, job.previous)
        selection = planner.first(plan.scope, plan.portion, plan.filler)
        has_drill_stage = not plan.curtailed and (plan.second_steps or not (job.recipe.gate and drills))
        if len(selection.known) < len(prepared.split.train):  # no word may come from an unlearned example
            part = replace(prepared, split=replace(prepared.split, train=selection.known))
            dataset = dataset_for(job, part)
            teacher = teacher_for(job, part) if has_drill_stage else None
        elif not has_drill_stage:
            teacher = None
        drills = planner.dosed(teacher.drills, plan.scope) if teacher and teacher.drills else None
        self._gatekeeper = Gatekeeper(job, prepared, teacher, drafts)
        if plan.continues and job.previous.parameters:  # or the same text would come in the same order
            prepared.rng.random(job.previous.resume_point.runs)

        self._known = selection.known
        second = planner.second(selection.known, drills)
        with_held_out = dataset.with_questions(_questions_on(second.known, job, prepared))
        self._second_rows = with_held_out.rows(*second, drills)
        self._second_lr = _SECOND_LR * planner.second_rate(plan)
        self.setup = prepared.setup
        self.plan = plan
        self.samples = prepared.replay + prepared.general
        self.pace = plan.costs.step if plan.costs else None
        self.first = Stage(
            dataset.rows(*selection, None if job.recipe.gate else drills),
            lr_factor=_LATER_LR if plan.continues else 1,
            validator=prepared.validator if prepared.split.validation else None,
            validate_at=VALIDATE_AT,
            keep_best=not job.recipe.steps,
            # In one pass, a worse validation is the high rate's noise.
            early_stopping=not (job.recipe.steps or plan.is_one_pass),
        )

    def judge(self, state: TrainState, first: KeyboardVerdict | None = None) -> KeyboardVerdict:
        return self._gatekeeper.judge_second(state, first) if first else self._gatekeeper.judge_first(state)

    def second(self, verdict: KeyboardVerdict) -> Stage | None:
        approved = verdict.kept
        if not (approved and self.plan.second_steps):
            return None
        if self.plan.costs:  # to write the approved model again, should the second stage fail
            self._job.clock.reserve(self.plan.costs.merge)
        approval = Approval(scale=approved.scale, figures=verdict.figures)
        handover = Handover(approved.adapter.arrays(), approval)
        return Stage(
            self._second_rows, number=2, lr_factor=self._second_lr, handover=handover, scale=approved.scale
        )

    def outcome(self, verdict: KeyboardVerdict) -> Outcome:
        split = self._prepared.split
        gate = self._prepared.gate
        learned_all = verdict.kept and verdict.kept.stage == 2
        learned = self._known + (split.held_out if learned_all else [])
        return replace(
            outcome_of(self._job, verdict, learned, held_out=len(gate.scorer.own)),
            cut_short=self.plan.curtailed or len(self._known) < len(split.train),
            settings={"max_general_loss": gate.general_limit} if self._job.recipe.gate else {},
        )


def _require_fitting_stage(saved: Saved, *, has_second: bool) -> None:
    state = saved.state
    is_approved = state.approval and "best" in saved.vectors and has_second
    if state.stage.number != (2 if is_approved else 1) or (state.plan.second_steps and not has_second):
        raise TrainingError("The checkpoint's stage does not fit this run. Start it again.")


def dataset_for(job: KeyboardJob, prepared: Prepared) -> TuningDataset:
    recipe = job.recipe
    rng = prepared.rng
    known = _known_words(job, prepared)
    questions = _questions_on(prepared.split.train, job, prepared)
    glossaries = None
    if known and SHORT.fits(recipe.context):
        glossaries = Glossaries(job.model, known[len(known) // 2 :], job.dictionary, recipe.context, rng)
    tokenizer = job.model.tokenizer
    return TuningDataset(recipe, job.practice, tokenizer, questions, glossaries, prepared.replay, rng)


def _questions_on(entries: Sequence[Entry], job: KeyboardJob, prepared: Prepared) -> Questions:
    """Those examples tell a rare word from one that is worth practising."""
    return Questions(
        job.practice,
        job.recipe.anchor,
        job.model.tokenizer,
        prepared.typist,
        WordCounts(entries),
        _known_words(job, prepared),
        job.words,
        prepared.rng,
    )


def _known_words(job: KeyboardJob, prepared: Prepared) -> list[str]:
    return prepared.base_words.words(prepared.practised_words) if job.practice.app_prompts else []
