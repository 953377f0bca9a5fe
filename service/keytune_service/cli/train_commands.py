"""The commands that train."""

import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated, Any

import typer

import keytune
from keytune.events import failure_reported
from keytune.pretraining.blank import SIZES
from keytune.settings import TUNING_ONLY
from keytune_service.cli import display
from keytune_service.cli.flags import with_settings_flags
from keytune_service.cli.options import ModelOption, SenderOption, exit_status
from keytune_service.cli.progress import following
from keytune_service.cli.resuming import kept_for, stopping_between_steps

EventsOption = Annotated[bool, typer.Option("--json", help="Print one event a line.")]
VerboseOption = Annotated[bool, typer.Option("--verbose", "-v", help="Print a line for each step.")]
SecretsOption = Annotated[
    bool, typer.Option("--keep-secrets", help="Train also on what looks like a password or a number.")
]


@with_settings_flags()
def tune(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE", help="Text, CSV, JSON, or a WhatsApp or Telegram export. - is stdin."),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUT.gguf", help="The tuned model.")],
    model: ModelOption = None,
    adapter: Annotated[
        Path | None, typer.Option(metavar="OUT-lora.gguf", help="Save the adapter too: a LoRA for llama.cpp.")
    ] = None,
    sender: SenderOption = None,
    forget: Annotated[
        list[str] | None, typer.Option(metavar="PHRASE", help="Leave out messages that hold it. Repeatable.")
    ] = None,
    keep_secrets: SecretsOption = False,
    go_on: Annotated[
        bool,
        typer.Option(
            "--continue", help="Go on from the output of a run that had a --time-budget or --adapter."
        ),
    ] = False,
    verbose: VerboseOption = False,
    as_json: EventsOption = False,
    **options: Any,
) -> None:
    """Train on your messages, and write the model if it proves better.

    After Ctrl-C, the same command goes on from where it stopped.
    """
    settings = {name: value for name, value in options.items() if value is not None}
    with exit_status(), following(as_json, verbose) as show:
        kept = kept_for(output)
        saved_adapter = adapter or (kept.adapter if go_on or "time_budget" in settings else None)
        if go_on and forget:
            raise keytune.InputError(
                "--forget cannot remove what the output has learned. Leave out --continue."
            )
        if go_on and not (output.exists() and saved_adapter and saved_adapter.exists()):
            raise keytune.InputError(
                f"There is no earlier run to {output} with its adapter. Leave out --continue."
            )
        if forget:
            _warn_if_tuned(model)
        with stopping_between_steps(show) as (on_event, stop), ExitStack() as stack:
            with failure_reported(on_event):
                trainer = keytune.Trainer(
                    output=output,
                    model=model,
                    adapter=saved_adapter,
                    settings=settings,
                    on_event=on_event,
                    cancel=stop,
                    forget=forget or (),
                    keep_secrets=keep_secrets,
                    follows=output if go_on else None,
                    follows_adapter=saved_adapter if go_on else None,
                    checkpoint=kept.checkpoint,
                    spent_s=time.process_time(),  # starting Python
                )
                stack.enter_context(trainer)
                for file in files:
                    for example in keytune.read_examples(file, sender=sender):
                        trainer.add_example(example)
            report = trainer.train()
        if report.accepted and kept.adapter and saved_adapter != kept.adapter:
            kept.adapter.unlink(missing_ok=True)  # it is not this output's any more
    if not as_json:
        display.show_report(report, trainer.new_words, output, adapter)
    if not report.accepted:
        raise typer.Exit(3)


@with_settings_flags(but=TUNING_ONLY)
def pretrain(
    files: Annotated[list[Path], typer.Argument(metavar="FILE", help="Plain text, of any size.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUT.gguf", help="The new model.")],
    language: Annotated[str, typer.Option(metavar="CODE", help="Such as de.")],
    size: Annotated[
        str, typer.Option(metavar="|".join(SIZES), help="From 0.9M to 36M parameters.")
    ] = "starter",
    vocabulary: Annotated[
        int | None, typer.Option(metavar="N", help="The most tokens. By default, the size's.")
    ] = None,
    keep_secrets: SecretsOption = False,
    verbose: VerboseOption = False,
    as_json: EventsOption = False,
    **options: Any,
) -> None:
    """Make a new keyboard model from plain text in any language.

    After Ctrl-C, the same command goes on from where it stopped.
    """
    with (
        exit_status(),
        following(as_json, verbose, figures=True) as show,
        stopping_between_steps(show) as (on_event, stop),
    ):
        report = keytune.pretrain(
            files,
            output=output,
            language=language,
            size=size,
            vocabulary=vocabulary,
            settings={name: value for name, value in options.items() if value is not None},
            on_event=on_event,
            cancel=stop,
            keep_secrets=keep_secrets,
            checkpoint=kept_for(output).checkpoint,
            spent_s=time.process_time(),
        )
    if not as_json:
        display.show_new_model(report, output)
    if not report.accepted:
        raise typer.Exit(3)


def _warn_if_tuned(model: Path | None) -> None:
    with suppress(keytune.ModelError):  # the run reports that
        if keytune.inspect(model).finetuning_count:
            display.say(
                display.err,
                "keytune: this model was tuned before, and --forget cannot remove what it learned then. "
                "To be sure, tune the original model.",
            )
