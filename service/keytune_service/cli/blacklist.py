"""The `blacklist` command: the blocked words, as FUTO Keyboard's Word Blacklist needs them."""

import json
import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

import keytune
from keytune.data.example import final_text
from keytune.keyboard.word_lists import WordLists
from keytune_service.cli.display import out, say
from keytune_service.cli.kept import lists_of
from keytune_service.cli.lists import Lists
from keytune_service.cli.options import (
    BlockOption,
    JsonOption,
    ModelOption,
    Reading,
    SenderOption,
    exit_status,
)

_WHY = "The keyboard's own dictionary and typing history can still suggest a blocked word."
_STEPS = (
    "To stop that, open FUTO Keyboard's Settings, Text Prediction, Word Blacklist. "
    'Type each of these under "Add to blacklist", with no space after it, and press +:'
)
_OTHERS = "If another spelling turns up, hold it in the suggestion bar and press Blacklist."


def blacklist(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE", help="Your messages, for the endings that you write."),
    ] = None,
    model: ModelOption = None,
    block: BlockOption = None,
    sender: SenderOption = None,
    as_json: JsonOption = False,
) -> None:
    """List a tuned model's blocked words for the keyboard's Word Blacklist."""
    with exit_status():
        lists = lists_of(model).with_words([], block or [])
        if not lists.block:
            raise keytune.InputError("No word is blocked. Give --block, or a --model that was tuned with it.")
        spellings = spellings_of(lists, model, Reading(model, sender).read(files).examples if files else [])
    if as_json:
        typer.echo(json.dumps({"words": spellings}))
    else:
        show_blacklist(spellings, model)


def spellings_of(
    lists: Lists, model: Path | None, examples: Iterable[keytune.Example | keytune.Correction]
) -> list[str]:
    words = WordLists.of((), lists.block)
    written = words.blacklist(map(final_text, examples))
    with suppress(keytune.ModelError), keytune.Predictor(model) as predictor:  # not every model can suggest
        return predictor.blacklist(words.block, written)
    return written


def show_blacklist(spellings: Sequence[str], model: Path | None) -> None:
    """Without the spellings, it gives the command that lists them."""
    if not spellings:
        say(out, f"{_WHY} To stop that, see: keytune blacklist --model {shlex.quote(str(model))}")
        return
    say(out, f"{_WHY} {_STEPS}")
    for _, same in groupby(spellings, str.lower):
        say(out, f"  {'  '.join(same)}")
    say(out, _OTHERS)
