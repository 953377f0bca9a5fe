"""The runs that apply new lists of words to the last model. They need no new examples."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from keytune.data.example import final_text
from keytune.events import EvalEvent, Metric, Phase, StatusEvent, part_of
from keytune.ggml.device import Device
from keytune.keyboard.candidate import KeyboardCandidate, KeyboardVerdict
from keytune.keyboard.course import KeyboardCourse, dataset_for
from keytune.keyboard.figures.gate import harm_of_lists
from keytune.keyboard.figures.scorer import Scorer
from keytune.keyboard.gatekeeper import UNJUDGED
from keytune.keyboard.job import KeyboardJob
from keytune.keyboard.outcome import outcome_of
from keytune.keyboard.plan import KeyboardPlan
from keytune.keyboard.planner import DRILL_STEPS
from keytune.keyboard.prepare import Prepared, prepare
from keytune.keyboard.teaching import WordTeacher
from keytune.task.candidate import Drafts, Verdict
from keytune.task.task import Course, Outcome
from keytune.training.checkpoint import Saved
from keytune.training.fit import Stage
from keytune.training.plan import Scope
from keytune.training.scores import Figures, compare, mean
from keytune.training.state import TrainState

_LR_FACTOR = 0.6  # for one pass. Twice that blocks no better, and costs twice the keystrokes
_LEAST_GAIN = 1 / 3  # of the original's, for a model that is made again
_WITH_BLOCKED = 50  # examples, after whose other words a blocked one is likeliest
_TYPED_EXAMPLES = 200
_TYPED_WORDS = 1500  # the two models are much alike, so with fewer, chance refuses some lists


class RewordingCourse(Course[KeyboardCandidate]):
    """The drills, among as many examples that the adapter has learned already, so that it keeps them.

    Its gain was proved when it was trained, so the gate looks for harm alone.
    """

    def __init__(
        self, job: KeyboardJob, device: Device, drafts: Drafts, saved: Saved | None, notes: Sequence[str]
    ) -> None:
        self._job = job
        self._drafts = drafts
        self._notes = notes
        self._learned = [entry for entry in job.entries if entry.learned]
        job.clock.lift_deadline()  # no time budget keeps the owner's lists waiting
        job = replace(job, entries=self._learned, recipe=replace(job.recipe, time_budget=None))
        prepared = self._prepared = prepare(job, device, saved)
        assert prepared.typist
        dataset = dataset_for(job, prepared)
        prepared.on_share(0.5)
        self._teacher = WordTeacher(job, prepared, prepared.typist)
        drills = self._teacher.drills
        shuffled = [job.entries[i] for i in prepared.rng.permutation(len(job.entries))]
        blocked = [entry for entry in shuffled if job.words.blocks_any(final_text(entry.example))]
        older = blocked[:_WITH_BLOCKED] + shuffled[: drills.lines]
        epoch = math.ceil(dataset.rows_in_epoch(older, drills) / job.recipe.step_rows)
        steps = max(epoch, DRILL_STEPS)
        self.setup = prepared.setup
        self.samples = prepared.replay + prepared.general
        # Without drills, as when the lists were emptied, one step that changes nothing leads to the verdict.
        scope = Scope.UNLEARNED if job.previous.parameters else Scope.ALL
        self.plan = KeyboardPlan(first_steps=steps if drills else 1, scope=scope)
        rows = dataset.rows(older, job.entries, drills)
        lr_factor = _LR_FACTOR * epoch / steps if drills else 0
        self.first = Stage(rows, lr_factor=lr_factor, scale=job.previous.scale)

    def judge(self, state: TrainState, first: KeyboardVerdict | None = None) -> KeyboardVerdict:
        job = self._job
        self.setup.learner.rest()
        scale = job.previous.scale
        if self._prepared.validator and not job.practice.fixed_scale:  # or many edits would add up their harm
            scale = self._prepared.validator.harmless_scale(scale, is_last=True)
        candidate = KeyboardCandidate(self.setup.network.adapter(), scale)
        written = self._drafts.of(candidate).file.path
        candidate = self._teacher.checked(candidate, written)
        if not job.recipe.gate:
            return Verdict(f"Only its words have changed. {UNJUDGED}", kept=candidate)
        figures = self._compared(written)
        job.emit(EvalEvent.of_figures(state.step, figures))
        objection = harm_of_lists(figures, self._prepared.gate.general_limit)
        if objection:
            return Verdict(objection, figures)
        return Verdict("Only its words have changed, and that does no harm.", figures, candidate)

    def _compared(self, candidate: Path) -> Figures:
        job = self._job
        job.emit(StatusEvent.of(Phase.JUDGING))
        scorer = _on_the_newest(job, self._prepared)
        on_share = job.shares_of(Phase.JUDGING)
        before = scorer.scores(job.previous.path or job.model.file.path, part_of(on_share, 0, 0.5))
        figures = compare(before, scorer.scores(candidate, part_of(on_share, 0.5, 1)))
        figures.pop(Metric.LOSS, None)  # on text that it has learned, that shows nothing
        return figures

    def outcome(self, verdict: KeyboardVerdict) -> Outcome:
        last = self._job.previous
        is_kept = verdict.kept is not None
        continued = is_kept and bool(last.parameters)
        outcome = outcome_of(self._job, verdict, self._learned, words_only=True, continued=continued)
        cut_short = is_kept and last.resume_point.cut_short
        return replace(outcome, cut_short=cut_short, notes=[*self._notes, *outcome.notes])


class RemakingCourse(KeyboardCourse):
    """With no adapter to go on from, it trains again, and must not learn far less than the original did.

    No text is new to both. On learned text the one that saw it more often wins, so a small lead says nothing.
    """

    def __init__(
        self, job: KeyboardJob, original: Path, device: Device, drafts: Drafts, saved: Saved | None
    ) -> None:
        super().__init__(job.from_the_base(job.previous.lineage), device, drafts, saved)
        self._original = original
        if self.plan.costs:
            job.clock.reserve(self.plan.costs.gate)

    def outcome(self, verdict: KeyboardVerdict) -> Outcome:
        job = self._job
        if verdict.kept and job.recipe.gate:
            scorer = _on_the_newest(job, self._prepared)
            files = job.model.file.path, self._original, self._drafts.of(verdict.kept).file.path
            base, original, remade = (mean(scorer.own_loss(path)[Metric.LOSS]) for path in files)
            if original < base and base - remade < _LEAST_GAIN * (base - original):
                verdict = Verdict(
                    "Trained again with the new lists, it is worse than the last model. Its loss on your "
                    f"messages is {remade:.2f}, against {original:.2f}, and the base's is {base:.2f}."
                )
        return super().outcome(verdict)


def _on_the_newest(job: KeyboardJob, prepared: Prepared) -> Scorer:
    own = job.without_blocked(job.entries[-_TYPED_EXAMPLES:])
    return replace(prepared.gate.scorer, own=own, earlier=job.entries[:-_TYPED_EXAMPLES], words=_TYPED_WORDS)
