"""The commands that fetch, convert and look at models, and the one that looks at devices."""

import json
import os
from pathlib import Path
from typing import Annotated

import typer

import keytune
from keytune.converting.adapters import starter_of_adapter
from keytune.files.output_types import OUTPUT_TYPES
from keytune.model import starter_of_tuned
from keytune_service.cli import display
from keytune_service.cli.backup import BackupOption, keyboard_of
from keytune_service.cli.kept import lists_of
from keytune_service.cli.options import (
    AnswerFieldOption,
    BlockOption,
    DictionaryOption,
    ForceOption,
    JsonOption,
    ModelOption,
    PromptFieldOption,
    Reading,
    SenderOption,
    exit_status,
    words_in,
)
from keytune_service.cli.starters import MODEL_HELP, named_model, show_starter_taken

_TYPES = "|".join(OUTPUT_TYPES)


def evaluate(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="The GGUF to measure.", callback=named_model)
    ],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Messages that it was not tuned on.")],
    against: Annotated[
        Path | None,
        typer.Option(
            metavar="GGUF", help="The model to compare with. By default, its starter.", callback=named_model
        ),
    ] = None,
    earlier: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="What you typed before, for the keyboard's history. Repeatable."),
    ] = None,
    sender: SenderOption = None,
    prompt_field: PromptFieldOption = None,
    answer_field: AnswerFieldOption = None,
    dictionary: DictionaryOption = None,
    suggester: Annotated[bool, typer.Option(help="Measure keytune's own suggestions too.")] = True,
    as_json: JsonOption = False,
) -> None:
    """Measure how well a model predicts, completes and corrects your messages."""
    with exit_status():
        examples = Reading(model, sender, prompt_field, answer_field).read([file], "test").examples
        history = Reading(model, sender).read(earlier).examples if earlier else []
        words = words_in(dictionary)
        result = keytune.evaluate(
            examples, model=model, against=against, dictionary=words, earlier=history, suggester=suggester
        )
    if result.against and not against:
        show_starter_taken(model, starter_of_tuned(model))
    if as_json:
        typer.echo(json.dumps(result.model_dump(mode="json")))
    else:
        display.show_evaluation(result)


def inspect(
    model: Annotated[
        Path | None,
        typer.Argument(metavar="MODEL", help=MODEL_HELP, callback=named_model),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Check a model file, and show its shape and history."""
    with exit_status():
        info = keytune.inspect(model)
    if as_json:
        typer.echo(json.dumps(info.model_dump()))
    else:
        display.show_model(info)


def predict(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="What stands before the word.")],
    model: ModelOption = None,
    typed: Annotated[
        str, typer.Option(metavar="LETTERS", help="The word so far, to complete or correct.")
    ] = "",
    dictionary: DictionaryOption = None,
    block: BlockOption = None,
    backup: BackupOption = None,
    distinct: Annotated[
        bool, typer.Option("--distinct", help="Search further, for three different words. One is the typed.")
    ] = False,
    threads: Annotated[int | None, typer.Option(metavar="N", help="The most threads to use.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Show the words that FUTO Keyboard would get from the model.

    Those that `tune` was told to block in this model are left out.
    """
    with exit_status(), keyboard_of(backup, model, dictionary) as keyboard:
        lists = lists_of(model).with_blacklist(keyboard.blacklist).with_words([], block or [])
        suggestions = keytune.predict(
            text,
            model=keyboard.model,
            typed=typed,
            dictionary=keyboard.dictionary,
            block=lists.block,
            threads=threads,
            distinct=distinct,
        )
    if as_json:
        typer.echo(json.dumps({"suggestions": [suggestion.model_dump() for suggestion in suggestions]}))
    else:
        display.show_suggestions(suggestions)


def export(
    adapter: Annotated[
        Path, typer.Argument(metavar="ADAPTER", help="From `tune --adapter`, or PEFT's folder.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="PATH", help="A folder, or for gguf a file.")
    ],
    model: Annotated[
        Path | None,
        typer.Option(
            metavar="GGUF", help="Its base. By default, the starter that it rests on.", callback=named_model
        ),
    ] = None,
    kind: Annotated[
        str, typer.Option("--format", metavar="peft|gguf", help="For the PEFT library, or for llama.cpp.")
    ] = "peft",
    force: ForceOption = False,
) -> None:
    """Write an adapter for PEFT, or one of PEFT's for llama.cpp."""
    with exit_status():
        path = keytune.export_adapter(adapter, output=output, model=model, format=kind, force=force)
    if model is None:
        show_starter_taken(adapter, starter_of_adapter(adapter))
    display.say(display.out, f"Wrote {path}")


def import_checkpoint(
    checkpoint: Annotated[Path, typer.Argument(metavar="CHECKPOINT", help="Such as stories15M.bin.")],
    tokenizer: Annotated[Path, typer.Option(metavar="FILE", help="Its tokenizer, as .bin or .model.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUT.gguf", help="The converted model.")],
    output_type: Annotated[str, typer.Option(metavar=_TYPES, help="How its matrices are stored.")] = "f32",
    force: ForceOption = False,
) -> None:
    """Convert a llama2.c checkpoint to a GGUF."""
    with exit_status():
        keytune.import_checkpoint(
            checkpoint, tokenizer=tokenizer, output=output, output_type=output_type, force=force
        )
    display.show_converted(output)


def convert(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="What save_pretrained wrote.")],
    language: Annotated[list[str], typer.Option(metavar="CODE", help="Such as de. Repeat it for several.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUT.gguf", help="The keyboard's model.")],
    tokenizer: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Its SentencePiece .model, if not in the folder.")
    ] = None,
    no_autocorrect: Annotated[
        bool, typer.Option("--no-autocorrect", help="Let the app ask it for next words alone.")
    ] = False,
    output_type: Annotated[str, typer.Option(metavar=_TYPES, help="How its matrices are stored.")] = "q8_0",
    force: ForceOption = False,
) -> None:
    """Make a keyboard's model of a Llama from transformers."""
    with exit_status():
        try:
            conversion = keytune.convert(
                folder,
                language=language,
                output=output,
                tokenizer=tokenizer,
                autocorrect=not no_autocorrect,
                output_type=output_type,
                force=force,
            )
        except keytune.KeyboardModelError as error:
            for line in f"keytune: {error}".splitlines():
                display.say(display.err, line)
            raise typer.Exit(2) from None
    for note in conversion.notes:
        display.say(display.err, note)
    display.say(display.err, f"Features: {' '.join(conversion.features)}")
    display.show_converted(output)


def pull(
    name: Annotated[
        str, typer.Argument(metavar="HUB_NAME", help="Such as HuggingFaceTB/SmolLM2-135M, or a folder.")
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="OUT.gguf", help="By default, named for the model."),
    ] = None,
    file: Annotated[str | None, typer.Option(metavar="NAME", help="Which of several GGUFs.")] = None,
    output_type: Annotated[
        str | None, typer.Option(metavar=_TYPES, help="How a converted model is stored. By default f16.")
    ] = None,
    revision: Annotated[str | None, typer.Option(metavar="REF", help="A branch, tag or commit.")] = None,
    force: ForceOption = False,
) -> None:
    """Fetch a model from the Hugging Face hub, as a GGUF."""
    if not display.err.is_terminal:
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    with exit_status():
        path = keytune.pull(
            name, output=output, file=file, output_type=output_type, revision=revision, force=force
        )
    display.show_converted(path)


def devices(
    check: Annotated[
        bool, typer.Option("--check", help="Prove each: learn one batch by heart, and compare with the CPU.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """List the devices that can train here."""
    with exit_status():
        found = keytune.devices(check=check)
    if as_json:
        typer.echo(json.dumps([device.model_dump() for device in found]))
    else:
        display.show_devices(found)
    if any(device.check and not device.check.passed for device in found):
        raise typer.Exit(1)
