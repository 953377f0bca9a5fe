"""The end of a stage: choose the merge scale, write the model, and judge that file."""

from dataclasses import dataclass, replace

from keytune.data.split import MIN_TO_JUDGE
from keytune.events import EvalEvent, Metric, Phase, StatusEvent
from keytune.keyboard.candidate import KeyboardCandidate, KeyboardVerdict
from keytune.keyboard.figures.gate import gain_in, general_harm_in, lost_gain
from keytune.keyboard.figures.validation import Validator
from keytune.keyboard.job import KeyboardJob
from keytune.keyboard.prepare import Prepared
from keytune.keyboard.teaching import WordTeacher
from keytune.task.candidate import Drafts, Verdict
from keytune.training.clock import OutOfTime
from keytune.training.scores import Figures
from keytune.training.state import TrainState

UNJUDGED = "It was not judged, since the gate is off."
_TRIAL = (
    "These figures are a trial model's. The final model went on to learn those examples too, "
    "so it could only be checked for harm."
)
_NO_SCALE = "Even a small share of what it learned harms general text, so nothing would be left of it."


@dataclass(frozen=True)
class Gatekeeper:
    job: KeyboardJob
    prepared: Prepared
    teacher: WordTeacher | None
    drafts: Drafts

    def judge_first(self, state: TrainState) -> KeyboardVerdict:
        setup = self.prepared.setup
        if state.approval and state.stage.number == 2:  # the checkpoint is from the second stage
            approved = KeyboardCandidate(setup.network.adapter(state.best), state.approval.scale)
            return _accepted(approved, state.approval.figures)
        try:
            candidate = self._trained(state)
            if not setup.recipe.gate:
                return Verdict(UNJUDGED, kept=self._written(candidate, state))
            figures, objection = self._examine(candidate)
            # The scale was chosen by losses alone. Typing may show that general text needs a lower one.
            if self._validator and general_harm_in(figures, self.prepared.gate.general_limit):
                candidate = replace(candidate, scale=round(candidate.scale / 2, 3))
                figures, objection = self._examine(candidate)
            if not objection:
                candidate = self._written(candidate, state)
        except OutOfTime:
            return Verdict(setup.clock.complaint, out_of_time=True)
        setup.emit(EvalEvent.of_figures(state.step, figures))
        return Verdict(objection, figures) if objection else _accepted(candidate, figures)

    def judge_second(self, state: TrainState, first: KeyboardVerdict) -> KeyboardVerdict:
        """If this stage did harm, or there is no time to tell, the first one's model is kept."""
        try:
            candidate = self._trained(state)
            figures, objection = self._examine(candidate)
            objection = objection or lost_gain(first.figures, figures)
            if not objection:
                candidate = self._written(candidate, state)
        except OutOfTime:
            why = "There was no time left for its last steps."
            return replace(self._fallen_back(first, why, self.job.clock.complaint), out_of_time=True)
        if objection:
            why = f"Its last steps were dropped, as they did harm. {objection}"
            return self._fallen_back(first, why, objection)
        reason = f"{first.reason} {_TRIAL}" if self.prepared.split.held_out else first.reason
        return Verdict(reason, first.figures | _general(figures), candidate)

    def _fallen_back(self, first: KeyboardVerdict, why: str, refusal: str) -> KeyboardVerdict:
        """The first stage's model lacks the owner's lists, so with lists the run is rejected.

        That model passed, so its figures would not show why.
        """
        if not first.kept or (self.teacher and self.job.words):
            return Verdict(refusal)
        kept = self.teacher.undrilled(first.kept) if self.teacher else first.kept
        return Verdict(f"{first.reason} {why}", first.figures, kept)

    def _written(self, candidate: KeyboardCandidate, state: TrainState) -> KeyboardCandidate:
        """After the stage with the drills, also with what has become of their words."""
        path = self.drafts.of(candidate).file.path
        return self.teacher.checked(candidate, path) if self.teacher and _is_last(state) else candidate

    @property
    def _validator(self) -> Validator | None:
        return None if self.job.practice.fixed_scale else self.prepared.validator

    def _trained(self, state: TrainState) -> KeyboardCandidate:
        setup = self.prepared.setup
        validator = self._validator
        setup.learner.rest()
        scale = state.scale
        if validator and state.stage.number == 1 and self.prepared.split.validation:
            scale = validator.best_scale()
        if validator:
            scale = validator.harmless_scale(scale, is_last=state.stage.number == 2)
        return KeyboardCandidate(setup.network.adapter(), scale, state.stage.number)

    def _examine(self, candidate: KeyboardCandidate) -> tuple[Figures, str | None]:
        draft = self.drafts.of(candidate)
        self.prepared.setup.emit(StatusEvent.of(Phase.JUDGING))
        figures, objection = self.prepared.gate.examine(draft.file.path, self.job.shares_of(Phase.JUDGING))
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
