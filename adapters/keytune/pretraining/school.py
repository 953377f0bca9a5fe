"""Training a blank model on its text, measuring it as it goes, and writing it."""

import math
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import lru_cache

import numpy as np

from keytune.data.corpus import Entry
from keytune.data.example import Example
from keytune.data.typist import LETTERS, TapRows, Typist
from keytune.engine.network import Network
from keytune.errors import Cancelled
from keytune.evaluation.comparison import compare
from keytune.evaluation.exam import Examiner, Marks
from keytune.evaluation.gate import Figures
from keytune.events import EvalEvent, Metric, OnEvent, Phase, Report, StatusEvent
from keytune.files.keyboard import Lineage
from keytune.files.llama import EMBEDDING
from keytune.files.record import Record
from keytune.ggml.device import Device
from keytune.ggml.formats import Floats
from keytune.merge.adapter_file import NO_BOOKMARK
from keytune.merge.merged_model import merge_seconds
from keytune.merge.outputs import Outputs
from keytune.merge.report import report_on
from keytune.model import open_model
from keytune.pretraining.primer import Primer
from keytune.pretraining.recipe import sized
from keytune.pretraining.text import Text
from keytune.pretraining.workshop import Prepared, Workshop
from keytune.settings import TUNING_ONLY, Settings
from keytune.training.checkpoint import Checkpoint, Progress, Stage
from keytune.training.clock import Clock, OutOfTime
from keytune.training.loop import Loop, fresh_adapter
from keytune.training.memory import within_memory
from keytune.training.plan import Costs, Plan

_CHECKS = 10
_BACKWARD = 2  # times the forward pass


class School:
    """From a checkpoint it prepares in the same way, and skips the steps that are done."""

    def __init__(
        self,
        device: Device,
        outputs: Outputs,
        workshop: Workshop,
        prepared: Prepared,
        clock: Clock,
        emit: OnEvent,
    ) -> None:
        model, recipe = outputs.base, outputs.recipe
        self._outputs, self._model, self._prepared, self._clock, self._emit = (
            outputs,
            model,
            prepared,
            clock,
            emit,
        )
        self._checkpoint_path = workshop.checkpoint
        self._layout = model.layout(None, recipe.layout)
        text = Text(workshop.text, prepared.held_out, recipe.seed)
        self._primer = Primer(text, model.tokenizer, prepared.script, self._layout, recipe.context)
        self._tokens, self._epoch = self._primer.rates(text.block(0) or prepared.held_out)
        self._held_out = [Entry.of(Example(line), model.tokenizer) for line in prepared.held_out]
        rng = np.random.default_rng(recipe.seed)
        self._network = Network(device, model.file, model.shape, fresh_adapter(model, recipe, rng))
        self._examiner, self._times = Examiner(self._network, model.tokenizer, clock.tick), dict[str, float]()
        with clock.timing(self._times, "gate"):
            self._at_first = self._marks_now()

    def train(self, settings: Settings) -> None:
        asked = settings.model_dump(exclude={"threads", "cpu_share", "max_memory"})
        self._checkpoint = Checkpoint(self._checkpoint_path, ascii((self._prepared.identity, asked)))
        model, clock, saved = self._model, self._clock, self._checkpoint.load()
        recipe, tokens = self._outputs.recipe, sum(entry.tokens for entry in self._held_out)
        pace = (saved and saved.progress.pace) or _BACKWARD * self._times["gate"] / tokens  # seconds a token
        affordable = (recipe.time_budget or math.inf) / pace
        recipe = sized(recipe, settings, recipe.trained_values(model.shape), self._epoch, affordable)
        recipe = self._recipe = within_memory(model, replace(recipe, recompute=False))
        loop = self._loop = Loop(self._network, model.tokenizer.bos, recipe, self._emit, clock)
        letters: Callable[[int], Floats] = lru_cache(1)(lambda _: self._letters())
        rows = self._primer.rows(np.random.default_rng([recipe.seed, 1]), lambda: letters(len(loop.losses)))
        if saved:
            at = self._at = saved.progress
            loop.restore(saved)
            saved.vectors.clear()
            rows.seek(at.stage.cursor)
            clock.set(at.seconds)
        else:
            plan = self._plan(pace)
            at = self._at = Progress(
                plan=plan,
                pace=pace,
                lr=recipe.lr,
                scale=1,
                stage=Stage(
                    number=1,
                    most=plan.first_steps,
                    steps=max(1, plan.affordable(clock.left)),
                    cursor=rows.seek(None).cursor,
                ),
                started=datetime.now(UTC) - timedelta(seconds=clock.seconds),
            )
        self._emit(StatusEvent.of(Phase.TRAINING))
        checked = int(at.share * _CHECKS)
        try:
            for _ in loop.stage(at, rows, 1):
                if self._checkpoint.due:
                    self._save()
                if checked < (due := int(at.share * _CHECKS)) < _CHECKS:
                    checked = due
                    self._tell(compare(self._at_first, self._marks_now()))
        except Cancelled:
            self._save()
            raise
        self._save()
        loop.learner.finish()

    def write(self, described: dict[str, str]) -> Report:
        """The figures are those of the written file, which is kept only if it has learned something."""
        at, recipe, prepared, clock = self._at, self._recipe, self._prepared, self._clock
        self._emit(StatusEvent.of(Phase.MERGING))
        lineage = Lineage.pretrained(at.started, prepared.lines, at.tokens, clock.seconds)
        with self._outputs.draft(self._network.adapter(), 1, lineage, NO_BOOKMARK, clock.tick) as draft:
            self._emit(StatusEvent.of(Phase.JUDGING))
            with open_model(draft.path) as written, Device(recipe.threads) as device:
                examiner = Examiner(
                    Network(device, written.file, written.shape), written.tokenizer, clock.tick
                )
                figures = compare(self._at_first, self._marks(examiner, written.typist(None, recipe.layout)))
            self._tell(figures)
            loss = figures[Metric.LOSS]
            report = report_on(
                draft.path if loss.high < 0 else None,
                reason=f"Its loss on held-out lines is {loss.after:.2f}, from {loss.before:.2f} at random.",
                held_out=len(self._held_out),
                figures=figures,
                examples=prepared.lines,
                tokens=round(self._tokens),
                left_out=prepared.left_out,
                seconds=clock.seconds,
                settings={name: value for name, value in recipe.options().items() if name not in TUNING_ONLY}
                | {"steps": at.step, "epochs": round(recipe.epochs * at.step / at.plan.first_steps, 3)}
                | {"vocabulary": self._model.shape.vocabulary, **described},
                cut_short=not prepared.whole or at.stage.made < at.stage.most,
                notes=prepared.script.notes,
                **self._loop.summary(at),
            )
            if report.accepted:
                draft.publish(Record.of("pretrain", report))
        return report

    def _plan(self, pace: float) -> Plan:
        recipe, costs = self._recipe, None
        if recipe.time_budget:
            merge = merge_seconds(self._model, self._network.adapter(), recipe.output_type, recipe.threads)
            step = pace * recipe.batch * recipe.accumulate * recipe.context
            costs = Costs(step=step, merge=merge / (recipe.cpu_share or 1), gate=1.5 * self._times["gate"])
        plan = Plan(first_steps=recipe.steps or 1, second_steps=0, teaches_words=False, costs=costs)
        if plan.affordable(self._clock.left) < 1:
            raise OutOfTime
        return plan

    def _letters(self) -> Floats:
        first = self._model.tokenizer.ids[LETTERS[0]]
        return self._network.whole[EMBEDDING].value.read_rows(range(first, first + len(LETTERS)))

    def _marks_now(self) -> Marks:
        typist = Typist(self._model.tokenizer, self._layout, TapRows(self._letters()))
        return self._marks(self._examiner, typist if self._prepared.script.latin else None)

    def _marks(self, examiner: Examiner, typist: Typist | None) -> Marks:
        marks = examiner.marks(self._held_out, typist, complete=False)
        return marks if self._prepared.script.spaced else {Metric.LOSS: marks[Metric.LOSS]}

    def _tell(self, figures: Figures) -> None:
        loss = figures[Metric.LOSS]
        self._emit(EvalEvent(step=self._at.step, loss=loss.after, loss_before=loss.before, figures=figures))

    def _save(self) -> None:
        if self._checkpoint.is_behind(self._at):
            self._at.seconds = self._clock.seconds
            self._checkpoint.save(self._at, self._loop.vectors)
