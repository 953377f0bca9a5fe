"""A keyboard's model that may be published, with what became of the owner's words in it."""

from collections.abc import Sequence
from dataclasses import dataclass

from keytune.keyboard.words.choice import WordChoice
from keytune.task.candidate import Candidate, Verdict


@dataclass(frozen=True)
class KeyboardCandidate(Candidate):
    stage: int = 1
    new_words: WordChoice | None = None
    """None if teaching them was no part of it."""
    still_offered: Sequence[str] = ()
    """Blocked words that the last search found."""


KeyboardVerdict = Verdict[KeyboardCandidate]


def words_in_model(written: Candidate | None) -> tuple[list[str], dict[str, str], list[str]]:
    """The words that were taught, those passed over with the reason, and the blocked ones still offered."""
    if not (isinstance(written, KeyboardCandidate) and written.new_words):
        return [], {}, []
    choice = written.new_words
    return [word.text for word in choice.words], dict(choice.passed_over), list(written.still_offered)
