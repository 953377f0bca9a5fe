"""Teaching a person's new words and blocking those they do not want, with the proof by typing."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from keytune.data.batch import Window
from keytune.events import Phase, StatusEvent
from keytune.keyboard.app.app import App, Query, open_app
from keytune.keyboard.app.features import suits_the_app
from keytune.keyboard.app.standing import letters_of
from keytune.keyboard.app.typist import Typist
from keytune.keyboard.candidate import KeyboardCandidate
from keytune.keyboard.figures.scorer import MADE_UP_DICTIONARY
from keytune.keyboard.figures.simulation import spots_in
from keytune.keyboard.job import KeyboardJob
from keytune.keyboard.prepare import Prepared
from keytune.keyboard.rows.typos import habitual_typos
from keytune.keyboard.word_choice import (
    Reason,
    WordChoice,
    WordCounts,
    choose_words,
    known_starts,
    named_words,
)
from keytune.keyboard.words.blocked_words import Faults, WordBlocker
from keytune.keyboard.words.head_fit import HeadFitter
from keytune.keyboard.words.lessons import Lessons, window_of
from keytune.keyboard.words.lookalikes import Lookalikes
from keytune.keyboard.words.new_words import NewWordLessons, kept_windows
from keytune.keyboard.words.usurpers import against_typos, against_usurpers
from keytune.task.candidate import Drafts
from keytune.tokenizers.words import words_in

_KEPT_LINES = 256  # of the person's and of the base's, on which nothing may change
_LINES_A_GLOSSED_ONE = 3
_MIN_WORDS = 5
_MAX_WORDS = 24
_EXAMPLES_A_WORD = 400
_BLOCKING_CONTEXTS = 256
_MAX_FITS = 5  # unless a known word is still replaced
_NAMED_CONTEXTS = 64  # for all the named words together, but from 4 to 16 for each
CANNOT_TEACH = (
    "No word was taught or blocked: that takes a keyboard's model with autocorrect, "
    "and `output` among the targets."
)


def can_teach(job: KeyboardJob, typist: Typist | None) -> bool:
    return bool(typist and suits_the_app(job.model) and job.recipe.adapter.changes_head)


class WordTeacher:
    def __init__(self, job: KeyboardJob, prepared: Prepared, typist: Typist) -> None:
        self._job = job
        self._setup = prepared.setup
        self._tokenizer = job.model.tokenizer
        self._lexicon = prepared.lexicon
        self._typist = typist
        self._dictionary = job.dictionary or MADE_UP_DICTIONARY
        entries = prepared.split.train + prepared.split.held_out
        self._counts = WordCounts(entries)
        self._rng = np.random.default_rng(job.recipe.seed)
        own_lines = [entries[i].lines[0].tokens for i in self._rng.permutation(len(entries))[:_KEPT_LINES]]
        lines = own_lines + (prepared.replay or prepared.general)[:_KEPT_LINES]
        unblocked = [
            line for line in lines if not job.words.blocks_any(self._tokenizer.decode(line.tolist()))
        ]
        self._lines = unblocked or lines
        found = WordChoice()
        if job.practice.teaches_words:
            most = min(_MAX_WORDS, _MIN_WORDS + len(entries) // _EXAMPLES_A_WORD)
            known = set(prepared.lexicon.words(prepared.practised_words))
            surprises = prepared.base.surprises
            found = choose_words(
                self._counts, self._tokenizer, typist, surprises, known, most, job.words.blocks
            )
        self._choice = found.named_first(named_words(job.words.teach, self._counts, self._tokenizer, typist))
        unnamed = (word for word in self._choice.words if word.text not in self._choice.named)
        self._known_starts = known_starts(unnamed, self._tokenizer, prepared.base.surprises)
        typos = habitual_typos(job.entries, self._tokenizer) if job.practice.teaches_words else {}
        self._typos = [pair for pair in typos.items() if all(map(typist.can_type, pair))][:_MAX_WORDS]

    def teach(self, plain: KeyboardCandidate, drafts: Drafts, reserve: float) -> KeyboardCandidate:
        """Fit the head, type on the written file, and fit again until that finds no fault.

        Once fewer than `reserve` seconds are left, it fits again only so that no known word is replaced.
        """
        setup = self._setup
        setup.emit(StatusEvent.of(Phase.MERGING))
        setup.network.write(plain.adapter, plain.scale)  # as it will be merged
        choice = self._choice
        fitter = HeadFitter(setup.network, self._tokenizer.bos, self._kept(), setup.clock.tick)
        blocker = self._blocker()
        reminders: dict[str, Lessons] = defaultdict(Lessons)
        if self._job.words:
            unfitted = App(setup.network, self._tokenizer, self._typist, setup.clock.tick)
            reminders.update(self._missed_in(unfitted, choice))  # so that each length has its lessons
            if blocker:
                blocker.search(unfitted)
        rng = np.random.default_rng(self._job.recipe.seed)
        new_words = NewWordLessons(self._lookalikes.of, self._lines, self._tokenizer, self._typist, rng)
        typos = Lessons()
        fits = 0
        while True:
            more = [reminders[word.text] for word in choice.words] + ([blocker.lessons] if blocker else [])
            candidate = _fitted(fitter, plain, choice, sum(more, new_words.for_choice(choice) + typos))
            fits += 1
            written = drafts.of(candidate, announce=False).file.path
            with open_app(written, self._typist, setup.recipe.threads, setup.clock.tick) as app:
                if fits == 1 and setup.clock.left >= reserve:
                    self._lookalikes.widen(app)
                replaced, at_risk = self._lookalikes.type_on(app, [word.text for word in choice.words])
                missed = [*self._missed_in(app, choice).items(), *self._usurped_in(app, choice)]
                copied = against_typos(self._typos, app, self._tokenizer, self._any_context)
                faults = blocker.search(app) if blocker else Faults(set(), set())
            is_late = setup.clock.left < reserve
            can_improve = (missed or copied.banned or any(faults)) and fits < _MAX_FITS and not is_late
            if not (replaced or can_improve):
                return replace(candidate, still_offered=sorted(faults.offered))
            typos += copied
            for text, lessons in missed:
                reminders[text] += lessons
            if replaced:
                choice = choice.defending(at_risk, replaced.values())
            if replaced and is_late:
                unnamed = (word.text for word in choice.words if word.text not in choice.named)
                choice = choice.without(unnamed, Reason.NO_TIME)

    def _kept(self) -> list[Window]:
        """Words are blocked after a glossary too. If nothing had to stay there, all of it could change."""
        kept = list(kept_windows(self._lines, self._tokenizer, self._typist, self._rng))
        if self._job.words.block:
            some = self._lines[::_LINES_A_GLOSSED_ONE]
            kept += kept_windows(some, self._tokenizer, self._typist, self._rng, self._dictionary)
        return kept

    def _blocker(self) -> WordBlocker | None:
        job = self._job
        if not job.words.block:
            return None
        return WordBlocker(
            job.words,
            spots_in(self._counts.entries),
            [*self._known, *job.words.teach],
            [self._any_context() for _ in range(_BLOCKING_CONTEXTS)],
            self._dictionary,
            self._tokenizer,
            self._typist,
            self._rng,
        )

    def _missed_in(self, app: App, choice: WordChoice) -> dict[str, Lessons]:
        """For each word that the owner has named, the prompts at which it is due and not offered."""
        missed = {}
        each = int(np.clip(_NAMED_CONTEXTS // max(1, len(choice.named)), 4, 16))
        for text, letters in (word for word in choice.words if word.text in choice.named):
            starts = [
                text[:count] for count in letters if text[:count].lower() not in self._lookalikes.of[text]
            ]
            contexts = [self._any_context() for _ in range(each)]
            queries = [Query(context, start) for context in contexts for start in starts]
            tokens = self._tokenizer.encode(text).tolist()
            answers = zip(queries, app.offers(queries), strict=True)
            windows = [
                window_of(app, query, (), tokens) for query, offer in answers if text not in offer.words
            ]
            if windows:
                missed[text] = Lessons(windows)
        return missed

    def _usurped_in(self, app: App, choice: WordChoice) -> Iterator[tuple[str, Lessons]]:
        own = {*self._counts.frequent, *(letters_of(word.text) for word in choice.words)}
        for word in choice.words:
            lessons = against_usurpers(word, app, self._tokenizer, own, self._any_context)
            if lessons.windows:
                yield word.text, lessons

    @cached_property
    def _known(self) -> list[str]:
        """The person's words and the base's."""
        own = (word for word in self._counts.frequent if len(word) > 1 and not self._counts.is_slip(word))
        return list(dict.fromkeys([*own, *self._lexicon.words(), *self._known_starts]))

    @cached_property
    def _lookalikes(self) -> Lookalikes:
        new = [word.text for word in self._choice.words]
        taken = set(map(str.lower, new))
        known = (
            [word for word in self._known if word not in taken and self._typist.can_type(word)] if new else []
        )
        return Lookalikes(new, known, self._tokenizer, self._any_context)

    def _any_context(self) -> str:
        line = self._lines[self._rng.integers(len(self._lines))]
        starts = [0, *(word.start for word in words_in(line, self._tokenizer))]
        return self._tokenizer.decode(line[: self._rng.choice(starts)].tolist())


def _fitted(
    fitter: HeadFitter, plain: KeyboardCandidate, choice: WordChoice, lessons: Lessons
) -> KeyboardCandidate:
    if not (choice.words or lessons.banned):
        return replace(plain, new_words=choice)
    update = fitter.fit(lessons)
    return replace(plain, adapter=plain.adapter.with_head_update(update, plain.scale), new_words=choice)
