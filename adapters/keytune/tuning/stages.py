"""A run's two stages, as `fit` takes them, and the state that the first starts from."""

from dataclasses import dataclass

from keytune.data.corpus import Entry
from keytune.errors import TrainingError
from keytune.evaluation.gate import Figures
from keytune.training.checkpoint import Saved
from keytune.training.fit import Handover, Stage
from keytune.training.plan import VALIDATE_AT
from keytune.training.state import Approval, TrainState
from keytune.training.stream import Stream
from keytune.tuning.candidate import Candidate
from keytune.tuning.dataset import TuningDataset
from keytune.tuning.job import Job
from keytune.tuning.new_words import KEPT_LINES, NewWordFitter, words_to_teach
from keytune.tuning.planner import StagePlanner
from keytune.tuning.prepare import Prepared

_LATER_LR = 0.35  # of the learning rate, for an adapter that has been trained already


@dataclass(frozen=True)
class Stages:
    first: Stage
    second_rows: Stream
    new_words: NewWordFitter | None
    known: list[Entry]
    """What the adapter will have learned by the end of the first."""

    def second(self, approved: Candidate, figures: Figures) -> Stage:
        approval = Approval(scale=approved.scale, figures=figures)
        handover = Handover(approved.adapter.arrays(), approved.best_scale, approval)
        return Stage(self.second_rows, number=2, lr_factor=_LATER_LR, handover=handover)


def plan_stages(job: Job, prepared: Prepared, saved: Saved | None) -> tuple[Stages, TrainState]:
    recipe = job.recipe
    tokenizer = job.model.tokenizer
    setup = prepared.setup
    rng = prepared.rng
    entries = prepared.split.train + prepared.split.held_out
    own_lines = [entries[i].lines[0].tokens for i in rng.permutation(len(entries))[:KEPT_LINES]]
    dataset = TuningDataset(recipe, tokenizer, prepared.typist, prepared.replay, rng)
    planner = StagePlanner(prepared.split, dataset, recipe, rng)
    plan = saved.state.plan if saved else planner.plan(prepared.costs, job.clock.left, job.previous)

    new_words = None
    if plan.teaches_words and prepared.typist:
        words = words_to_teach(entries, tokenizer, prepared.typist, prepared.evaluator)
        kept_lines = own_lines + prepared.replay[:KEPT_LINES]
        new_words = NewWordFitter(words, kept_lines, tokenizer, prepared.typist, rng) if words else None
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
    stages = Stages(first, dataset.rows(*planner.second), new_words, selection.known)
    samples = prepared.replay + prepared.general
    if not saved:
        pace = plan.costs.step if plan.costs else None
        return stages, setup.new_state(plan, first.rows, pace, samples)
    state = setup.restore(saved, samples)
    is_approved = state.approval and state.best and prepared.split.held_out
    if state.stage.number != (2 if is_approved else 1) or (plan.second_steps and not prepared.split.held_out):
        raise TrainingError("The checkpoint's stage does not fit this run. Start it again.")
    return stages, state
