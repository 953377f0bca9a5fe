"""A run's two stages, as `fit` takes them, and the state that the first starts from."""

from dataclasses import dataclass

from keytune.data.entry import Entry
from keytune.errors import TrainingError
from keytune.keyboard.planner import StagePlanner, WordFitting
from keytune.keyboard.prepare import Prepared
from keytune.keyboard.rows.dataset import TuningDataset
from keytune.keyboard.rows.fragile_words import fragile_words
from keytune.keyboard.rows.glossaries import SHORT, Glossaries
from keytune.keyboard.rows.questions import Questions
from keytune.keyboard.words.teaching import WordTeacher, can_teach
from keytune.task.candidate import Candidate
from keytune.task.job import Job
from keytune.training.checkpoint import Saved
from keytune.training.fit import Handover, Stage
from keytune.training.plan import VALIDATE_AT
from keytune.training.scores import Figures
from keytune.training.state import Approval, TrainState
from keytune.training.stream import Stream

_LATER_LR = 0.35  # of the learning rate, for an adapter that has been trained already


@dataclass(frozen=True)
class Stages:
    first: Stage
    second_rows: Stream
    teacher: WordTeacher | None
    known: list[Entry]
    """What the adapter will have learned by the end of the first."""

    def second(self, approved: Candidate, figures: Figures) -> Stage:
        approval = Approval(scale=approved.scale, figures=figures)
        handover = Handover(approved.adapter.arrays(), approved.best_scale, approval)
        return Stage(self.second_rows, number=2, lr_factor=_LATER_LR, handover=handover)


def plan_stages(job: Job, prepared: Prepared, saved: Saved | None) -> tuple[Stages, TrainState]:
    recipe = job.recipe
    setup = prepared.setup
    rng = prepared.rng
    dataset = _dataset(job, prepared)
    planner = StagePlanner(prepared.split, dataset, recipe, rng, words=_words(job, prepared))
    plan = saved.state.plan if saved else planner.plan(prepared.costs, job.clock.left, job.previous)

    teacher = WordTeacher(job, prepared, prepared.typist) if plan.teaches_words and prepared.typist else None
    if plan.continues and job.previous.parameters:
        setup.network.write(setup.network.adapter(job.previous.parameters))
        rng.random(job.previous.resume_point.runs)  # or the same text would come in the same order again

    selection = planner.first(plan.scope, plan.portion)
    first = Stage(
        dataset.rows(*selection),
        lr_factor=_LATER_LR if plan.continues else 1,
        validator=prepared.validator if prepared.split.validation else None,
        validate_at=VALIDATE_AT,
        keep_best=not recipe.steps,
        # On a portion it sees nothing twice, so a worse validation is the high rate's noise.
        early_stopping=not recipe.steps and plan.portion == 1,
    )
    stages = Stages(first, dataset.rows(*planner.second), teacher, selection.known)
    samples = prepared.replay + prepared.general
    if not saved:
        pace = plan.costs.step if plan.costs else None
        return stages, setup.new_state(plan, first.rows, pace, samples)
    state = setup.restore(saved, samples)
    is_approved = state.approval and state.best and prepared.split.held_out
    if state.stage.number != (2 if is_approved else 1) or (plan.second_steps and not prepared.split.held_out):
        raise TrainingError("The checkpoint's stage does not fit this run. Start it again.")
    return stages, state


def _words(job: Job, prepared: Prepared) -> WordFitting:
    if not can_teach(job, prepared.typist):
        return WordFitting.NEVER
    if job.words:
        return WordFitting.ALWAYS
    return WordFitting.IF_THERE_IS_TIME if job.recipe.teaches_words else WordFitting.NEVER


def _dataset(job: Job, prepared: Prepared) -> TuningDataset:
    """Make it while the adapter is still fresh."""
    recipe = job.recipe
    rng = prepared.rng
    known = prepared.lexicon.words(prepared.practised_words) if recipe.app_prompts else []
    questions = Questions(recipe, job.model.tokenizer, prepared.typist, fragile_words(known, prepared), rng)
    glossaries = None
    if known and SHORT.fits(recipe.context):
        glossaries = Glossaries(job.model, known[len(known) // 2 :], job.dictionary, recipe.context, rng)
    return TuningDataset(recipe, job.model.tokenizer, questions, glossaries, prepared.replay, rng)
