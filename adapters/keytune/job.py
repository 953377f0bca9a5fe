"""The whole job: examples in, a tuned model out. The command line and the service both call this."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Event as Flag
from typing import Any, Self

from pydantic import ValidationError

from keytune.data.corpus import Corpus, as_example
from keytune.data.example import Correction, Example
from keytune.data.privacy import Screen
from keytune.errors import Cancelled, InputError
from keytune.events import DoneEvent, OnEvent, Report
from keytune.merge.outputs import Outputs
from keytune.model import StrPath, open_model
from keytune.run import Run
from keytune.settings import Settings, explain
from keytune.training.recipe import make_recipe


def tune(
    examples: Iterable[str | Example | Correction],
    *,
    output: StrPath,
    model: StrPath | None = None,
    settings: Settings | Mapping[str, Any] | None = None,
    on_event: OnEvent | None = None,
    adapter: StrPath | None = None,
    follows: StrPath | None = None,
    cancel: Flag | None = None,
    forget: Iterable[str] = (),
    keep_secrets: bool = False,
) -> Report:
    """Tune a model, and write it if the report is `accepted`. The arguments are those of `Trainer`."""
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
                forget=forget,
                keep_secrets=keep_secrets,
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
        follows: an earlier result from the same base. The output must beat it, and continues its history.
        cancel: set it from any thread to stop the job with `Cancelled`.
        forget: phrases. An example that holds one is left out.
        keep_secrets: train also on examples that seem to hold a password, a card number or the like.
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
        forget: Iterable[str] = (),
        keep_secrets: bool = False,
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
            self._screen = Screen(forget, keep_secrets)
            self._lineage = self._model.keyboard.lineage
            self._follows = None if follows is None else Path(follows)
            if follows is not None:
                with open_model(follows) as earlier:
                    if earlier.keyboard.tokenizer != self._model.keyboard.tokenizer:
                        raise InputError(f"{follows} has another tokenizer, so it is not from this base.")
                    self._lineage = earlier.keyboard.lineage
            self._resources = stack.pop_all()
        self._corpus = Corpus(self._model.tokenizer, self._model.keyboard)
        self._left_out, self._closed = Counter[str](), False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        self._resources.close()

    def add_example(self, text: str | Example | Correction, *, learned: bool = False) -> bool:
        """Whether it will be used: not if it is blank, private, or in a language that the model lacks.

        Add examples in the order they arrived. `learned` says that the `follows` model trained on this
        one, so it can prove nothing about a gain.
        """
        self._check_cancel()
        if reason := self._screen.reason(example := as_example(text)):
            self._left_out[reason] += 1
            return False
        return self._corpus.add(example, learned)

    def train(self) -> Report:
        """Train on every example added so far, judge, and write. The last event is always `done`."""
        with _failure_reported(self._emit):
            if self._closed:
                raise InputError("This Trainer is closed. Call train() inside its `with` block.")
            if self._left_out and not self._corpus.entries:
                private = f"{self._left_out.total()} hold a secret or a forgotten phrase"
                raise InputError(f"There are no examples to train on: {private}.")
            self._corpus.require_examples("train on")
            run = Run(
                self._corpus, self._outputs, self._follows, self._lineage, self._emit, self._check_cancel
            )
            report = run.finish(dict(self._left_out))
        self._emit(DoneEvent.of_report(report))
        return report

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
