"""The commands that train."""

import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated, Any

import typer

import keytune
from keytune.events import failure_reported
from keytune.files.destination import require_apart
from keytune.model import takes_chats
from keytune.pretraining.blank import SIZES
from keytune.settings import TUNING_ONLY
from keytune.sources.word_lists.dictionary import read_list
from keytune_service.cli import display
from keytune_service.cli.backup import BackupOption, keyboard_of
from keytune_service.cli.blacklist import show_blacklist, spellings_of
from keytune_service.cli.flags import with_flags
from keytune_service.cli.kept import kept_for
from keytune_service.cli.lists import Lists
from keytune_service.cli.options import (
    AnswerFieldOption,
    BlockOption,
    DictionaryOption,
    FilesArgument,
    ForceOption,
    ForgetOption,
    ModelOption,
    PromptFieldOption,
    Reading,
    SecretsOption,
    SenderOption,
    exit_status,
)
from keytune_service.cli.progress import following
from keytune_service.cli.reading import show_files, show_what_stays
from keytune_service.cli.start import Start
from keytune_service.cli.starters import base_to_tune, show_starter_is_small
from keytune_service.cli.stopping import stopping_between_steps

EventsOption = Annotated[bool, typer.Option("--json", help="Print one event a line.")]
VerboseOption = Annotated[bool, typer.Option("--verbose", "-v", help="Print a line for each step.")]


@with_flags(keytune.Settings)
def tune(
    files: FilesArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUT.gguf", help="The tuned model.")],
    model: ModelOption = None,
    adapter: Annotated[
        Path | None, typer.Option(metavar="OUT-lora.gguf", help="Save the adapter too: a LoRA for llama.cpp.")
    ] = None,
    from_adapter: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Go on from a PEFT folder, or a LoRA for llama.cpp.")
    ] = None,
    valid: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Chats to validate and judge on, and not to learn.")
    ] = None,
    sender: SenderOption = None,
    prompt_field: PromptFieldOption = None,
    answer_field: AnswerFieldOption = None,
    teach: Annotated[
        list[str] | None, typer.Option(metavar="WORD", help="Learn it, though no message has it. Repeatable.")
    ] = None,
    block: BlockOption = None,
    unteach: Annotated[
        list[str] | None, typer.Option(metavar="WORD", help="Take back an earlier run's --teach. Repeatable.")
    ] = None,
    unblock: Annotated[
        list[str] | None, typer.Option(metavar="WORD", help="Take back an earlier run's --block. Repeatable.")
    ] = None,
    dictionary: DictionaryOption = None,
    backup: BackupOption = None,
    forget: ForgetOption = None,
    allow: Annotated[
        list[str] | None,
        typer.Option(metavar="PHRASE", help="Take back an earlier run's --forget. Repeatable."),
    ] = None,
    keep_secrets: SecretsOption = False,
    go_on: Annotated[
        bool,
        typer.Option("--continue", help="Go on from the output, and unlearn what the files no longer hold."),
    ] = False,
    force: ForceOption = False,
    verbose: VerboseOption = False,
    as_json: EventsOption = False,
    **options: Any,
) -> None:
    """Train on your messages or on chats, and write the model if it proves better.

    After Ctrl-C, the same command goes on from where it stopped.
    """
    settings = {name: value for name, value in options.items() if value is not None}
    with (
        exit_status(),
        following(as_json, verbose) as show,
        stopping_between_steps(show) as (on_event, stop),
        ExitStack() as stack,
    ):
        with failure_reported(on_event):
            for path in filter(None, (output, adapter)):
                require_apart(path, filter(None, (*files, valid, dictionary, backup)))
            model, entries, blacklist = stack.enter_context(keyboard_of(backup, model, dictionary))
            kept = stack.enter_context(kept_for(output))
            has_budget = "time_budget" in settings
            start = Start.of(kept, output, adapter, go_on=go_on, has_budget=has_budget, force=force)
            if forget:
                _warn_if_tuned(model)
            base = base_to_tune(model, output if go_on else None, from_adapter, kept.checkpoint)
            lists = start.lists.with_blacklist(blacklist)
            lists = lists.with_words(teach or [], block or [], unteach or [], unblock or [])
            has_words = (
                teach
                or block
                or unteach
                or unblock
                or blacklist
                or (start.has_lists and not takes_chats(base))
            )
            reading = Reading(model, sender, prompt_field, answer_field)
            trainer = keytune.Trainer(
                output=output,
                model=base,
                adapter=start.adapter,
                settings=settings,
                on_event=on_event,
                cancel=stop,
                forget=[*lists.phrases, *(forget or ())],
                allow=allow or (),
                keep_secrets=keep_secrets,
                follows=output if go_on else None,
                follows_adapter=start.follows_adapter,
                checkpoint=kept.checkpoint,
                ledger=kept.ledger,
                force=start.force,
                spent_s=time.process_time(),  # starting Python
                dictionary=entries,
                teach=lists.teach if has_words else None,
                block=lists.block if has_words else None,
                valid=_valid_examples(reading, valid, files, quiet=as_json),
                from_adapter=from_adapter,
            )
            stack.enter_context(trainer)
            lists = lists.with_phrases(trainer.forgotten)
            _show_remembered(start.lists, lists)
            parsed = reading.read(files)
            start.before(lists)
            show_files(parsed, quiet=as_json or not parsed.examples)
            if forget and not as_json:
                show_what_stays(parsed, forget, base, lists.block)
            for example in parsed.examples:
                trainer.add_example(example)
        try:
            report = trainer.train()
        except keytune.KeytuneError:
            if start.may_know_phrase(lists) and output.exists():
                _show_not_forgotten_yet(output)
            raise
        knows_deleted = trainer.started_again or (report.against == "base" and start.may_know_phrase(lists))
        start.after(report, lists, knows_deleted=knows_deleted)
        is_seen = display.out.is_terminal and not as_json  # a pipe may lead to a log
        spellings = spellings_of(lists, base, parsed.examples) if lists.block and is_seen else []
    if not as_json:
        if not model:
            show_starter_is_small()
        display.show_report(report, trainer, output, adapter)
        if lists.block:
            show_blacklist(spellings, output)
    if not report.accepted and output.exists():
        _show_unchanged(output, adapter, may_know=knows_deleted)
    if not report.accepted:
        raise typer.Exit(3)


@with_flags(keytune.Settings, but=TUNING_ONLY)
def pretrain(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE", help="Text or JSON Lines, compressed or not, or Parquet.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUT.gguf", help="The new model.")],
    language: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CODE", help="Such as de. Repeat it for several. With --model, by default its own."
        ),
    ] = None,
    size: Annotated[
        str, typer.Option(metavar="|".join(SIZES), help="From 0.9M to 36M parameters.")
    ] = "starter",
    vocabulary: Annotated[
        int | None, typer.Option(metavar="N", help="The most tokens. By default, the size's.")
    ] = None,
    model: Annotated[
        Path | None, typer.Option(metavar="GGUF", help="Go on from this model, with its tokenizer.")
    ] = None,
    field: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The field or column that holds the text, if it is unusual."),
    ] = None,
    block_list: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Words or phrases, one a line. Lines that hold one are left out."),
    ] = None,
    keep_secrets: SecretsOption = False,
    force: ForceOption = False,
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
        ExitStack() as stack,
    ):
        with failure_reported(on_event):
            kept = stack.enter_context(kept_for(output))
        report = keytune.pretrain(
            files,
            output=output,
            language=language or (),
            size=size,
            vocabulary=vocabulary,
            model=model,
            field=field,
            block=read_list(block_list, "block list") if block_list else (),
            settings={name: value for name, value in options.items() if value is not None},
            on_event=on_event,
            cancel=stop,
            keep_secrets=keep_secrets,
            checkpoint=kept.pretraining,
            force=force,
            spent_s=time.process_time(),
        )
    if not as_json:
        display.show_new_model(report, output)
    if not report.accepted:
        raise typer.Exit(3)


def _valid_examples(
    reading: Reading, valid: Path | None, files: list[Path], *, quiet: bool
) -> list[keytune.Example | keytune.Correction]:
    """Those of `--valid`, or else of the `valid` files in a data set's folder."""
    paths = [valid] if valid else reading.validating(files)
    if not paths:
        return []
    parsed = reading.read(paths, "valid")
    if valid and not parsed.examples:
        raise keytune.InputError(f"{valid} has no examples to validate on.")
    if parsed.examples and not (valid or quiet):
        display.say(
            display.out, f"Validating on {', '.join(file.name for file in parsed.files if file.used)}."
        )
    return parsed.examples


def _show_remembered(earlier: Lists, now: Lists) -> None:
    """Only a terminal is told the words, since they are the person's text, and a pipe may lead to a log."""

    def told(flag: str, entries: set[str]) -> str:
        names = f" ({', '.join(sorted(entries))})" if display.err.is_terminal and flag != "--forget" else ""
        return f"{len(entries)} {flag}{names}"

    lists = {
        "--forget": set(earlier.forgotten) & set(now.forgotten),
        "--teach": set(earlier.teach) & set(now.teach),
        "--block": set(earlier.block) & set(now.block),
    }
    kept = ", ".join(told(flag, entries) for flag, entries in lists.items() if entries)
    if kept:
        display.say(
            display.err,
            f"keytune: kept from earlier runs to this output: {kept}. "
            "--allow PHRASE, --unteach WORD and --unblock WORD take them back.",
        )


def _show_not_forgotten_yet(output: Path) -> None:
    display.say(
        display.err,
        f"keytune: {output} is unchanged, and may know what was to be forgotten. "
        "Every later run to it leaves that out.",
    )


def _show_unchanged(output: Path, adapter: Path | None, *, may_know: bool) -> None:
    if may_know:
        files = f"it and {adapter}" if adapter and adapter.exists() else "it"
        advice = f", and may know what was to be forgotten. Delete {files}, and use the base model."
    else:
        advice = ". With --force and no --continue, a run has only to beat the base."
    display.say(display.err, f"keytune: {output} is unchanged{advice}")


def _warn_if_tuned(model: Path | None) -> None:
    with suppress(keytune.ModelError):  # the run reports that
        if keytune.inspect(model).finetuning_count:
            display.say(
                display.err,
                "keytune: this model was tuned before, and --forget cannot remove what it learned then. "
                "To be sure, tune the original model.",
            )
