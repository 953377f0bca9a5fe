"""What `--backup` gives a command, beside its `--model` and `--dictionary`."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

import keytune
from keytune.files.draft import replacing, scratch_folder
from keytune.sources.refusals import errors_naming
from keytune.sources.word_lists.backup import Backup
from keytune_service.cli.display import err, say
from keytune_service.cli.options import words_in

BackupOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="FUTO Keyboard's backup: its model, dictionary and blacklist."),
]


class Keyboard(NamedTuple):
    model: Path | None
    dictionary: list[str]
    blacklist: list[str]


@contextmanager
def keyboard_of(path: Path | None, model: Path | None, dictionary: Path | None) -> Iterator[Keyboard]:
    """A `model` that is given takes the place of the backup's, which is unpacked until the block ends."""
    if not path:
        yield Keyboard(model, words_in(dictionary), [])
        return
    with ExitStack() as stack:
        with errors_naming(f"the backup {path}"):
            backup = Backup.read(stack.enter_context(path.open("rb")))
        if not model:
            model = _unpacked(
                backup, stack.enter_context(scratch_folder(Path(tempfile.gettempdir(), "model")))
            )
        counts = (
            f"{len(backup.dictionary):,} in its dictionary and {len(backup.blacklist):,} on its blacklist"
        )
        say(err, f"keytune: the backup's words: {counts}.")
        yield Keyboard(model, [*backup.dictionary, *words_in(dictionary)], backup.blacklist)


def _unpacked(backup: Backup, folder: Path) -> Path | None:
    path = folder / "backup.gguf"
    try:
        with replacing(path) as out:
            out.writelines(backup.model_bytes())
        tuned = ", which was tuned before" if keytune.inspect(path).finetuning_count else ""
    except keytune.ModelError as error:
        if backup.models:
            raise keytune.ModelError(f"{error} To use the rest of the backup, add --model.") from None
        say(err, f"keytune: {error}")
        return None
    say(err, f"keytune: the backup's model: {backup.model_name}{tuned}.")
    return path
