"""What a run has to beat, and when it may take the place of the model that it follows.

As a rule it has to beat that model. But one that knows deleted text is no rival and nothing to build on: the
run then starts again from the base, and has only to beat the base.
"""

from dataclasses import dataclass
from typing import Self

from keytune.corpus.corpus import Corpus
from keytune.data.privacy import FORGOTTEN
from keytune.data.split import MIN_TO_JUDGE, unseen
from keytune.errors import DestinationError
from keytune.files.destination import HOW_TO_FORCE
from keytune.task.job import Job
from keytune.task.previous import PreviousRun
from keytune.task.task import Task
from keytune.tuning.request import Request

_OTHERWISE = f"Choose another name, or replace it with {HOW_TO_FORCE}."


@dataclass(frozen=True)
class Deleted:
    """What the last model has learned, or may have, and this run is not given."""

    examples: int = 0
    """How many are known to be missing."""
    by_phrases: bool = False
    """Whether new phrases to forget are the whole cause."""

    @classmethod
    def since(cls, previous: PreviousRun, corpus: Corpus) -> Self:
        point = previous.resume_point
        if not point.kind:  # nothing is known of it
            return cls()
        ledger = point.ledger
        has_new_phrases = not point.has_left_out(corpus.screen.phrases)
        if ledger is None:  # 0.1.0 and 0.1.1 knew the examples only by their places
            missing = max(0, point.learned[1] - corpus.given)
        else:
            missing = ledger.missing_from(entry.example for entry in corpus.entries)
        if not missing and ledger and ledger.complete:  # so it has learned nothing with the phrases
            return cls()
        return cls(missing, has_new_phrases and missing <= corpus.left_out[FORGOTTEN])

    def __bool__(self) -> bool:
        return bool(self.examples or self.by_phrases)

    def __str__(self) -> str:
        if not self.examples:
            return "may have learned a phrase that is to be forgotten"
        if self.examples == 1:
            return "has learned an example that is now gone or forgotten"
        return f"has learned {self.examples:,} examples that are now gone or forgotten"


def with_its_rival(job: Job, task: Task, request: Request, deleted: Deleted) -> Job:
    """The job as it will run. It refuses one that would replace the output without the right to."""
    if deleted:
        anew = job.from_the_base(job.model.keyboard.lineage)
        if request.keeps_output:
            _require_right_to_replace(anew, request, job.previous, deleted)
        return anew
    cause = task.cause_to_start_again(job)
    if cause and request.keeps_output:
        raise DestinationError(
            f"{cause}, and no adapter or ledger says what {request.output} has learned. "
            f"A new model cannot be judged against it, so it is kept. {_OTHERWISE}"
        )
    return job.from_the_base(job.previous.lineage) if cause else job


def _require_right_to_replace(job: Job, request: Request, rival: PreviousRun, deleted: Deleted) -> None:
    """Unjudged against the output, a run replaces it only to be rid of deleted text, and only when asked to.

    Otherwise a wrong file would cost a good model.
    """
    output = request.output
    if request.follows is None and not deleted.by_phrases:
        raise DestinationError(
            f"{output} {deleted}, so it is kept. Check that you gave all your files. If you mean to be rid "
            "of that text, add --continue (in Python, follows): the model is then lost, and replaced by "
            f"one that knows only these files and has only to beat the base. {_OTHERWISE}"
        )
    had = rival.resume_point.learned[1] if rival.ledger is None else rival.ledger.examples
    count = len(unseen(job.entries))
    may_be_wrong_file = not deleted.by_phrases and 2 * deleted.examples > had
    if may_be_wrong_file and count < MIN_TO_JUDGE <= had:
        raise DestinationError(
            f"{output} {deleted}. It is kept all the same, since a new model needs {MIN_TO_JUDGE} different "
            f"examples to show that it beats the base, and there are {count}. {_OTHERWISE}"
        )
