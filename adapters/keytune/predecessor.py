"""The model that a run's result would replace, and the adapter that the run may go on from."""

from dataclasses import dataclass, replace
from pathlib import Path

from keytune.engine.adapter import Earlier
from keytune.errors import InputError
from keytune.files.keyboard import Lineage
from keytune.merge.adapter_file import read_bookmark, read_earlier
from keytune.merge.outputs import Outputs
from keytune.model import StrPath, open_model


@dataclass(frozen=True)
class Predecessor:
    lineage: Lineage
    path: Path | None = None
    """None if it is the base."""
    identity: str = ""
    learned: range = range(0)
    """The examples that it has been through, if its adapter says."""
    adapter: Earlier | None = None
    """None also if it has another method, ranks or targets than this run's."""


def read_predecessor(outputs: Outputs, follows: StrPath | None, adapter: StrPath | None) -> Predecessor:
    base, recipe = outputs.base, outputs.recipe
    if follows is None:
        if adapter is not None:
            raise InputError("follows_adapter needs follows, the model that it was merged into.")
        return Predecessor(base.keyboard.lineage)
    with open_model(follows) as model:
        if model.tokenizer.identity != base.tokenizer.identity:
            raise InputError(f"{follows} has another tokenizer, so it is not from this base.")
        found = Predecessor(model.keyboard.lineage, Path(follows), model.file.sha256)
    if adapter is None or not (bookmark := read_bookmark(Path(adapter))):
        return found
    found = replace(found, identity=f"{found.identity} {bookmark}", learned=range(*bookmark.learned))
    if bookmark.kind != outputs.adapter_kind:
        return found
    return replace(found, adapter=read_earlier(Path(adapter), bookmark, base.shape, recipe))
