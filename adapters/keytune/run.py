"""One run from its examples to its report: train, judge the written file, and hand it over or not."""

import statistics
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from keytune.data.corpus import Corpus
from keytune.data.split import LEAST_TO_JUDGE, Split, hold_out
from keytune.data.vocabulary import mend_typos
from keytune.evaluation.compatibility import keyboard_problems
from keytune.evaluation.gate import Figures, Gate, Judge
from keytune.events import EvalEvent, Event, Metric, OnEvent, Phase, Report, RunStatus, StatusEvent, StepEvent
from keytune.files.keyboard import Lineage
from keytune.ggml.device import Device
from keytune.merge.outputs import Outputs
from keytune.model import open_model
from keytune.training.course import Course, Trained


class _Verdict(NamedTuple):
    reason: str
    kept: Trained | None = None
    figures: Figures = {}  # noqa: RUF012


class Run:
    """`follows` is the tuned model that the result would replace, and None if that is the base."""

    def __init__(
        self,
        corpus: Corpus,
        outputs: Outputs,
        follows: Path | None,
        lineage: Lineage,
        emit: OnEvent,
        check_cancel: Callable[[], None],
    ) -> None:
        self._corpus, self._outputs, self._follows, self._lineage = corpus, outputs, follows, lineage
        self._model, self._recipe = outputs.base, outputs.recipe
        self._emit, self._check_cancel = emit, check_cancel
        self._started, self._clock = datetime.now(UTC), time.perf_counter()
        self._tokens = sum(entry.tokens for entry in corpus.entries)
        self._phase, self._steps = Phase.WAITING, list[StepEvent]()

    def finish(self, left_out: dict[str, int]) -> Report:
        self._enter(Phase.PREPARING)
        entries = mend_typos(self._corpus.oldest_first(), self._model.tokenizer)
        split = hold_out(entries) if self._recipe.gate else Split(entries)
        if self._recipe.gate and self._follows and not split.judge:
            fresh = sum(not entry.learned for entry in entries)
            verdict = _Verdict(
                f"There are too few new examples to judge by: {fresh} of the {LEAST_TO_JUDGE} needed. "
                "They count toward the next run."
            )
        else:
            with Device(self._recipe.threads) as device:
                verdict = self._train(device, split)
        return self._report(verdict, len(split.judge), left_out)

    def _train(self, device: Device, split: Split) -> _Verdict:
        model, recipe = self._model, self._recipe
        typist = model.typist(self._corpus.locale, recipe.layout)
        course = Course(device, model, recipe, split, typist, self._on_event, self._check_cancel)
        first, self._recipe = course.first_stage(), course.recipe
        if not recipe.gate:
            self._write(first)
            return _Verdict("It was not judged, since the gate is off.", first)

        self._enter(Phase.JUDGING)
        judge = Judge(split.judge, course.general, typist, recipe.threads, self._check_cancel)
        gate = Gate(judge, model.file.path, self._follows or model.file.path)
        figures, objection = self._write_if_approved(first, gate, keep=not course.has_second_stage)
        loss = figures.get(Metric.LOSS)
        after, before = (loss.after, loss.before) if loss else (None, None)
        self._emit(EvalEvent(step=len(self._steps), loss=after, loss_before=before, figures=figures))
        if objection:
            return _Verdict(objection, None, figures)
        if not loss:
            reason = f"It does no harm, but under {LEAST_TO_JUDGE} examples are too few to show a gain."
            return _Verdict(reason, first, figures)

        reason = f"Its loss on the newest examples, which it had not seen, is {-loss.relative:.1%} lower."
        if not course.has_second_stage:
            return _Verdict(reason, first, figures)
        second = course.second_stage()
        again, objection = self._write_if_approved(second, gate, keep=True)
        if not objection:
            # Its figures on examples that it has now learned would flatter it. Those on general text do not.
            return _Verdict(reason, second, figures | {m: again[m] for m in again if m.startswith("general")})
        self._write(first)
        return _Verdict(
            f"{reason} They are left unlearned, as learning them did harm. {objection}", first, figures
        )

    def _write_if_approved(self, trained: Trained, gate: Gate, *, keep: bool) -> tuple[Figures, str | None]:
        self._enter(Phase.MERGING)
        with self._outputs.draft(
            trained.adapter, trained.scale, self._next_lineage(), self._check_cancel
        ) as draft:
            self._enter(Phase.JUDGING)
            figures, objection = gate.examine(draft.path)
            if keep and not objection:
                draft.publish()
        return figures, objection

    def _write(self, trained: Trained) -> None:
        self._enter(Phase.MERGING)
        with self._outputs.draft(
            trained.adapter, trained.scale, self._next_lineage(), self._check_cancel
        ) as draft:
            draft.publish()

    def _next_lineage(self) -> Lineage:
        seconds = time.perf_counter() - self._clock
        return self._lineage.after(self._started, len(self._corpus.entries), self._tokens, seconds)

    def _report(self, verdict: _Verdict, judged: int, left_out: dict[str, int]) -> Report:
        steps, lineage, problems = self._steps, self._lineage, []
        settings = self._recipe.options() | {"steps": len(steps)}
        if verdict.kept:
            settings["scale"] = verdict.kept.scale
            with open_model(self._outputs.model_path) as written:
                lineage, problems = written.keyboard.lineage, keyboard_problems(written)
        last = steps[-max(1, len(steps) // 10) :]
        return Report(
            accepted=verdict.kept is not None,
            reason=verdict.reason,
            held_out=judged,
            figures=verdict.figures,
            examples=len(self._corpus.entries),
            skipped=self._corpus.skipped,
            left_out=left_out,
            new_words=verdict.kept.new_words if verdict.kept else 0,
            tokens=self._tokens,
            steps=len(steps),
            first_loss=steps[0].loss if steps else None,
            last_loss=statistics.fmean(step.loss for step in last) if steps else None,
            tokens_per_s=sum(s.tokens for s in steps) / sum(s.step_ms for s in steps) * 1000
            if steps
            else None,
            seconds=time.perf_counter() - self._clock,
            finetuning_count=lineage.count,
            history_line=lineage.history.rpartition("\n")[2] if verdict.kept else None,
            keyboard_problems=problems,
            settings=settings,
        )

    def _on_event(self, event: Event) -> None:
        if isinstance(event, StepEvent):
            self._enter(Phase.TRAINING)
            self._steps.append(event)
        self._emit(event)

    def _enter(self, phase: Phase) -> None:
        if phase != self._phase:
            self._phase = phase
            self._emit(StatusEvent(status=RunStatus.RUNNING, phase=phase))
