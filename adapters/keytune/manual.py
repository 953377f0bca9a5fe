"""Training in a loop of the caller's own."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import numpy as np

from keytune.data.batch import Batch
from keytune.data.corpus import Corpus, Entry, as_example, require_list
from keytune.data.example import Correction, Example
from keytune.data.packing import packed, windows
from keytune.data.privacy import Screen
from keytune.engine.learner import StepResult
from keytune.engine.network import Network
from keytune.errors import InputError
from keytune.evaluation.evaluator import Evaluator
from keytune.events import Report
from keytune.files.record import Record
from keytune.ggml.device import Device
from keytune.merge.adapter_file import NO_BOOKMARK
from keytune.merge.outputs import Outputs
from keytune.merge.report import report_on
from keytune.model import StrPath, open_model
from keytune.settings import Settings, settings_from
from keytune.training.equipment import fresh_adapter, learner_for
from keytune.training.loop import summary_of
from keytune.training.memory import within_memory
from keytune.training.recipe import make_recipe

Examples = Iterable[str | Example | Correction]
_SCHEDULED = {"steps", "epochs", "warmup", "schedule", "target_loss", "patience", "time_budget", "cpu_share"}
_GUARDED = {"gate", "replay", "anchor"}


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
        self._screen, self._left_out = Screen(keep_secrets=keep_secrets), Counter[str]()
        self._notes = list[str]()
        self._started, self._start = datetime.now(UTC), time.monotonic()
        self._losses, self._examples, self._tokens, self._step_seconds = list[float](), 0, 0, 0.0
        with ExitStack() as stack:
            base = self._base = stack.enter_context(open_model(model))
            recipe = replace(
                make_recipe(given, base.shape), gate=False, replay=0, anchor=0, scale=given.scale or 1
            )
            recipe = self._recipe = within_memory(base, recipe)
            device, rng = stack.enter_context(Device(recipe.threads)), np.random.default_rng(recipe.seed)
            self._network = Network(device, base.file, base.shape, fresh_adapter(base, recipe, rng))
            self._learner = learner_for(
                self._network, recipe, lambda notice: self._notes.append(str(notice)), lambda: None
            )
            self._evaluator = Evaluator(self._network, base.tokenizer, lambda: None)
            self._resources, self._closed = stack.pop_all(), False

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
        start, (beta1, beta2) = time.monotonic(), betas or (None, None)
        changes = {"lr": lr or None, "beta1": beta1, "beta2": beta2, "l1": l1, "l2": l2}
        checked = settings_from(changes).model_dump(include=set(changes), exclude_none=True)
        if lr == 0:  # where a warm-up may start
            checked["lr"] = 0.0
        entries = self._entries(examples, "train on")
        recipe = self._recipe = replace(self._recipe, **checked)
        each, context = recipe.pass_rows, recipe.context
        rows = list(packed(windows((line for entry in entries for line in entry.lines), context), context))
        batches = (
            Batch.of(rows[at : at + each], context, self._base.tokenizer.bos, each)
            for at in range(0, len(rows), each)
        )
        result = self._learner.step(batches, recipe.hyperparams(recipe.lr))
        self._losses.append(result.loss)
        self._examples, self._tokens = self._examples + len(entries), self._tokens + result.tokens
        self._step_seconds += time.monotonic() - start
        return result

    def loss(self, examples: Examples) -> float:
        """In nats a token, as the model is now. Nothing is learned."""
        return self._evaluator.loss(self._entries(examples, "measure"))

    def save(self, output: StrPath, *, adapter: StrPath | None = None) -> Report:
        """Write the model as it is now, unjudged. Training can go on."""
        self._require_open()
        recipe, seconds = self._recipe, time.monotonic() - self._start
        outputs = Outputs(self._base, recipe, Path(output), None if adapter is None else Path(adapter))
        outputs.check(None)
        lineage = self._base.keyboard.lineage.after(self._started, self._examples, self._tokens, seconds)
        with outputs.draft(
            self._network.adapter(), recipe.scale, lineage, NO_BOOKMARK, lambda: None
        ) as draft:
            report = report_on(
                draft.path,
                reason="It was trained step by step, and not judged.",
                examples=self._examples,
                tokens=self._tokens,
                left_out=self._left_out,
                device=self.device,
                notes=self._notes,
                seconds=seconds,
                settings={name: value for name, value in recipe.options().items() if name not in _SCHEDULED},
                **summary_of(self._losses, self._tokens, self._step_seconds),
            )
            draft.publish(Record.of("tune", report))
        return report

    def _entries(self, examples: Examples, purpose: str) -> list[Entry]:
        self._require_open()
        corpus, private = Corpus(self._base.tokenizer, self._base.keyboard), Counter[str]()
        for example in map(as_example, require_list(examples)):
            if reason := self._screen.reason(example):
                private[reason] += 1
            else:
                corpus.add(example)
        corpus.require_examples(purpose, private.total())
        self._left_out += private
        return corpus.entries

    def _require_open(self) -> None:
        if self._closed:
            raise InputError("This ManualTrainer is closed. Use it inside its `with` block.")
