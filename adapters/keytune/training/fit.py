"""The training loop, for tuning and pretraining alike. Nothing else changes a `TrainState`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from keytune.data.batch import Batch
from keytune.engine.learner import StepResult
from keytune.errors import Cancelled
from keytune.events import EvalEvent, Phase, StatusEvent, StepEvent, Stop
from keytune.ggml.formats import Floats
from keytune.training.clock import OutOfTime
from keytune.training.recipe import Recipe
from keytune.training.setup import Setup
from keytune.training.state import WINDOW, Approval, Plateau, StageState, TrainState
from keytune.training.stream import RowReader, Stream

NOISE = 0.005
"""Validation losses that are closer than this, relatively, count as equal."""
_PATIENCE = 2  # worse validations in a row
_MIN_GAIN = 1e-4  # by which the running mean must fall, relatively, to end a plateau


class Validates(Protocol):
    def validate(self, step: int) -> EvalEvent: ...


class Handover(NamedTuple):
    """What the second stage takes from the first, and falls back on."""

    parameters: list[Floats]
    approval: Approval


@dataclass(frozen=True)
class Stage:
    """Steps on one stream of rows, through one whole schedule of the learning rate."""

    rows: Stream
    number: Literal[1, 2] = 1
    lr_factor: float = 1.0
    validator: Validates | None = None
    validate_at: Sequence[float] = ()
    """Shares of the stage's steps."""
    keep_best: bool = False
    """End with the parameters of the best validation."""
    early_stopping: bool = False
    handover: Handover | None = None
    scale: float = 1.0
    """The steps are made on the model as it will be merged, at this scale, so none of them is diluted."""


def fit(setup: Setup, stage: Stage, state: TrainState) -> None:
    """Make the steps that are left of a stage. A cancelled run is saved, and one out of time just ends."""
    if stage.number < state.stage.number:  # the checkpoint is from a later one
        return
    if stage.handover and stage.number > state.stage.number:
        _hand_over(stage.handover, stage.rows, state)
        _save(setup, state)
    network = setup.network
    if not state.stage.done and state.stage.scale != stage.scale:
        network.write(network.adapter(), stage.scale)
        state.stage.scale = state.scale = stage.scale
    rows = RowReader(stage.rows, state.stage.cursor)
    if state.stage.done < state.stage.steps:
        setup.emit(StatusEvent.of(Phase.TRAINING))
    try:
        _validate_if_due(setup, stage, state)  # the run may have been stopped in a validation
        last = None
        while state.stage.done < state.stage.steps:
            step = _step(setup, stage, state, rows)
            pace = _pace(setup, state, step, last)
            _keep_to_budget(state, setup.clock.left, pace)
            _stop_if_converged(setup.recipe, state)
            _report(setup, state, step, pace)
            _validate_if_due(setup, stage, state)
            if setup.checkpoint.due:
                _save(setup, state)
            last = step
    except OutOfTime:
        state.stage.steps = state.stage.done
    except Cancelled:
        _save(setup, state)
        raise
    if state.stage.done < state.stage.max_steps:
        state.cut_short = True
    _save(setup, state)
    if stage.keep_best and state.best:
        network.write(network.adapter(state.best))
    if state.stage.scale != 1:
        network.write(network.adapter(), 1 / state.stage.scale)


class _Step(NamedTuple):
    result: StepResult
    lr: float
    seconds: float


def _hand_over(handover: Handover, rows: Stream, state: TrainState) -> None:
    steps = state.plan.second_steps
    state.stage = StageState(number=2, max_steps=steps, steps=steps, cursor=rows.start_of(0))
    state.best = handover.parameters
    state.scale = handover.approval.scale
    state.approval = handover.approval


def _step(setup: Setup, stage: Stage, state: TrainState, rows: RowReader) -> _Step:
    start = setup.clock.seconds
    lr = stage.lr_factor * setup.recipe.scheduled_lr(state.lr, state.stage.done + 1, state.stage.steps)
    result = setup.learner.step(_batches(setup, rows), setup.recipe.hyperparams(lr))
    seconds = setup.clock.seconds - start
    state.step += 1
    state.stage.done += 1
    state.stage.cursor = rows.cursor
    state.losses.append(result.loss)
    state.tokens += result.tokens
    state.step_seconds += seconds
    return _Step(result, lr, seconds)


def _batches(setup: Setup, rows: RowReader) -> Iterator[Batch]:
    recipe = setup.recipe
    for left in range(recipe.step_rows, 0, -recipe.pass_rows):
        setup.clock.tick()
        some = rows.take(min(left, recipe.pass_rows))
        yield Batch.of(some, recipe.context, setup.model.tokenizer.bos, recipe.pass_rows)


def _pace(setup: Setup, state: TrainState, step: _Step, last: _Step | None) -> float:
    """The seconds that a step is expected to take."""
    mean = state.step_seconds / state.step
    if setup.learner.fallback and last:
        # After a GPU has failed, the mean is too hopeful. One slow step may only be the CPU catching up.
        return max(mean, min(step.seconds, last.seconds))
    return mean


def _keep_to_budget(state: TrainState, seconds_left: float, pace: float) -> None:
    """Set the stage's length anew, so that the learning rate runs down with the clock."""
    stage = state.stage
    if state.plan.costs:
        spare = seconds_left - state.plan.reserve(stage.number, stage.validations)
        stage.steps = min(stage.max_steps, stage.done + max(0, int(spare / pace)))


def _stop_if_converged(recipe: Recipe, state: TrainState) -> None:
    """By the training loss. A mean of fewer losses than the window could be one easy batch."""
    if state.stage.number == 2 or state.step < WINDOW:
        return
    state.plateau.waited += 1
    if state.plateau.lowest is None or state.mean_loss < state.plateau.lowest * (1 - _MIN_GAIN):
        state.plateau = Plateau(lowest=state.mean_loss)
    if recipe.target_loss is not None and state.mean_loss <= recipe.target_loss:
        _end_stage(state, "target_loss")
    elif recipe.patience is not None and state.plateau.waited > recipe.patience:
        _end_stage(state, "plateau")


def _validate_if_due(setup: Setup, stage: Stage, state: TrainState) -> None:
    due = sum(state.stage.done >= max(1, round(share * state.stage.steps)) for share in stage.validate_at)
    if not stage.validator or due <= state.stage.validations:
        return
    event = stage.validator.validate(state.step)
    state.stage.validations = due
    if stage.keep_best and event.loss is not None:
        _keep_if_best(setup, state, event.loss)
    if stage.early_stopping and state.worse_validations >= _PATIENCE:
        state.stage.validations = len(stage.validate_at)
        _end_stage(state, state.stopped)
    setup.emit(event)


def _keep_if_best(setup: Setup, state: TrainState, loss: float) -> None:
    """The later step is the best unless an earlier one was clearly better."""
    lowest = loss if state.lowest_loss is None else state.lowest_loss
    if loss <= lowest * (1 + NOISE):
        state.lowest_loss = min(lowest, loss)
        state.worse_validations = 0
        state.best = setup.network.adapter().arrays()
    else:
        state.worse_validations += 1


def _end_stage(state: TrainState, why: Stop | None) -> None:
    state.stopped = why
    state.stage.max_steps = state.stage.done
    state.stage.steps = state.stage.done


def _report(setup: Setup, state: TrainState, step: _Step, pace: float) -> None:
    state.progress = max(state.progress, state.step / state.planned_steps)
    event = StepEvent(
        **step.result._asdict(),
        step=state.step,
        steps=state.planned_steps,
        progress=state.progress,
        mean_loss=state.mean_loss,
        lr=step.lr,
        step_ms=step.seconds * 1000,
        tokens_per_s=step.result.tokens / step.seconds,
        eta_s=pace * (state.planned_steps - state.step),
    )
    setup.emit(event)


def _save(setup: Setup, state: TrainState) -> None:
    setup.checkpoint.save(state, setup.learner, setup.clock.seconds)
