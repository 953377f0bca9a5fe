"""What a keyboard's run says of its words, whether it trained or only applied new lists."""

from collections.abc import Sequence

from keytune.data.entry import Entry
from keytune.events import Metric
from keytune.keyboard.app.bar import advice_on_strength
from keytune.keyboard.candidate import KeyboardCandidate, KeyboardVerdict
from keytune.keyboard.job import KeyboardJob
from keytune.keyboard.teaching import CANNOT_TEACH
from keytune.task.task import Outcome

_NO_KEYBOARD = (
    "This is not a keyboard's model, so do not import it into one. "
    "Typos, completions and new words were neither taught nor measured."
)


def outcome_of(
    job: KeyboardJob, verdict: KeyboardVerdict, learned: Sequence[Entry], **details: object
) -> Outcome:
    kept = verdict.kept
    details["against"] = "previous" if job.previous.path else "base"
    if not kept:
        return Outcome(verdict, details=details)
    is_foreign = job.model.keyboard.tokenizer is None
    details["trial_figures"] = kept.stage == 2 and Metric.LOSS in verdict.figures
    unseen = verdict.figures if Metric.LOSS in verdict.figures else {}  # learned text flatters the model
    advice = advice_on_strength({metric: change.after for metric, change in unseen.items()})
    return Outcome(
        verdict,
        learned,
        learned_more=bool(job.dictionary or job.words.teach),
        word_lists=job.words.fingerprint() if kept.new_words else "",
        listed=job.words.digests() if kept.new_words else (),
        notes=[*_word_notes(job, kept), *([_NO_KEYBOARD] if is_foreign else []), *advice],
        details=details | {"new_words": len(kept.new_words.words) if kept.new_words else 0},
    )


def _word_notes(job: KeyboardJob, kept: KeyboardCandidate) -> list[str]:
    if not kept.new_words:
        return [CANNOT_TEACH] if job.words else []
    notes = kept.new_words.notes() if kept.new_words.passed_over or not job.words else []
    if kept.still_offered:
        notes.append(f"Of the blocked words, {len(kept.still_offered)} may still be offered now and then.")
    return notes
