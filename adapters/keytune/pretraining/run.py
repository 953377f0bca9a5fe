"""One run from its start to its report. From a checkpoint it prepares alike, and skips what is done."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from keytune.events import EvalEvent, OnEvent, Phase, Report, StatusEvent
from keytune.export.model_draft import merge
from keytune.export.report import report_on, training_fields
from keytune.files.record import Record
from keytune.ggml.device import Device
from keytune.keyboard.app.features import layout_of
from keytune.keyboard.memory import keyboard_memory
from keytune.model import open_model
from keytune.pretraining.dataset import PretrainDataset
from keytune.pretraining.notes import notes_on
from keytune.pretraining.recipe import sized
from keytune.pretraining.start import NewModel
from keytune.pretraining.text import Text
from keytune.pretraining.typing_figures import spots_to_type, typing_figures, typing_seconds
from keytune.pretraining.validation import PretrainValidator
from keytune.pretraining.verdict import judge
from keytune.pretraining.work_dir import CorpusSpec, PreparedCorpus, WorkDir
from keytune.settings import TUNING_ONLY, Settings
from keytune.training.checkpoint import Checkpoint
from keytune.training.clock import Clock, OutOfTime
from keytune.training.fit import Stage, fit
from keytune.training.memory import AvailableMemory
from keytune.training.plan import Costs, Plan
from keytune.training.recipe import Recipe
from keytune.training.setup import Setup, create_learner, create_network
from keytune.training.state import TrainState

_MAX_VALIDATIONS = 9  # at the end, the written file is measured too
_TRAINED_A_VALIDATED = 4  # tokens, so that a short run is not mostly validation
_STEP_IN_PASSES = 2  # what a token costs in a step, over what it costs with its typos in a validation

_LATER_OPTIONS = "exact", "beta"
"""A checkpoint names them only if they are set, so that the ones from before them still match."""


@dataclass(frozen=True)
class PretrainJob:
    spec: CorpusSpec
    settings: Settings
    recipe: Recipe
    output: Path
    work_dir: WorkDir
    clock: Clock
    emit: OnEvent


def run(job: PretrainJob) -> Report:
    corpus = job.work_dir.prepare(job.spec, job.clock, job.emit)
    asked = job.settings.model_dump(exclude={"threads", "cpu_share", "max_memory", "device"})
    asked = {name: value for name, value in asked.items() if value or name not in _LATER_OPTIONS}
    checkpoint = Checkpoint(job.work_dir.checkpoint, ascii((corpus.identity, asked)))
    saved = checkpoint.load()
    with open_model(job.work_dir.start) as model, Device(job.recipe.threads) as device:
        memory = AvailableMemory(keyboard_memory(model))
        recipe = memory.fit(job.recipe)
        recipe.output(model, job.output).check()
        rng = np.random.default_rng([recipe.seed, 1])
        network = create_network(device, model, recipe, rng)
        layout = layout_of(model, None, recipe.layout)
        text = Text(job.work_dir.text, corpus.held_out, recipe.seed)
        dataset = PretrainDataset(text, model, corpus.script, layout, recipe.context)
        validator = PretrainValidator(network, model.tokenizer, layout, corpus, job.clock)

        text_tokens, epoch_tokens = dataset.sizes(text.block(0) or corpus.held_out)
        pace = (saved and saved.state.pace) or _STEP_IN_PASSES * validator.seconds / validator.tokens
        affordable = (recipe.time_budget or math.inf) / pace
        recipe = sized(recipe, job.settings, recipe.adapter.size(model.shape), epoch_tokens, affordable)
        recipe = memory.fit(replace(recipe, recompute=False))
        learner = create_learner(network, recipe, job.clock, job.emit)
        setup = Setup(model, recipe, network, learner, job.clock, checkpoint, job.emit)
        stage = Stage(
            dataset.rows(network, rng), validator=validator, validate_at=_validate_at(recipe, validator)
        )
        if saved:
            state = setup.restore(saved, saved.plan(Plan), [])
        else:
            state = setup.new_state(_plan(setup, pace, validator), stage.rows, pace, [])

        fit(setup, stage, state)
        job.clock.lift_deadline()
        learner.rest()
        return _publish(job, setup, state, corpus, validator, round(text_tokens))


def _validate_at(recipe: Recipe, validator: PretrainValidator) -> list[float]:
    tokens = (recipe.steps or 1) * recipe.step_rows * recipe.context
    count = min(_MAX_VALIDATIONS, max(1, tokens // (_TRAINED_A_VALIDATED * validator.tokens)))
    return [part / (count + 1) for part in range(1, count + 1)]


def _plan(setup: Setup, pace: float, validator: PretrainValidator) -> Plan:
    """`pace` is in seconds a token."""
    recipe = setup.recipe
    plan = Plan(first_steps=recipe.steps or 1)
    if recipe.time_budget:
        step = pace * recipe.step_rows * recipe.context
        merging = setup.time_a_merge()
        judging = 1.5 * validator.seconds + typing_seconds(recipe.time_budget)
        plan.costs = Costs(step=step, merge=merging, gate=judging)
    if plan.affordable(setup.clock.left) < 1:
        raise OutOfTime
    return plan


def _publish(
    job: PretrainJob,
    setup: Setup,
    state: TrainState,
    corpus: PreparedCorpus,
    validator: PretrainValidator,
    tokens: int,
) -> Report:
    """The figures are those of the written file, which is kept only if it is better than its start."""
    recipe = setup.recipe
    fields = training_fields(setup.learner, state.losses, state.tokens, state.step_seconds)
    fields["notes"] += notes_on(corpus, job.spec.corpus.languages, recipe.layout)
    job.emit(StatusEvent.of(Phase.MERGING))
    lineage = setup.model.keyboard.lineage.after_pretraining(
        state.started, corpus.lines, state.tokens, job.clock.seconds
    )
    output = recipe.output(setup.model, job.output)
    base = None if isinstance(job.spec.start, NewModel) else job.work_dir.start
    with merge(output, setup.network.adapter(), 1, lineage, job.clock.tick) as draft:
        job.emit(StatusEvent.of(Phase.JUDGING))
        scored = validator.validate_file(draft.file.path, state.step).figures
        typable = corpus.held_out if corpus.script.latin else []
        spots = spots_to_type(typable, recipe.adapter.size(setup.model.shape))
        typed = typing_figures(setup, spots, draft.file.path, base)
        verdict = judge(scored, typed, has_base=base is not None)
        job.emit(EvalEvent.of_figures(state.step, verdict.figures))
        report = report_on(
            draft.file.path if verdict.accepted else None,
            reason=verdict.reason,
            held_out=len(corpus.held_out),
            figures=verdict.figures,
            against="base" if base else None,
            examples=corpus.lines,
            tokens=tokens,
            left_out=corpus.left_out,
            seconds=job.clock.seconds,
            settings=_settings(job.spec, setup, state),
            cut_short=state.cut_short or not corpus.whole,
            stopped=state.stopped,
            **fields,
        )
        if report.accepted:
            draft.publish(Record.of("pretrain", report))
    return report


def _settings(spec: CorpusSpec, setup: Setup, state: TrainState) -> dict[str, Any]:
    """As they turned out."""
    recipe = setup.recipe
    settings = {name: value for name, value in recipe.options().items() if name not in TUNING_ONLY}
    settings.update(steps=state.step, epochs=round(recipe.epochs * state.step / state.plan.first_steps, 3))
    if isinstance(spec.start, NewModel):
        settings["size"] = spec.start.size
    settings.update(language=" ".join(spec.corpus.languages), vocabulary=setup.model.shape.vocabulary)
    return settings
