"""The words that a run teaches and blocks: its drills, and what typing on the written file then finds."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from keytune.events import Phase
from keytune.keyboard.app.app import App, Query, open_app
from keytune.keyboard.app.features import suits_the_app
from keytune.keyboard.app.typist import Typist
from keytune.keyboard.candidate import KeyboardCandidate
from keytune.keyboard.figures.simulation import spots_of
from keytune.keyboard.job import KeyboardJob
from keytune.keyboard.prepare import Prepared
from keytune.keyboard.suggest.word_list import listed_words
from keytune.keyboard.word_lists import ANY_ENDING
from keytune.keyboard.words.choice import NewWord, Reason, WordChoice, choose_words, likely_words, named_words
from keytune.keyboard.words.counts import WordCounts
from keytune.keyboard.words.drills import Drills
from keytune.keyboard.words.typos import habitual_typos

_MIN_WORDS = 5
_MAX_WORDS = 24
_EXAMPLES_A_WORD = 400
_CONTEXTS = 4
_CHECKED_AT_ONCE = 32  # words of each list, between two reports of progress
CANNOT_TEACH = (
    "No word was taught or blocked: that takes a keyboard's model with autocorrect, "
    "and `output` among the targets."
)


def can_teach(job: KeyboardJob, typist: Typist | None) -> bool:
    return bool(typist and suits_the_app(job.model) and job.recipe.adapter.changes_head)


def teacher_for(job: KeyboardJob, prepared: Prepared) -> "WordTeacher | None":
    is_wanted = job.words or job.practice.teaches_words
    typist = prepared.typist
    return WordTeacher(job, prepared, typist) if is_wanted and typist and can_teach(job, typist) else None


class WordTeacher:
    def __init__(self, job: KeyboardJob, prepared: Prepared, typist: Typist) -> None:
        self._job = job
        self._typist = typist
        tokenizer = job.model.tokenizer
        lists = job.words
        entries = prepared.split.train + prepared.split.held_out
        counts = WordCounts(entries)
        found = WordChoice()
        typos = {}
        if job.practice.teaches_words:
            most = min(_MAX_WORDS, _MIN_WORDS + len(entries) // _EXAMPLES_A_WORD)
            common = set(prepared.base_words.words(prepared.practised_words))
            found = choose_words(
                counts, tokenizer, typist, prepared.base.surprises, common, most, lists.blocks
            )
            places = {entry.place for entry in entries}
            habits = habitual_typos(
                [entry for entry in job.entries if entry.place in places], tokenizer
            ).items()
            allowed = (
                pair for pair in habits if all(map(typist.can_type, pair)) and not lists.blocks(pair[1])
            )
            typos = dict(islice(allowed, _MAX_WORDS))
        named = named_words(lists.teach, counts, tokenizer, typist)
        self._choice = found.named_first(named)

        known = prepared.base_words.words() if self._choice.words or lists or typos else []
        stems = (word.removesuffix(ANY_ENDING).lower() for word in lists.block)
        forms = dict.fromkeys([*stems, *filter(lists.blocks, [*counts.uses, *known])])
        spelled = {*counts.uses, *known}
        self._blocked = {word: word in spelled for word in forms if typist.can_type(word)}
        own = (word for word in counts.frequent if len(word) > 1 and not counts.is_slip(word))
        starts = likely_words(found.words, tokenizer, prepared.base.surprises)
        changed = {*self._blocked, *typos, *(word.text.lower() for word in self._choice.words)}
        changed |= _fragments(named.words, job.model.keyboard.languages).difference(counts.frequent)
        kept = [
            word
            for word in dict.fromkeys([*own, *known, *starts])
            if word not in changed and typist.can_type(word)
        ]
        self.drills = Drills(self._choice.words, self._blocked, typos, kept, tokenizer, typist, prepared.rng)

        lines = (tokenizer.decode(line.tolist()) for line in prepared.replay + prepared.general)
        spots = (spot for line in lines for spot in [*spots_of(0, line)][3:4])
        self._contexts = ["", *(spot.context for spot in islice(spots, _CONTEXTS - 1))]

    def checked(self, candidate: KeyboardCandidate, written: Path) -> KeyboardCandidate:
        """With the words that its file does suggest, and the blocked ones that it still does."""
        job = self._job
        job.clock.lift_deadline()  # the model has been judged, and is not thrown away for this
        taught = self._choice.words
        blocked = list(self._blocked)
        contexts = self._contexts if len(blocked) <= _MAX_WORDS else self._contexts[-1:]
        on_share = job.shares_of(Phase.JUDGING)
        longest = max(len(taught), len(blocked))
        missed: list[str] = []
        offered: set[str] = set()
        with open_app(written, self._typist, job.recipe.threads, job.clock.tick) as app:
            for start in range(0, longest, _CHECKED_AT_ONCE):
                if start:
                    on_share(start / longest)
                some = slice(start, start + _CHECKED_AT_ONCE)
                missed += (word.text for word in taught[some] if not self._is_learned(word, app))
                offered |= _offered_for(blocked[some], contexts, app)
        return replace(
            candidate,
            new_words=self._choice.without(missed, Reason.MISSED),
            still_offered=[word for word in self._blocked if word in offered],
        )

    def undrilled(self, first: KeyboardCandidate) -> KeyboardCandidate:
        """The first stage's model, with the words that it lacks for being kept in the second's place."""
        words = (word.text for word in self._choice.words)
        return replace(first, new_words=self._choice.without(words, Reason.DROPPED))

    def _is_learned(self, word: NewWord, app: App) -> bool:
        """In most contexts, it is offered before its last letter, or with it if the word is very short."""
        letters = word.letters[:-1] or word.letters
        queries = [Query(context, word.text[:n].lower()) for context in self._contexts for n in letters]
        offered = {
            q.context
            for q, offer in zip(queries, app.offers(queries), strict=True)
            if word.text in offer.words
        }
        found = [context in offered for context in self._contexts]
        return 2 * sum(found) > len(found)


def _offered_for(words: Sequence[str], contexts: Sequence[str], app: App) -> set[str]:
    """All that the keyboard suggests while they are typed."""
    begun = (Query(context, word[:n]) for context in contexts for word in words for n in range(len(word)))
    return {word.lower() for offer in app.offers(dict.fromkeys(begun)) for word in offer.words}


def _fragments(words: Sequence[NewWord], languages: Iterable[str]) -> set[str]:
    """Their starts that a spelling list lacks. The base takes `qui` for a word, which would hide `quill`."""
    listed = set(listed_words(languages)) if words else set()
    starts = {word.text[:count].lower() for word in words for count in word.letters[:-1]}
    return starts - listed if listed else set()
