"""What `tune` and `pretrain` keep between two calls: files under `KEYTUNE_HOME`, named for the output."""

import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from keytune import InputError
from keytune.export.ledger_file import LedgerFile
from keytune.files.destination import in_use
from keytune.files.draft import check_writable, reserved
from keytune_service.cli.lists import Lists
from keytune_service.environment import read_environment

_KEPT_SECONDS = 30 * 86_400
_LEDGER = ".ledger.json"
_LISTS = ".lists.json"


@dataclass(frozen=True)
class Kept:
    """Without the folder, each is None, and a run still works."""

    checkpoint: Path | None = None
    pretraining: Path | None = None
    """Its checkpoint."""
    adapter: Path | None = None
    ledger: Path | None = None
    lists: Path | None = None


@contextmanager
def kept_for(output: Path) -> Iterator[Kept]:
    """Within the block, no other command uses them."""
    folder, name = _place_of(output)
    with ExitStack() as stack:
        try:
            folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.mkdir(mode=0o700, exist_ok=True)
            check_writable(folder)
            stack.enter_context(reserved(folder / name))
        except BlockingIOError:
            raise in_use(output) from None
        except OSError:
            kept = Kept()
        else:
            _expire(folder)
            _migrate_pretraining(folder, name)
            suffixes = ".checkpoint.gguf", ".pretraining.gguf", ".lora.gguf", _LEDGER, _LISTS
            kept = Kept(*(folder / f"{name}{suffix}" for suffix in suffixes))
        yield kept


def lists_of(model: Path | None) -> Lists:
    """Those that `tune` has kept for it as its output. They can be read during a run."""
    if not model:
        return Lists()
    folder, name = _place_of(model)
    path = folder / f"{name}{_LISTS}"
    return (os.path.exists(path) and Lists.read(path)) or Lists()  # noqa: PTH110 (this one never raises)


def _place_of(output: Path) -> tuple[Path, str]:
    name = hashlib.sha256(os.fsencode(os.path.realpath(output))).hexdigest()[:24]
    return read_environment().home.expanduser() / "tune", name


def _expire(folder: Path) -> None:
    """What was made from someone's text is not left for good. A ledger lasts as long as its model."""
    for path in sorted(folder.iterdir()):  # so a ledger goes before its lists
        with suppress(OSError, InputError):
            if path.stat().st_mtime >= time.time() - _KEPT_SECONDS:
                continue
            if path.name.endswith(_LISTS):
                _expire_words(path)
                continue
            ledger = LedgerFile.read(path) if path.name.endswith(_LEDGER) else None
            if not (ledger and ledger.model.exists()):
                path.unlink()


def _expire_words(path: Path) -> None:
    """They last as long as the ledger. Forgotten phrases stay, since the files may still hold them."""
    lists = Lists.read(path)
    if not lists or path.with_name(path.name.replace(_LISTS, _LEDGER)).exists():
        return
    if not lists.forgotten:
        path.unlink()
    elif lists.teach or lists.block:
        Lists(forgotten=lists.forgotten).write(path)


def _migrate_pretraining(folder: Path, name: str) -> None:
    """0.1.0 and 0.1.1 kept a stopped `pretrain` under the name of `tune`'s checkpoint."""
    old = f"{name}.checkpoint.gguf"
    if (folder / f"{old}.text").exists():
        for suffix in ("", ".blank", ".notes", ".text"):
            with suppress(FileNotFoundError):
                (folder / f"{old}{suffix}").replace(folder / f"{name}.pretraining.gguf{suffix}")
