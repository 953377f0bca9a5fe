"""The options that several commands share, and how any of them ends."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

import keytune
from keytune.model import takes_chats
from keytune_service.cli import display
from keytune_service.cli.starters import MODEL_HELP, named_model
from keytune_service.cli.stopping import TERMINATE

ModelOption = Annotated[
    Path | None,
    typer.Option("--model", metavar="GGUF", help=MODEL_HELP, callback=named_model),
]
FilesArgument = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE", help="A chat's export, text, CSV or JSON, or a folder or zip. - is stdin."
    ),
]
SenderOption = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="Your name in a chat, or 'NAME in FILE'. Repeatable."),
]
ForgetOption = Annotated[
    list[str] | None,
    typer.Option(metavar="PHRASE", help="Leave out messages that hold it. Repeatable."),
]
SecretsOption = Annotated[
    bool, typer.Option("--keep-secrets", help="Train also on what looks like a password or a number.")
]
DictionaryOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Your dictionary: FUTO's backup, Gboard's export, or an entry a line."),
]
BlockOption = Annotated[
    list[str] | None,
    typer.Option(metavar="WORD", help="Do not suggest it. 'damn*' takes any ending. Repeatable."),
]
ForceOption = Annotated[bool, typer.Option("--force", help="Replace an output that would be refused.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def read_for(model: Path | None, files: list[Path], sender: list[str] | None) -> keytune.Parsed:
    """For a model that is no keyboard's, a data set's JSON is read as conversations and documents."""
    return keytune.read_files(files, sender=sender, chats=takes_chats(model))


def words_in(dictionary: Path | None) -> list[str]:
    return keytune.read_dictionary(dictionary) if dictionary else []


@contextmanager
def exit_status() -> Iterator[None]:
    signal.signal(TERMINATE, signal.default_int_handler)  # so that it cleans up as Ctrl-C does
    try:
        yield
    except keytune.Cancelled:
        display.say(display.err, "keytune: stopped. The same command goes on from here.")
        raise typer.Exit(130) from None
    except keytune.KeytuneError as error:
        message = error.for_owner if isinstance(error, keytune.WordError) else error
        display.say(display.err, f"keytune: {message}")
        raise typer.Exit(2 if isinstance(error, keytune.InputError) else 1) from None
    except KeyboardInterrupt:
        display.say(display.err, "keytune: stopped.")
        raise typer.Exit(130) from None
