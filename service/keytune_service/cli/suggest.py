"""The `suggest` command."""

import json
from pathlib import Path
from typing import Annotated

import typer

import keytune
from keytune.data.privacy import Screen
from keytune_service.cli.backup import BackupOption, keyboard_of
from keytune_service.cli.display import show_suggestion_bar
from keytune_service.cli.kept import lists_of
from keytune_service.cli.options import (
    BlockOption,
    DictionaryOption,
    JsonOption,
    ModelOption,
    SenderOption,
    exit_status,
)


def suggest(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="What stands before the word.")],
    typed: Annotated[
        str, typer.Option(metavar="LETTERS", help="The word so far, to complete or correct.")
    ] = "",
    model: ModelOption = None,
    learn: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Your messages, to count your habits in. Repeatable."),
    ] = None,
    sender: SenderOption = None,
    count: Annotated[int, typer.Option(metavar="N", help="How many words to show.")] = 3,
    dictionary: DictionaryOption = None,
    block: BlockOption = None,
    backup: BackupOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show keytune's own suggestions, for any keyboard.

    It follows what `tune` was told to teach, block and forget in this model.
    """
    with exit_status(), keyboard_of(backup, model, dictionary) as keyboard:
        lists = lists_of(model).with_blacklist(keyboard.blacklist).with_words([], block or [])
        examples = keytune.read_files(learn, sender=sender).examples if learn else []
        forgotten = Screen(lists.phrases, keep_secrets=True)
        with keytune.Suggester(
            keyboard.model, [*keyboard.dictionary, *lists.teach], lists.block
        ) as suggester:
            for example in sorted(examples, key=lambda example: example.time or 0):
                if not forgotten.reason(example):
                    suggester.learn(example)
            answer = suggester.suggest(text, typed, count)
    if as_json:
        typer.echo(json.dumps(answer.model_dump()))
    else:
        show_suggestion_bar(answer)
