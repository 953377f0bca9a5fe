"""The options that several commands share, and how any of them ends."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

import keytune
from keytune.model import takes_chats
from keytune.sources.splits import Split, has_split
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
        metavar="FILE", help="A chat's export, text, CSV, JSON or Parquet, or a folder or zip. - is stdin."
    ),
]
SenderOption = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="Your name in a chat, or 'NAME in FILE'. Repeatable."),
]
PromptFieldOption = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="A data set's column of prompts. Repeat it to join several."),
]
AnswerFieldOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="A data set's column of answers.")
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


@dataclass(frozen=True)
class Reading:
    """How a command's options say to read its files."""

    model: Path | None
    sender: list[str] | None
    prompt_field: list[str] | None = None
    answer_field: str | None = None

    def read(self, files: list[Path], split: Split = "train") -> keytune.Parsed:
        """For a model that is no keyboard's, a data set is read as conversations and documents."""
        chats = takes_chats(self.model)
        if (self.prompt_field or self.answer_field) and not chats:
            raise keytune.InputError(
                "--prompt-field and --answer-field are for a chat model. Pass one as the model."
            )
        return keytune.read_files(
            files,
            sender=self.sender,
            chats=chats,
            prompt_field=self.prompt_field,
            answer_field=self.answer_field,
            split=split,
        )

    def validating(self, files: list[Path]) -> list[Path]:
        """Those that are a data set's folder with a `valid` file."""
        is_data_set = not self.sender and takes_chats(self.model)
        return [path for path in files if is_data_set and has_split(path, "valid")]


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
