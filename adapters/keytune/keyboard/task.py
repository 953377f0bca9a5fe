"""The keyboard task, as the run sees it."""

from collections.abc import Sequence
from dataclasses import replace

from keytune.corpus.corpus import Corpus
from keytune.data.split import unseen
from keytune.errors import InputError
from keytune.events import Report
from keytune.ggml.device import Device
from keytune.keyboard.app.features import suits_the_app, typist_of
from keytune.keyboard.candidate import KeyboardCandidate
from keytune.keyboard.course import KeyboardCourse
from keytune.keyboard.job import KeyboardJob, OwnWords
from keytune.keyboard.memory import keyboard_memory
from keytune.keyboard.presets import PRESETS, defaults_of, practice_for
from keytune.keyboard.rewording import RemakingCourse, RewordingCourse
from keytune.keyboard.rows.messages import as_messages
from keytune.keyboard.teaching import CANNOT_TEACH, can_teach
from keytune.keyboard.word_lists import WordLists
from keytune.model import Model
from keytune.settings import Settings
from keytune.task.candidate import Drafts
from keytune.task.job import Job
from keytune.task.task import Course, Outcome, Prepare, Release, Task
from keytune.training.checkpoint import Saved
from keytune.training.recipe import Recipe, make_recipe


class KeyboardTask(Task):
    def __init__(self, model: Model, settings: Settings, words: OwnWords) -> None:
        self._practice = practice_for(settings, model)
        self._settings = settings
        self._dictionary = words.dictionary
        self._lists = words.lists or WordLists()
        self.recipe = make_recipe(PRESETS[settings.preset], settings, model)
        memory = keyboard_memory(model, teaches=self._practice.teaches_words and suits_the_app(model))
        self.memory = replace(memory, advice="Lower context or rank, or use the classic preset.")

    @staticmethod
    def is_asked_for(settings: Settings, words: OwnWords) -> bool:
        """Whether something is given that only this task has."""
        has_options = settings.replay is not None or settings.max_general_loss is not None
        return settings.preset == "classic" or has_options or bool(words)

    @property
    def facts(self) -> dict[str, object]:
        return vars(self._practice) | {"dictionary": self._dictionary, "words": self._lists}

    def recipe_in(self, release: Release) -> dict[str, object]:
        return defaults_of(release, self._settings)

    def take_examples(self, corpus: Corpus, valid: Corpus) -> Recipe:
        if valid.given:
            raise InputError("valid: it is for a run on chats. One on messages holds out the newest.")
        self._settings.refuse({"beta"}, "it is for preference pairs")
        corpus.entries = as_messages(corpus)
        return self.recipe

    def cause_to_start_again(self, job: Job) -> str | None:
        """A model that can be neither given new lists, nor made again, nor beaten on new examples."""
        job = self._with_words(job)
        last = job.previous
        is_known = last.parameters or last.ledger or any(entry.learned for entry in job.entries)
        if not (job.has_other_words and last.path) or is_known:
            return None
        return "The lists of words have changed" if len(unseen(job.entries)) < job.examples_to_judge else None

    def require_work(self, job: Job) -> None:
        """New lists need no examples. Examples in other languages get a report that says so."""
        if not (self._with_words(job).has_other_words or job.corpus.other_locales):
            super().require_work(job)

    def prepare(
        self, job: Job, device: Device, drafts: Drafts, saved: Saved | None
    ) -> Course[KeyboardCandidate] | Outcome:
        job = self._with_words(job)
        if _can_train(job):
            return KeyboardCourse(job, device, drafts, saved)
        if job.has_other_words:  # the owner's lists do not wait for a gain
            return _apply_lists(job, device, drafts, saved)
        if job.corpus.other_locales and not job.entries:
            return Outcome.rejected("Each example's `locale` is a language that the model lacks.")
        return Outcome.rejected(
            f"There are too few new examples to judge by: {len(unseen(job.entries))} of the "
            f"{job.examples_to_judge} needed. "
            "They count toward the next run, but copies of earlier ones do not."
        )

    def fallback(self, job: Job, rejected: Report) -> Prepare | None:
        """If the new messages were not learned, new lists are still applied."""
        job = self._with_words(job)
        if not (job.has_other_words and _can_train(job)):
            return None
        notes = [f"The new messages were not learned. {rejected.reason}"]
        return lambda job, device, drafts, saved: _apply_lists(
            self._with_words(job), device, drafts, saved, notes
        )

    def _with_words(self, job: Job) -> KeyboardJob:
        """An adapter cannot unlearn a word that has been taken off a list, so no run goes on from it."""
        if not self._lists.covers(job.previous.resume_point.listed):
            job = replace(job, previous=replace(job.previous, parameters=[], scale=1))
        return KeyboardJob(
            **vars(job), practice=self._practice, dictionary=self._dictionary, words=self._lists
        )


def _apply_lists(
    job: KeyboardJob, device: Device, drafts: Drafts, saved: Saved | None, notes: Sequence[str] = ()
) -> Course[KeyboardCandidate] | Outcome:
    """To the last model's adapter. Without that, the model is trained again."""
    last = job.previous
    if not can_teach(job, typist_of(job.model)):
        return replace(Outcome.rejected(CANNOT_TEACH), notes=notes, details={"words_only": True})
    if last.path and not last.parameters and any(entry.learned for entry in job.entries):
        return RemakingCourse(job, last.path, device, drafts, saved)
    return RewordingCourse(job, device, drafts, saved, notes)


def _can_train(job: KeyboardJob) -> bool:
    """A run that has to beat a tuned model needs enough examples which that has not seen."""
    has_rival = job.recipe.gate and job.previous.path
    return bool(job.entries) and (not has_rival or len(unseen(job.entries)) >= job.examples_to_judge)
