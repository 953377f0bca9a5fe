"""The whole job: examples in, a tuned model out. The command line and the service both call this."""

import statistics
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from threading import Event as Flag
from typing import Any, Self

from pydantic import ValidationError

from keytune.data.corpus import Corpus
from keytune.data.example import Example
from keytune.errors import Cancelled, InputError
from keytune.evaluation.compatibility import keyboard_problems
from keytune.events import DoneEvent, OnEvent, Phase, Report, RunStatus, StatusEvent, StepEvent
from keytune.merge.outputs import Outputs
from keytune.model import StrPath, open_model
from keytune.settings import Settings, explain
from keytune.training.loop import train_adapter
from keytune.training.recipe import make_recipe


def tune(
    examples: Iterable[str | Example],
    *,
    output: StrPath,
    model: StrPath | None = None,
    settings: Settings | Mapping[str, Any] | None = None,
    on_event: OnEvent | None = None,
    adapter: StrPath | None = None,
    follows: StrPath | None = None,
    cancel: Flag | None = None,
) -> Report:
    """Tune a model on some examples and write the result. The arguments are those of `Trainer`."""
    with ExitStack() as stack:
        with _failure_reported(on_event):
            if isinstance(examples, str | bytes | Mapping) or not isinstance(examples, Iterable):
                raise InputError(
                    f"examples must be a list of strings, not {type(examples).__name__}. "
                    "For a file, use read_examples."
                )
            trainer = Trainer(
                output=output,
                model=model,
                settings=settings,
                on_event=on_event,
                adapter=adapter,
                follows=follows,
                cancel=cancel,
            )
            stack.enter_context(trainer)
            for example in examples:
                trainer.add_example(example)
        return trainer.train()


class Trainer:
    """The job in steps. Making one checks the model, the settings and the destinations.

    Args:
        output: where the merged GGUF goes. It appears whole or not at all.
        model: the base GGUF, which is never written to. By default, the starter.
        settings: the training options.
        on_event: called with each event, on the thread that calls `train`.
        adapter: where to save the adapter too, as a LoRA for llama.cpp.
        follows: an earlier result from the same base, whose count and history the output continues.
        cancel: set it from any thread to stop the job with `Cancelled`.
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
    ) -> None:
        self._emit, self._cancel = on_event or (lambda _: None), cancel or Flag()
        try:
            settings = Settings.model_validate(settings or {})
        except ValidationError as error:
            raise InputError(explain(error.errors())) from None
        with ExitStack() as stack:
            self._model = stack.enter_context(open_model(model))
            self._recipe = make_recipe(settings, self._model.shape)
            adapter_path = None if adapter is None else Path(adapter)
            self._outputs = Outputs(self._model, self._recipe, Path(output), adapter_path)
            self._outputs.check()
            self._lineage = self._model.keyboard.lineage
            if follows is not None:
                with open_model(follows) as earlier:
                    self._lineage = earlier.keyboard.lineage
            self._resources = stack.pop_all()
        self._corpus, self._skipped, self._closed = Corpus(self._model.tokenizer), 0, False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        self._resources.close()

    def add_example(self, text: str | Example) -> bool:
        """Whether it will be trained on: not if it is blank, or in a language that the model lacks."""
        self._check_cancel()
        example = text if isinstance(text, Example) else Example(text)
        if not isinstance(example.text, str):
            raise InputError(f"An example must be a string, not {type(example.text).__name__}.")
        added = self._model.keyboard.knows(example.locale) and self._corpus.add(example.text)
        self._skipped += not added
        return added

    def train(self) -> Report:
        """Train on every example added so far, merge, and write. The last event is always `done`."""
        with _failure_reported(self._emit):
            report = self._run()
        self._emit(DoneEvent(status=RunStatus.SUCCEEDED, report=report))
        return report

    def _run(self) -> Report:
        corpus, steps = self._corpus, list[StepEvent]()
        if self._closed:
            raise InputError("This Trainer is closed. Call train() inside its `with` block.")
        if not corpus.examples:
            reason = f": all {self._skipped} are blank or in a language that the model lacks"
            raise InputError(f"There are no examples to train on{reason if self._skipped else ''}.")
        started, clock = datetime.now(UTC), time.perf_counter()

        def on_step(event: StepEvent) -> None:
            if not steps:
                self._enter(Phase.TRAINING)
            steps.append(event)
            self._emit(event)

        self._enter(Phase.PREPARING)
        adapter = train_adapter(self._model, corpus.lines, self._recipe, on_step, self._check_cancel)
        self._enter(Phase.MERGING)
        lineage = self._lineage.after(started, corpus.examples, corpus.tokens, time.perf_counter() - clock)
        self._outputs.write(adapter, lineage, self._check_cancel)
        with open_model(self._outputs.model_path) as written:
            problems = keyboard_problems(written)
        return Report(
            examples=corpus.examples,
            skipped=self._skipped,
            tokens=corpus.tokens,
            steps=len(steps),
            first_loss=steps[0].loss,
            last_loss=statistics.fmean(step.loss for step in steps[-max(1, len(steps) // 10) :]),
            tokens_per_s=sum(step.tokens for step in steps) / sum(step.step_ms for step in steps) * 1000,
            seconds=time.perf_counter() - clock,
            finetuning_count=lineage.count,
            history_line=lineage.history.rpartition("\n")[2],
            keyboard_problems=problems,
            settings=self._recipe.options() | {"steps": len(steps)},
        )

    def _enter(self, phase: Phase) -> None:
        self._emit(StatusEvent(status=RunStatus.RUNNING, phase=phase))

    def _check_cancel(self) -> None:
        if self._cancel.is_set():
            raise Cancelled


@contextmanager
def _failure_reported(on_event: OnEvent | None) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        if on_event:
            on_event(DoneEvent.of_error(error))
        raise
