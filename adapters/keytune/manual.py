"""Training in a loop of the caller's own."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import numpy as np

from keytune.chat.losses import losses_of
from keytune.chat.windows import fit_documents
from keytune.corpus.corpus import AnyExample, Corpus, require_list
from keytune.data.batch import Batch
from keytune.data.documents import Document
from keytune.data.entry import Entry
from keytune.data.packing import packed, windows
from keytune.data.privacy import Screen
from keytune.engine.learner import StepResult
from keytune.errors import InputError
from keytune.events import Report, ignore
from keytune.export.model_draft import merge
from keytune.export.report import report_on, training_fields
from keytune.export.spec import OutputSpec
from keytune.files.destination import claimed, require_free
from keytune.files.draft import real_path
from keytune.files.record import Record
from keytune.ggml.device import Device
from keytune.keyboard.figures.evaluator import Evaluator
from keytune.model import StrPath, open_model, optional_path
from keytune.settings import Settings, settings_from
from keytune.training.clock import Clock
from keytune.training.memory import AvailableMemory
from keytune.training.scores import mean
from keytune.training.setup import create_learner, create_network, gpu_for
from keytune.tuning.tasks import named_task

Examples = Iterable[AnyExample]
_SCHEDULED = {"steps", "epochs", "warmup", "schedule", "target_loss", "patience", "time_budget", "cpu_share"}
_GUARDED = {"beta", "gate", "max_general_loss", "replay", "anchor"}


class ManualTrainer:
    """A context manager that makes one update a call. Nothing is replayed, scheduled or judged for you.

    `settings` gives the method, the optimiser and the first values of what `train_step` can change.
    """

    def __init__(
        self,
        *,
        model: StrPath | None = None,
        settings: Settings | Mapping[str, Any] | None = None,
        keep_secrets: bool = False,
    ) -> None:
        given = settings_from(settings)
        given.refuse(_SCHEDULED | _GUARDED, "a loop of your own does without it")
        self._screen = Screen(keep_secrets=keep_secrets)
        self._started = datetime.now(UTC)
        self._clock = Clock()
        self._left_out = Counter[str]()
        self._losses: list[float] = []
        self._examples = 0
        self._tokens = 0
        self._step_seconds = 0.0
        self._saved = set[Path]()
        self._closed = False
        with ExitStack() as stack:
            self._base = stack.enter_context(open_model(model))
            task = named_task(self._base, given)
            recipe = replace(task.recipe, gate=False, replay=0, anchor=0, scale=given.scale or 1)
            if given.exact is None:  # as a PyTorch loop would compute, which few GPUs can under ggml
                recipe = replace(recipe, exact=not gpu_for(recipe))
            self._recipe = AvailableMemory(task.memory).fit(recipe)
            device = stack.enter_context(Device(recipe.threads))
            self._network = create_network(device, self._base, recipe, np.random.default_rng(recipe.seed))
            self._learner = create_learner(self._network, self._recipe, self._clock, ignore)
            self._evaluator = Evaluator(self._network, self._base.tokenizer, self._clock.tick)
            self._resources = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        self._resources.close()

    @property
    def device(self) -> str:
        """What has made the steps so far, as in a report."""
        return self._learner.made_by

    def train_step(
        self,
        examples: Examples,
        *,
        lr: float | None = None,
        betas: tuple[float, float] | None = None,
        l1: float | None = None,
        l2: float | None = None,
    ) -> StepResult:
        """One update from the mean loss of all the examples' tokens. A value that is given stays."""
        start = self._clock.seconds
        beta1, beta2 = betas or (None, None)
        changes = {"lr": lr or None, "beta1": beta1, "beta2": beta2, "l1": l1, "l2": l2}
        checked = settings_from(changes).model_dump(include=set(changes), exclude_none=True)
        if lr == 0:  # where a warm-up may start
            checked["lr"] = 0.0
        entries = self._entries(examples, "train on")
        recipe = self._recipe = replace(self._recipe, **checked)
        lines = (line for entry in entries for line in entry.lines)
        rows = list(packed(windows(lines, recipe.context), recipe.context))
        height = recipe.pass_rows
        passes = (rows[first : first + height] for first in range(0, len(rows), height))
        batches = (Batch.of(some, recipe.context, self._base.tokenizer.bos, height) for some in passes)
        result = self._learner.step(batches, recipe.hyperparams(recipe.lr))
        self._losses.append(result.loss)
        self._examples += len(entries)
        self._tokens += result.tokens
        self._step_seconds += self._clock.seconds - start
        return result

    def loss(self, examples: Examples) -> float:
        """In nats a token, as the model is now. Nothing is learned."""
        entries = self._entries(examples, "measure")
        if not any(isinstance(entry.example, Document) for entry in entries):
            return self._evaluator.loss(entries)
        return mean(losses_of(self._network, [entry.lines for entry in entries], self._clock.tick).tally)

    def save(self, output: StrPath, *, adapter: StrPath | None = None, force: bool = False) -> Report:
        """Write the model as it is now, unjudged. Training can go on.

        Without `force`, it replaces no file but those that this trainer has saved.
        """
        self._require_open()
        spec = self._recipe.output(self._base, Path(output), optional_path(adapter))
        paths = [path for path in (spec.model_path, spec.adapter_path) if path]
        with claimed(*paths):
            spec.check()
            for path in paths:
                require_free(path, force or self._saved)
            report = self._write(spec)
        self._saved.update(map(real_path, paths))
        return report

    def _write(self, spec: OutputSpec) -> Report:
        recipe = self._recipe
        seconds = self._clock.seconds
        lineage = self._base.keyboard.lineage.after(self._started, self._examples, self._tokens, seconds)
        with merge(spec, self._network.adapter(), recipe.scale, lineage, self._clock.tick) as draft:
            report = report_on(
                draft.file.path,
                reason="It was trained step by step, and not judged.",
                examples=self._examples,
                tokens=self._tokens,
                left_out=self._left_out,
                seconds=seconds,
                settings={name: value for name, value in recipe.options().items() if name not in _SCHEDULED},
                **training_fields(self._learner, self._losses, self._tokens, self._step_seconds),
            )
            draft.publish(Record.of("tune", report))
        return report

    def _entries(self, examples: Examples, purpose: str) -> list[Entry]:
        self._require_open()
        corpus = Corpus(self._base.tokenizer, self._base.keyboard, self._screen)
        for example in require_list(examples):
            corpus.add(example)
        corpus.require_examples(purpose)
        if corpus.has_documents:
            fit_documents(corpus, self._recipe.context)
        if corpus.notes:  # it was too long, or the template refused it
            raise InputError(f"A step takes its conversations whole. {corpus.notes[0]}")
        self._left_out += corpus.left_out
        return corpus.entries

    def _require_open(self) -> None:
        if self._closed:
            raise InputError("This ManualTrainer is closed. Use it inside its `with` block.")
