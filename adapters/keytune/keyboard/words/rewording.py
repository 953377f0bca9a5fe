"""A run that only applies new lists of words to the last model. It needs no new examples."""

from dataclasses import replace
from pathlib import Path

from keytune.events import EvalEvent, Metric, Phase, StatusEvent
from keytune.keyboard.candidate import KeyboardCandidate, KeyboardVerdict
from keytune.keyboard.figures.gate import harm_in
from keytune.keyboard.job import KeyboardJob
from keytune.keyboard.prepare import Prepared
from keytune.keyboard.words.teaching import CANNOT_TEACH, WordTeacher, can_teach
from keytune.task.candidate import Drafts, Verdict
from keytune.training.scores import Figures, compare

_GENERAL_LIMIT = 0.02  # over the current model's loss
_TYPED_EXAMPLES = 200


def reword(job: KeyboardJob, prepared: Prepared, drafts: Drafts) -> KeyboardVerdict:
    """The adapter's gain was proved when it was trained, so the gate looks for harm alone."""
    if not (prepared.typist and can_teach(job, prepared.typist)):
        return Verdict(CANNOT_TEACH)
    teacher = WordTeacher(job, prepared, prepared.typist)
    previous = job.previous
    adapter = prepared.setup.network.adapter(previous.parameters)
    candidate = teacher.teach(KeyboardCandidate(adapter, previous.scale, previous.scale), drafts, reserve=0)
    if not job.recipe.gate:
        return Verdict(
            "Only its words have changed. It was not judged, since the gate is off.", kept=candidate
        )

    figures, objection = _examine(job, prepared, previous.path or job.model.file.path, candidate, drafts)
    job.emit(EvalEvent.of_figures(0, figures))
    if objection:
        return Verdict(objection, figures)
    return Verdict("Only its words have changed, and that does no harm.", figures, candidate)


def judge_remade(
    job: KeyboardJob, prepared: Prepared, drafts: Drafts, verdict: KeyboardVerdict, original: Path
) -> KeyboardVerdict:
    """A model that was trained again for its lists' sake must also do no harm beside the original."""
    if not verdict.kept:
        return verdict
    _, objection = _examine(job, prepared, original, verdict.kept, drafts)
    if objection:
        return Verdict(f"Trained again with the new lists, it is worse than the last model. {objection}")
    return replace(verdict, reason=f"{verdict.reason} Beside the last model, the new lists do no harm.")


def _examine(
    job: KeyboardJob, prepared: Prepared, rival: Path, candidate: KeyboardCandidate, drafts: Drafts
) -> tuple[Figures, str | None]:
    job.emit(StatusEvent.of(Phase.JUDGING))
    own = job.without_blocked(job.entries[-_TYPED_EXAMPLES:])
    scorer = replace(prepared.gate.scorer, own=own, earlier=job.entries[:-_TYPED_EXAMPLES])
    figures = compare(scorer.scores(rival), scorer.scores(drafts.of(candidate).file.path))
    figures.pop(Metric.LOSS, None)  # on text that it has learned, that shows nothing
    return figures, harm_in(figures, job.recipe.max_general_loss or _GENERAL_LIMIT)
