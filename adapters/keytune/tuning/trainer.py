"""The whole job: examples in, a tuned model out. The command line and the service both call this."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from threading import Event as Flag
from typing import Any, Self

from keytune.corpus.attrition import require_most
from keytune.corpus.corpus import AnyExample, Corpus, as_example, require_list
from keytune.data.example import Correction, Example
from keytune.data.privacy import Screen
from keytune.errors import InputError
from keytune.events import AnswerSample, DoneEvent, NoticeEvent, OnEvent, Report, failure_reported, ignore
from keytune.export.ledger import DIGEST_BYTES, Tally
from keytune.files.destination import Force
from keytune.keyboard.candidate import words_in_model
from keytune.keyboard.job import OwnWords
from keytune.machine import usable_threads
from keytune.model import StrPath, open_model, optional_path
from keytune.privacy.phrase import Phrase
from keytune.settings import Settings, settings_from
from keytune.sources.decoding import free_encoding_tables
from keytune.task.job import Job
from keytune.task.task import Task
from keytune.training.checkpoint import Checkpoint, discard_all, place_for
from keytune.training.clock import Clock, OutOfTime
from keytune.training.memory import AvailableMemory
from keytune.training.recipe import Recipe
from keytune.tuning.base_choice import choose_base
from keytune.tuning.identity import job_name
from keytune.tuning.imported import Imported, having_to_beat
from keytune.tuning.replacing import Deleted, with_its_rival
from keytune.tuning.request import Request
from keytune.tuning.run import run
from keytune.tuning.tasks import choose_task, likely_task


def tune(
    examples: Iterable[AnyExample],
    *,
    output: StrPath,
    model: StrPath | None = None,
    settings: Settings | Mapping[str, Any] | None = None,
    on_event: OnEvent | None = None,
    adapter: StrPath | None = None,
    follows: StrPath | None = None,
    cancel: Flag | None = None,
    forget: Iterable[str | Phrase] = (),
    keep_secrets: bool = False,
    follows_adapter: StrPath | None = None,
    checkpoint: StrPath | None = None,
    spent_s: float = 0.0,
    dictionary: Iterable[str] = (),
    teach: Iterable[str] | None = None,
    block: Iterable[str] | None = None,
    valid: Iterable[AnyExample] = (),
    from_adapter: StrPath | None = None,
    allow: Iterable[str] = (),
    ledger: StrPath | None = None,
    force: Force = False,
) -> Report:
    """Tune a model, and write it if the report is `accepted`. The arguments are those of `Trainer`."""
    with ExitStack() as stack:
        with failure_reported(on_event):
            require_list(examples)
            trainer = Trainer(
                output=output,
                model=model,
                settings=settings,
                on_event=on_event,
                adapter=adapter,
                follows=follows,
                cancel=cancel,
                forget=forget,
                keep_secrets=keep_secrets,
                follows_adapter=follows_adapter,
                checkpoint=checkpoint,
                spent_s=spent_s,
                dictionary=dictionary,
                teach=teach,
                block=block,
                valid=valid,
                from_adapter=from_adapter,
                allow=allow,
                ledger=ledger,
                force=force,
            )
            stack.enter_context(trainer)
            for example in examples:
                trainer.add_example(example)
        return trainer.train()


class Trainer:
    """The job in steps. Making one checks the model and the settings, and claims the destinations.

    Args:
        output: where the merged GGUF goes. It appears whole or not at all. A file that is there is
            replaced only by a model that is judged against it, or with `force`.
        model: the base GGUF, which is never written to. By default, the starter, or an older starter if
            `follows`, `from_adapter` or `checkpoint` was made on that.
        settings: the training options.
        on_event: called with each event, on the thread that calls `train`.
        adapter: where to save the adapter too, as a LoRA for llama.cpp. After full training it holds
            whole tensors, and serves only as a later run's `follows_adapter`.
        follows: an earlier result from the same base. The output must beat it, and continues its history.
            But if its adapter or `ledger` shows that it has learned examples which are now gone, the run
            starts again and must only beat the base. By default, it is an output that they describe.
        cancel: set it from any thread to stop the job with `Cancelled`.
        forget: phrases. An example that holds one is left out, here and in any run that follows this one
            with its adapter or its `ledger`.
        keep_secrets: train also on examples that seem to hold a password, a card number or the like.
            Without it, a run that would leave out most of its examples raises `InputError`.
        follows_adapter: the adapter of `follows`. The run goes on from it if that run was cut short, or if
            there is no time to start afresh.
        checkpoint: a file in which to keep the run's state. The same job, cancelled or killed, goes on from
            it and ends with the same weights. It is deleted once there is a report.
        spent_s: seconds of the `time_budget` that are gone already. The rest starts to run now.
        dictionary: the words in the keyboard's personal dictionary. The model is trained and judged with
            them before its prompts, as the keyboard will put them.
        teach: words to offer after their first letters, whether or not an example has them.
        block: words not to offer unless they are typed out. `damn*` stands for damn with any ending.
            Give both lists whole each time, and an empty one to take them back. If they are not those of
            `follows`, the run does not wait for new examples.
        valid: for a run on chats, the examples to validate and to judge on. Then no others are held out.
        from_adapter: a PEFT folder, or a LoRA for llama.cpp, to go on from. It sets the rank, alpha and
            targets, and the output must beat it. keytune's own is refused if the examples are its own with
            some taken out, since it would carry those on.
        allow: phrases that an earlier run was told to forget, to be learned again.
        ledger: a file in which to keep digests of what the output has learned, as its adapter does. With
            either, the next run to the same output can be judged against it.
        force: replace what is at the destinations, judged against it or not. Or a list of those that may go.
    """

    def __init__(
        self,
        *,
        output: StrPath,
        model: StrPath | None = None,
        settings: Settings | Mapping[str, Any] | None = None,
        on_event: OnEvent | None = None,
        adapter: StrPath | None = None,
        follows: StrPath | None = None,
        cancel: Flag | None = None,
        forget: Iterable[str | Phrase] = (),
        keep_secrets: bool = False,
        follows_adapter: StrPath | None = None,
        checkpoint: StrPath | None = None,
        spent_s: float = 0.0,
        dictionary: Iterable[str] = (),
        teach: Iterable[str] | None = None,
        block: Iterable[str] | None = None,
        valid: Iterable[AnyExample] = (),
        from_adapter: StrPath | None = None,
        allow: Iterable[str] = (),
        ledger: StrPath | None = None,
        force: Force = False,
    ) -> None:
        settings = settings_from(settings)
        self._words = OwnWords.of(dictionary, teach, block)
        self._emit = on_event or ignore
        threads = usable_threads(settings.threads)
        self._clock = Clock(cancel, settings.time_budget, settings.cpu_share, spent_s, threads)
        if from_adapter is not None and follows is not None:
            raise InputError("A run goes on from the last run or from an adapter, and not from both.")
        model = choose_base(model, follows=follows, from_adapter=from_adapter, checkpoint=checkpoint)
        with ExitStack() as stack:
            base = stack.enter_context(open_model(model))
            self._request = Request(
                model=base,
                settings=settings,
                output=Path(output),
                adapter=optional_path(adapter),
                checkpoint=optional_path(checkpoint),
                ledger=optional_path(ledger),
                force=force,
                follows=optional_path(follows),
                follows_adapter=optional_path(follows_adapter),
                imported=None if from_adapter is None else Imported.read(Path(from_adapter), base),
            )
            self._claims = stack.enter_context(ExitStack())
            self._claims.enter_context(self._request.claim())
            self._arrange_for(likely_task(base, settings, self._words))
            previous = self._arranged.previous
            self._words.require_lists_after(previous)
            screen = Screen(_still_forgotten(previous.forgotten, forget, allow), keep_secrets)
            if self._request.imported:
                self._request.imported.require_without(screen.phrases)
            self._words = self._words.screened(screen)
            self._corpus = Corpus(base.tokenizer, base.keyboard, screen)
            self._valid = Corpus(base.tokenizer, base.keyboard)
            for example in require_list(valid):
                self._valid.add(example)
            self._resources = stack.pop_all()
        self._closed = False
        self._has_trained = False
        self._is_late = False
        self._tally = None if previous.ledger is None else Tally(previous.ledger)
        self.forgotten = screen.phrases
        """The phrases that are left out, those of the run that it follows included."""
        self.started_again = False
        """After `train`, whether the model that it followed knew deleted text, and was set aside for that."""
        self.new_words: list[str] = []
        """After `train`, the words that were taught. They are the person's text, so no report has them."""
        self.passed_over: dict[str, str] = {}
        """Likewise, the words that the model lacks and that were not taught, each with the reason."""
        self.still_offered: list[str] = []
        """Likewise, the blocked words that the written model was last seen to offer."""
        self.answers: list[AnswerSample] = []
        """Likewise, after a run on chats, a few held-out prompts with the answers before and after."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        self._resources.close()

    @property
    def memory_needed(self) -> int:
        """About the most bytes that the process will hold, apart from the text."""
        return self._task.memory.needed(self._arranged.recipe)

    @property
    def disk_needed(self) -> int:
        """At least as many bytes as the model and the adapter will take."""
        return self._arranged.output.size + 2 * DIGEST_BYTES * len(self._corpus.entries)

    def add_example(self, text: AnyExample, *, learned: bool | None = None) -> bool:
        """Whether it will be used: not if it is blank, private, or in a language that the model lacks.

        Add examples in the order they arrived. `learned` says that the `follows` model trained on this
        one, so it can prove nothing about a gain. By default, its adapter or the `ledger` says which.
        """
        try:
            self._clock.tick()
        except OutOfTime:  # train() reports it
            self._is_late = True
            return False
        example = as_example(text)
        return self._corpus.add(example, self._is_learned(example) if learned is None else learned)

    def train(self) -> Report:
        """Train on every example added so far, judge, and write. The last event is always `done`."""
        with failure_reported(self._emit), self._claims:  # whoever hears `done` may start the next run
            if self._closed:
                raise InputError("This Trainer is closed. Call train() inside its `with` block.")
            if self._has_trained:
                self._claims.enter_context(self._request.claim())
                self._arrange_for(self._task)
            self._has_trained = True
            job = self._job()
            free_encoding_tables()
            with having_to_beat(self._request.imported, job) as job:
                result = run(self._task, job)
        self.new_words, self.passed_over, self.still_offered = words_in_model(result.written)
        self.answers = list(result.answers)
        self._emit(DoneEvent.of_report(result.report))
        job.checkpoint.discard()
        if result.report.accepted and self._request.checkpoint:
            discard_all(self._request.checkpoint)
        return result.report

    def _arrange_for(self, task: Task, recipe: Recipe | None = None) -> None:
        self._task = task
        self._arranged = self._request.arrange(recipe or task.recipe, task.memory)

    def _job(self) -> Job:
        """Now that all examples are there, choose the task and settle what it is given."""
        request = self._request
        corpus = self._corpus
        deleted = self._deleted()
        corpus.sort_out_languages(request.settings.keep_languages)
        task = choose_task(request.model, request.settings, self._words, corpus)
        self._arrange_for(task, task.take_examples(corpus, self._valid))
        if corpus.entries and not self._is_late:  # with none, the task may still have work
            require_most(corpus.dropped, len(corpus.entries))
        job = Job(
            recipe=AvailableMemory(task.memory).fit(self._arranged.recipe),
            corpus=corpus,
            entries=corpus.oldest_first(),
            valid=self._valid.entries,
            previous=self._arranged.previous,
            output=self._arranged.output,
            clock=self._clock,
            checkpoint=Checkpoint(None, ""),
            emit=self._emit,
        )
        if request.checkpoint:
            job = replace(job, checkpoint=self._checkpoint_of(job, request.checkpoint))
        job = with_its_rival(job, task, request, deleted)
        if deleted:
            self._announce_new_start(deleted)
        return job

    def _checkpoint_of(self, job: Job, path: Path) -> Checkpoint:
        name = job_name(path, job, self._task, self._valid)
        return Checkpoint(place_for(name, path, self._request.force), name)

    def _deleted(self) -> Deleted:
        if self._is_late:  # not every example was read
            return Deleted()
        if self._request.imported:
            self._request.imported.require_nothing_deleted(self._corpus.entries + self._valid.entries)
        return Deleted.since(self._arranged.previous, self._corpus)

    def _announce_new_start(self, deleted: Deleted) -> None:
        self.started_again = True
        note = f"The last model {deleted}, so this run starts again from the base."
        self._corpus.add_notes([note])
        self._emit(NoticeEvent(message=note))

    def _is_learned(self, example: Example | Correction) -> bool:
        if self._tally:
            return self._tally.is_learned(example)
        return self._corpus.given in self._arranged.previous.resume_point.spans


def _still_forgotten(
    earlier: Iterable[Phrase], forget: Iterable[str | Phrase], allow: Iterable[str]
) -> list[str | Phrase]:
    """Digests come first, so that a phrase which is given again keeps the digest that it has."""
    given = [*earlier, *([forget] if isinstance(forget, str) else forget)]
    allowed = [allow] if isinstance(allow, str) else list(allow)
    digests = [each for each in given if isinstance(each, Phrase) and not any(map(each.is_of, allowed))]
    return [*digests, *(each for each in given if isinstance(each, str))]
