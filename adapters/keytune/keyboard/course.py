"""A prepared run on messages, in two stages.

The first learns the older messages, and must prove its gain on the newest. The second learns those too.
"""

from dataclasses import replace
from pathlib import Path

from keytune.errors import TrainingError
from keytune.ggml.device import Device
from keytune.keyboard.candidate import KeyboardCandidate, KeyboardVerdict
from keytune.keyboard.gatekeeper import Gatekeeper
from keytune.keyboard.job import KeyboardJob
from keytune.keyboard.outcome import outcome_of
from keytune.keyboard.plan import KeyboardPlan
from keytune.keyboard.planner import StagePlanner, WordFitting
from keytune.keyboard.prepare import Prepared, prepare
from keytune.keyboard.rows.dataset import TuningDataset
from keytune.keyboard.rows.fragile_words import fragile_words
from keytune.keyboard.rows.glossaries import SHORT, Glossaries
from keytune.keyboard.rows.questions import Questions
from keytune.keyboard.words.rewording import judge_remade
from keytune.keyboard.words.teaching import WordTeacher, can_teach
from keytune.task.candidate import Drafts
from keytune.task.task import Course, Outcome
from keytune.training.checkpoint import Saved
from keytune.training.fit import Handover, Stage
from keytune.training.plan import VALIDATE_AT
from keytune.training.state import Approval, TrainState

_LATER_LR = 0.35  # of the learning rate, for an adapter that has been trained already


class KeyboardCourse(Course[KeyboardCandidate]):
    plan: KeyboardPlan

    def __init__(self, job: KeyboardJob, device: Device, drafts: Drafts, saved: Saved | None) -> None:
        self._job = job
        self._drafts = drafts
        prepared = self._prepared = prepare(job, device, saved)
        dataset = _dataset(job, prepared)
        planner = StagePlanner(prepared.split, dataset, job.recipe, prepared.rng, words=_words(job, prepared))
        if saved:
            plan = saved.plan(KeyboardPlan)
            _require_fitting_stage(saved, prepared)
        else:
            plan = planner.plan(prepared.costs, job.clock.left, job.previous)
        teacher = (
            WordTeacher(job, prepared, prepared.typist) if plan.teaches_words and prepared.typist else None
        )
        self._gatekeeper = Gatekeeper(job, prepared, teacher, drafts)
        prepared.base.close()
        if plan.continues and job.previous.parameters:
            prepared.rng.random(
                job.previous.resume_point.runs
            )  # or the same text would come in the same order

        selection = planner.first(plan.scope, plan.portion)
        self._known = selection.known
        self._second_rows = dataset.rows(*planner.second)
        self.setup = prepared.setup
        self.plan = plan
        self.samples = prepared.replay + prepared.general
        self.pace = plan.costs.step if plan.costs else None
        self.first = Stage(
            dataset.rows(*selection),
            lr_factor=_LATER_LR if plan.continues else 1,
            validator=prepared.validator if prepared.split.validation else None,
            validate_at=VALIDATE_AT,
            keep_best=not job.recipe.steps,
            # On a portion it sees nothing twice, so a worse validation is the high rate's noise.
            early_stopping=not job.recipe.steps and plan.portion == 1,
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
        handover = Handover(approved.adapter.arrays(), approved.best_scale, approval)
        return Stage(self._second_rows, number=2, lr_factor=_LATER_LR, handover=handover)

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


class RemakingCourse(KeyboardCourse):
    """A model without its adapter has to be trained again, to be given new lists."""

    def __init__(
        self, job: KeyboardJob, original: Path, device: Device, drafts: Drafts, saved: Saved | None
    ) -> None:
        super().__init__(job.from_the_base(job.previous.lineage), device, drafts, saved)
        self._original = original
        if self.plan.costs:  # to judge it beside the original
            job.clock.reserve(2 * self.plan.costs.gate)

    def outcome(self, verdict: KeyboardVerdict) -> Outcome:
        if self._job.recipe.gate:
            verdict = judge_remade(self._job, self._prepared, self._drafts, verdict, self._original)
        return super().outcome(verdict)


def _require_fitting_stage(saved: Saved, prepared: Prepared) -> None:
    state = saved.state
    held_out = prepared.split.held_out
    is_approved = state.approval and "best" in saved.vectors and held_out
    if state.stage.number != (2 if is_approved else 1) or (state.plan.second_steps and not held_out):
        raise TrainingError("The checkpoint's stage does not fit this run. Start it again.")


def _words(job: KeyboardJob, prepared: Prepared) -> WordFitting:
    if not can_teach(job, prepared.typist):
        return WordFitting.NEVER
    if job.words:
        return WordFitting.ALWAYS
    return WordFitting.IF_THERE_IS_TIME if job.practice.teaches_words else WordFitting.NEVER


def _dataset(job: KeyboardJob, prepared: Prepared) -> TuningDataset:
    recipe = job.recipe
    tokenizer = job.model.tokenizer
    rng = prepared.rng
    known = prepared.lexicon.words(prepared.practised_words) if job.practice.app_prompts else []
    fragile = fragile_words(known, prepared.replay, tokenizer, prepared.typist, prepared.base)
    questions = Questions(job.practice, recipe.anchor, tokenizer, prepared.typist, fragile, rng)
    glossaries = None
    if known and SHORT.fits(recipe.context):
        glossaries = Glossaries(job.model, known[len(known) // 2 :], job.dictionary, recipe.context, rng)
    return TuningDataset(recipe, job.practice, tokenizer, questions, glossaries, prepared.replay, rng)
