"""A data set's folder with `train`, `valid` and `test` files, as mlx-lm and the Hugging Face hub have it."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Literal

from keytune.errors import InputError
from keytune.sources.bundles import Member, in_folder

Split = Literal["train", "valid", "test"]

_SPLITS: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("valid", "validation", "val", "dev"), "valid"),
    "test": "test",
}
_DATA_FILE = re.compile(r"(.*?)(?:-\d+-of-\d+[\w-]*)?\.(?:jsonl?|ndjson|[ct]sv|parquet|txt)")


def has_split(path: Path, split: Split) -> bool:
    return path.is_dir() and split in map(_split_of, in_folder(path))


def files_of(split: Split, members: Sequence[Member]) -> tuple[list[Member], list[Member]]:
    """Those to read, and those that their owner may expect to be read, and so is told of."""
    own = [member for member in members if _split_of(member) == split]
    unsplit = [member for member in members if not _split_of(member)]
    if own:
        return own, [member for member in unsplit if _data_name(member)]
    if len(unsplit) < len(members) and (split != "train" or not unsplit):
        raise InputError(f"it has no `{split}` file. Name the file to read.")
    return unsplit, [member for member in members if _split_of(member)]


def _split_of(member: Member) -> Split | None:
    return _SPLITS.get(_data_name(member))


def _data_name(member: Member) -> str:
    """Without its suffix and the number of its shard. Empty for another kind of file."""
    found = _DATA_FILE.fullmatch(PurePath(member.name).name.lower())
    return found[1] if found else ""
