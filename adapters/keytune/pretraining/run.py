"""One run from a blank model to its report. From a checkpoint it prepares alike, and skips what is done."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import lru_cache

import numpy as np

from keytune.engine.network import Network
from keytune.errors import Cancelled
from keytune.evaluation.gate import Figures
from keytune.events import EvalEvent, Metric, OnEvent, Phase, Report, StatusEvent
from keytune.files.keyboard import Lineage
from keytune.files.record import Record
from keytune.ggml.device import Device
from keytune.ggml.formats import Floats
from keytune.merge.adapter_file import NO_BOOKMARK
from keytune.merge.merged_model import merge_seconds
from keytune.merge.outputs import Outputs
from keytune.merge.report import report_on
from keytune.pretraining.held_out import HeldOut
from keytune.pretraining.primer import Primer
from keytune.pretraining.recipe import sized
from keytune.pretraining.text import Text
from keytune.pretraining.workshop import Prepared, Workshop
from keytune.settings import TUNING_ONLY, Settings
from keytune.training.checkpoint import Checkpoint, Progress, Saved, Stage
from keytune.training.clock import Clock, OutOfTime
from keytune.training.equipment import fresh_adapter
from keytune.training.loop import Loop
from keytune.training.memory import within_memory
from keytune.training.plan import Costs, Plan

_CHECKS = 10
_STEP_IN_PASSES = 2  # what a token costs in a step, over what it costs with its typos in a held-out pass


class Run:
    def __init__(
        self,
        device: Device,
        outputs: Outputs,
        settings: Settings,
        workshop: Workshop,
        prepared: Prepared,
        clock: Clock,
        emit: OnEvent,
    ) -> None:
        model, recipe = outputs.base, outputs.recipe
        self._outputs, self._prepared, self._clock, self._emit = outputs, prepared, clock, emit
        asked = settings.model_dump(exclude={"threads", "cpu_share", "max_memory", "device"})
        self._checkpoint = Checkpoint(workshop.checkpoint, ascii((prepared.identity, asked)))
        layout, text = model.layout(None, recipe.layout), Text(workshop.text, prepared.held_out, recipe.seed)
        primer = Primer(text, model.tokenizer, prepared.script, layout, recipe.context)
        self._tokens, epoch = primer.rates(text.block(0) or prepared.held_out)
        rng = np.random.default_rng([recipe.seed, 1])
        self._network = Network(device, model.file, model.shape, fresh_adapter(model, recipe, rng))
        held_out = self._held_out = HeldOut(self._network, model.tokenizer, layout, prepared, clock)

        saved, tokens = self._checkpoint.load(), sum(entry.tokens for entry in held_out.entries)
        pace = (saved and saved.progress.pace) or _STEP_IN_PASSES * held_out.seconds / tokens
        affordable = (recipe.time_budget or math.inf) / pace
        recipe = sized(recipe, settings, recipe.trained_values(model.shape), epoch, affordable)
        self._recipe = within_memory(model, replace(recipe, recompute=False))
        loop = self._loop = Loop(self._network, model.tokenizer.bos, self._recipe, emit, clock)
        letters: Callable[[int], Floats] = lru_cache(1)(lambda _: held_out.letters())
        self._rows = primer.rows(rng, lambda: letters(len(loop.losses)))
        self._at = self._restore(saved) if saved else self._begin(pace)

    def train(self) -> None:
        """Hours of it are not thrown away for overrunning a budget: what there is is written."""
        at = self._at
        self._emit(StatusEvent.of(Phase.TRAINING))
        with self._clock.sparing(0), suppress(OutOfTime):
            checked = int(at.share * _CHECKS)
            try:
                for _ in self._loop.stage(at, self._rows, 1):
                    if self._checkpoint.due:
                        self._save()
                    if checked < (due := int(at.share * _CHECKS)) < _CHECKS:
                        checked = due
                        self._tell(self._held_out.now())
            except Cancelled:
                self._save()
                raise
        self._save()
        self._loop.learner.finish()

    def write(self, described: dict[str, str]) -> Report:
        """The figures are those of the written file, which is kept only if it has learned something."""
        at, recipe, prepared, clock = self._at, self._recipe, self._prepared, self._clock
        settings = {name: value for name, value in recipe.options().items() if name not in TUNING_ONLY}
        settings |= {"steps": at.step, "epochs": round(recipe.epochs * at.step / at.plan.first_steps, 3)}
        self._emit(StatusEvent.of(Phase.MERGING))
        lineage = Lineage.pretrained(at.started, prepared.lines, at.tokens, clock.seconds)
        with self._outputs.draft(self._network.adapter(), 1, lineage, NO_BOOKMARK, clock.tick) as draft:
            self._emit(StatusEvent.of(Phase.JUDGING))
            self._tell(figures := self._held_out.of_file(draft.path))
            loss = figures[Metric.LOSS]
            report = report_on(
                draft.path if loss.high < 0 else None,
                reason=f"Its loss on held-out lines is {loss.after:.2f}, from {loss.before:.2f} at random.",
                held_out=len(self._held_out.entries),
                figures=figures,
                examples=prepared.lines,
                tokens=round(self._tokens),
                left_out=prepared.left_out,
                seconds=clock.seconds,
                settings=settings | {"vocabulary": self._network.shape.vocabulary, **described},
                cut_short=not prepared.whole or at.stage.made < at.stage.most,
                **self._loop.summary(at) | {"notes": [*self._loop.notices, *prepared.script.notes]},
            )
            if report.accepted:
                draft.publish(Record.of("pretrain", report))
        return report

    def _begin(self, pace: float) -> Progress:
        """`pace` is in seconds a token."""
        recipe, clock, costs = self._recipe, self._clock, None
        if recipe.time_budget:
            merge = merge_seconds(
                self._outputs.base, self._network.adapter(), recipe.output_type, recipe.threads
            )
            step = pace * recipe.batch * recipe.accumulate * recipe.context
            costs = Costs(step=step, merge=merge / (recipe.cpu_share or 1), gate=1.5 * self._held_out.seconds)
        plan = Plan(first_steps=recipe.steps or 1, second_steps=0, teaches_words=False, costs=costs)
        if (steps := plan.affordable(clock.left)) < 1:
            raise OutOfTime
        stage = Stage(number=1, most=plan.first_steps, steps=steps, cursor=self._rows.seek(None).cursor)
        started = datetime.now(UTC) - timedelta(seconds=clock.seconds)
        return Progress(plan=plan, pace=pace, lr=recipe.lr, scale=1, stage=stage, started=started)

    def _restore(self, saved: Saved) -> Progress:
        self._loop.restore(saved)
        self._rows.seek(saved.progress.stage.cursor)
        self._clock.set(saved.progress.seconds)
        return saved.progress

    def _save(self) -> None:
        if self._checkpoint.is_behind(self._at):
            self._at.seconds = self._clock.seconds
            self._checkpoint.save(self._at, self._loop.vectors)

    def _tell(self, figures: Figures) -> None:
        loss = figures[Metric.LOSS]
        self._emit(EvalEvent(step=self._at.step, loss=loss.after, loss_before=loss.before, figures=figures))
