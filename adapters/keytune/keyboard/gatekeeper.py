"""The end of a stage: choose the merge scale, teach the new words, write the model, and judge that file."""

from dataclasses import dataclass, replace

from keytune.data.split import MIN_TO_JUDGE
from keytune.events import EvalEvent, Metric, Phase, StatusEvent
from keytune.keyboard.candidate import KeyboardCandidate, KeyboardVerdict
from keytune.keyboard.figures.gate import gain_in, general_harm_in, harm_in
from keytune.keyboard.job import KeyboardJob
from keytune.keyboard.prepare import Prepared
from keytune.keyboard.words.teaching import WordTeacher
from keytune.task.candidate import Drafts, Verdict
from keytune.training.clock import OutOfTime
from keytune.training.scores import Figures
from keytune.training.state import TrainState

_NO_SCALE = "Even a small share of what it learned harms general text, so nothing would be left of it."
_TRIAL = (
    "These figures are a trial model's. The final model went on to learn those examples too, "
    "so it could only be checked for harm."
)


@dataclass(frozen=True)
class Gatekeeper:
    job: KeyboardJob
    prepared: Prepared
    teacher: WordTeacher | None
    drafts: Drafts

    def judge_first(self, state: TrainState) -> KeyboardVerdict:
        setup = self.prepared.setup
        if state.approval and state.stage.number == 2:  # the checkpoint is from the second stage
            approved = KeyboardCandidate(setup.network.adapter(state.best), state.approval.scale, state.scale)
            return _accepted(approved, state.approval.figures)
        try:
            trained = self._trained(state)
            candidate = self._taught(trained, state)
            if not setup.recipe.gate:
                self.drafts.of(candidate)
                return Verdict("It was not judged, since the gate is off.", kept=candidate)
            figures, objection = self._examine(candidate)
            # The scale was chosen by losses alone. Typing may show that general text needs a lower one.
            if not self.job.practice.fixed_scale and general_harm_in(
                figures, self.prepared.gate.general_limit
            ):
                lower = round(trained.scale / 2, 3)
                candidate = self._taught(replace(trained, scale=lower, best_scale=lower), state)
                figures, objection = self._examine(candidate)
        except OutOfTime:
            return Verdict(setup.clock.complaint, out_of_time=True)
        setup.emit(EvalEvent.of_figures(state.step, figures))
        return Verdict(objection, figures) if objection else _accepted(candidate, figures)

    def judge_second(self, state: TrainState, first: KeyboardVerdict) -> KeyboardVerdict:
        """If this stage did harm, or there is no time to tell, the first one's model is kept."""
        try:
            candidate = self._taught(self._trained(state), state)
            figures, objection = self._examine(candidate)
        except OutOfTime:
            reason = f"{first.reason} There was no time left to learn them."
            return self._fall_back(Verdict(reason, first.figures, first.kept, out_of_time=True), state)
        if objection:
            reason = f"{first.reason} They are left unlearned, as learning them did harm. {objection}"
            return self._fall_back(Verdict(reason, first.figures, first.kept), state)
        return Verdict(f"{first.reason} {_TRIAL}", first.figures | _general(figures), candidate)

    def _fall_back(self, first: KeyboardVerdict, state: TrainState) -> KeyboardVerdict:
        """Words are fitted only in the last stage, so the first one's model still lacks the owner's."""
        if not (first.kept and self.teacher and self.job.words):
            return first
        try:
            candidate = self._taught(first.kept, state)
            figures, _ = self._examine(candidate)
        except OutOfTime:
            return Verdict(self.job.clock.complaint, out_of_time=True)
        objection = harm_in(figures, self.prepared.gate.general_limit)
        if objection:
            return Verdict(f"With the words to teach and to block, it does harm. {objection}", figures)
        return replace(first, figures=first.figures | _general(figures), kept=candidate)

    def _trained(self, state: TrainState) -> KeyboardCandidate:
        setup = self.prepared.setup
        validator = None if self.job.practice.fixed_scale else self.prepared.validator
        if _is_last(state):
            setup.learner.finish()
        best_scale = state.scale
        if validator and state.stage.number == 1 and self.prepared.split.validation:
            best_scale = validator.best_scale()
        scale = validator.harmless_scale(best_scale) if validator else best_scale
        return KeyboardCandidate(setup.network.adapter(), scale, best_scale, state.stage.number)

    def _taught(self, candidate: KeyboardCandidate, state: TrainState) -> KeyboardCandidate:
        if not (self.teacher and _is_last(state) and candidate.scale):
            return candidate
        return self.teacher.teach(candidate, self.drafts, state.plan.reserve(stage=2))

    def _examine(self, candidate: KeyboardCandidate) -> tuple[Figures, str | None]:
        draft = self.drafts.of(candidate)
        self.prepared.setup.emit(StatusEvent.of(Phase.JUDGING))
        figures, objection = self.prepared.gate.examine(draft.file.path)
        return figures, objection if candidate.scale else _NO_SCALE


def _is_last(state: TrainState) -> bool:
    return state.stage.number == 2 or not state.plan.second_steps


def _general(figures: Figures) -> Figures:
    """A model's figures on examples that it has since learned would flatter it. These do not."""
    return {metric: change for metric, change in figures.items() if metric.startswith("general")}


def _accepted(candidate: KeyboardCandidate, figures: Figures) -> KeyboardVerdict:
    reason = f"It does no harm, but under {MIN_TO_JUDGE} different examples are too few to show a gain."
    if Metric.LOSS in figures:
        reason = gain_in(figures)
    return Verdict(reason, figures, candidate)
