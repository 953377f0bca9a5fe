"""One run from its examples to its report: train, judge the written file, and hand it over or not."""

from contextlib import ExitStack, suppress
from typing import NamedTuple

from keytune.data.corpus import Corpus
from keytune.data.split import LEAST_TO_JUDGE
from keytune.data.typos import mend_typos
from keytune.evaluation.gate import Figures, Gate, Scorer
from keytune.events import EvalEvent, Event, Metric, OnEvent, Phase, Report, StatusEvent, StepEvent
from keytune.files.record import Record
from keytune.ggml.device import Device
from keytune.merge.adapter_file import Bookmark
from keytune.merge.merged_model import merge_seconds
from keytune.merge.outputs import Outputs
from keytune.merge.report import report_on
from keytune.predecessor import Predecessor
from keytune.training.checkpoint import Checkpoint
from keytune.training.clock import Clock, OutOfTime
from keytune.training.course import Course, Given, Trained


class _Verdict(NamedTuple):
    reason: str
    kept: Trained | None = None
    figures: Figures = {}  # noqa: RUF012
    out_of_time: bool = False


class Run:
    def __init__(
        self,
        corpus: Corpus,
        outputs: Outputs,
        predecessor: Predecessor,
        clock: Clock,
        checkpoint: Checkpoint,
        emit: OnEvent,
    ) -> None:
        self._corpus, self._outputs, self._predecessor = corpus, outputs, predecessor
        self._model, self._recipe = outputs.base, outputs.recipe
        self._clock, self._checkpoint, self._emit = clock, checkpoint, emit
        self._tokens = sum(entry.tokens for entry in corpus.entries)
        self._phase, self._learned = Phase.WAITING, range(0)
        self._course: Course | None = None
        self._drafts = ExitStack()
        self.new_words: list[str] = []

    def finish(self, left_out: dict[str, int]) -> Report:
        try:
            report = self._report(verdict := self._decide(), left_out)
            if verdict.kept:
                self._candidate.publish(Record.of("tune", report))
                self.new_words = list(verdict.kept.new_words)
            return report
        except OutOfTime:
            return self._report(_Verdict(self._clock.complaint, out_of_time=True), left_out)
        finally:
            self._drafts.close()
            self._course = None  # it refers back, and its arrays should not wait for the garbage collector

    def _decide(self) -> _Verdict:
        model, recipe, clock, predecessor = self._model, self._recipe, self._clock, self._predecessor
        clock.tick()
        self._corpus.require_examples("train on")
        saved = self._checkpoint.load()
        self._enter(Phase.RESUMING if saved else Phase.PREPARING)
        fresh = sum(not entry.learned for entry in self._corpus.entries)
        if recipe.gate and predecessor.path and fresh < LEAST_TO_JUDGE:
            return _Verdict(
                f"There are too few new examples to judge by: {fresh} of the {LEAST_TO_JUDGE} needed. "
                "They count toward the next run."
            )
        entries = mend_typos(self._corpus.oldest_first(), model.tokenizer)
        typist = model.typist(self._corpus.locale, recipe.layout)
        given = Given(
            model, recipe, entries, typist, predecessor.adapter, clock, self._checkpoint, self._on_event
        )
        with Device(recipe.threads) as device:
            course = Course(device, given, saved)
            judge = Scorer(course.split.judge, course.general, typist, recipe.threads, clock.tick)
            gate = Gate(judge, model.file.path, predecessor.path or model.file.path)
            course.begin(lambda: self._costs(course, gate))
            self._course = course
            if recipe.gate:
                return self._judged(course, gate)
            self._write(course, trained := course.first_stage())
            return _Verdict("It was not judged, since the gate is off.", trained)

    def _costs(self, course: Course, gate: Gate) -> dict[str, float]:
        recipe = self._recipe
        times = {
            "merge": merge_seconds(self._model, course.adapter(), recipe.output_type, recipe.threads)
            / (recipe.cpu_share or 1)
        }
        if recipe.gate:
            with self._clock.timing(times, "gate"):
                gate.before()
        return times

    def _judged(self, course: Course, gate: Gate) -> _Verdict:
        plan = course.progress.plan
        if approved := course.approved:
            first, figures = approved
        else:
            first = course.first_stage()
            figures, objection = self._examine(course, first, gate)
            loss = figures.get(Metric.LOSS)
            after, before = (loss.after, loss.before) if loss else (None, None)
            self._emit(EvalEvent(step=course.progress.step, loss=after, loss_before=before, figures=figures))
            if objection:
                return _Verdict(objection, None, figures)
        if not (loss := figures.get(Metric.LOSS)):
            reason = f"It does no harm, but under {LEAST_TO_JUDGE} examples are too few to show a gain."
            return _Verdict(reason, first, figures)

        reason = f"Its loss on the newest examples, which it had not seen, is {-loss.relative:.1%} lower."
        if not plan.second_steps:
            return _Verdict(reason, first, figures)
        objection = None
        with self._clock.sparing(plan.costs.merge if plan.costs else 0), suppress(OutOfTime):
            second = course.second_stage(first, figures)
            again, objection = self._examine(course, second, gate)
            if not objection:
                # Its figures on examples that it has now learned would flatter it. The general ones do not.
                general = {metric: again[metric] for metric in again if metric.startswith("general")}
                return _Verdict(reason, second, figures | general)
        if objection:
            self._write(course, first)
            return _Verdict(
                f"{reason} They are left unlearned, as learning them did harm. {objection}", first, figures
            )
        course.progress.cut_short = True
        self._write(course, first, unfinished=True)
        return _Verdict(f"{reason} There was no time left to learn them.", first, figures)

    def _examine(self, course: Course, trained: Trained, gate: Gate) -> tuple[Figures, str | None]:
        self._write(course, trained)
        self._enter(Phase.JUDGING)
        return gate.examine(self._candidate.path)

    def _write(self, course: Course, trained: Trained, *, unfinished: bool = False) -> None:
        """A draft, in place of the one before. The last is published if the verdict keeps it."""
        self._drafts.close()
        self._enter(Phase.MERGING)
        at, corpus, earlier = course.progress, self._corpus, self._predecessor.adapter
        lineage = self._predecessor.lineage.after(
            at.started, len(corpus.entries), self._tokens, self._clock.seconds
        )
        newest_left = (unfinished or at.plan.curtailed) and course.split.held_out
        self._learned = course.span if newest_left else range(course.span.start, corpus.given)
        bookmark = Bookmark(
            kind=self._outputs.adapter_kind if self._outputs.adapter_path else "",
            learned=(self._learned.start, self._learned.stop),
            runs=1 + (earlier.runs if earlier and at.plan.continues else 0),
            cut_short=at.cut_short,
        )
        self._candidate = self._drafts.enter_context(
            self._outputs.draft(trained.adapter, trained.scale, lineage, bookmark, self._clock.tick)
        )

    def _report(self, verdict: _Verdict, left_out: dict[str, int]) -> Report:
        course, kept = self._course, verdict.kept
        at = course.progress if course else None
        settings = self._recipe.options() | ({"steps": at.step, "lr": at.lr} if at else {"steps": 0})
        return report_on(
            self._candidate.path if kept else None,
            reason=verdict.reason,
            held_out=len(course.split.judge) if course else 0,
            figures=verdict.figures,
            examples=len(self._corpus.entries),
            skipped=self._corpus.skipped,
            left_out=left_out,
            new_words=len(kept.new_words) if kept else 0,
            tokens=self._tokens,
            seconds=self._clock.seconds,
            finetuning_count=self._predecessor.lineage.count,
            settings=settings | ({"scale": kept.scale} if kept else {}),
            continued=bool(at and at.plan.continues),
            cut_short=verdict.out_of_time or bool(at and at.cut_short),
            learned=(self._learned.start, self._learned.stop) if kept else None,
            **course.summary() if course else {},
        )

    def _on_event(self, event: Event) -> None:
        if isinstance(event, StepEvent):
            self._enter(Phase.TRAINING)
        self._emit(event)

    def _enter(self, phase: Phase) -> None:
        if phase != self._phase:
            self._phase = phase
            self._emit(StatusEvent.of(phase))
