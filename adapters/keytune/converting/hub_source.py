"""Where a model's files come from: the Hugging Face hub, or a folder laid out like a repository there.

Nothing else in keytune opens a connection to the outside.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from pydantic import BaseModel

from keytune.converting.reading import read_json
from keytune.errors import DownloadError, InputError, ModelError

CONFIG = "config.json"
WEIGHTS = "model.safetensors"
INDEX = "model.safetensors.index.json"
_HUB_NAME = re.compile(r"(?:https://huggingface\.co/)?(\w[\w.-]*(?:/\w[\w.-]*)?)/?")


class Source(Protocol):
    name: str
    files: list[str]

    def fetch(self, file: str) -> Path: ...


class _Index(BaseModel):
    weight_map: dict[str, str]


def weight_files(source: Source) -> list[Path]:
    if WEIGHTS in source.files:
        return [source.fetch(WEIGHTS)]
    if INDEX not in source.files:
        raise ModelError(
            f"The model has no {WEIGHTS}. Load it in transformers, and write it again with save_pretrained."
        )
    parts = set(read_json(source.fetch(INDEX), _Index).weight_map.values())
    missing = parts.difference(source.files)
    if missing:
        raise ModelError(f"The model lacks its part {min(missing)[:80]!r}.")
    return [source.fetch(part) for part in sorted(parts)]


class Folder:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.name = path.resolve().name
        self.files = [file.name for file in path.glob("*")]

    def fetch(self, file: str) -> Path:
        return self._path / file


class Hub:
    """Downloads stay in the hub's usual cache. Its own variables, such as `HF_TOKEN`, apply."""

    def __init__(self, name: str, revision: str | None) -> None:
        from huggingface_hub import HfApi  # so that no other command, and never the server, loads it

        match = _HUB_NAME.fullmatch(name)
        if not match or os.path.exists(name):  # noqa: PTH110
            raise InputError(f"{name} is neither a folder nor a name such as HuggingFaceTB/SmolLM2-135M.")
        self._api = HfApi()
        self._repository = match[1]
        self.name = match[1].rpartition("/")[2]
        with self._explained():
            info = self._api.model_info(self._repository, revision=revision)
        self._commit = info.sha
        self.files = [file.rfilename for file in info.siblings or ()]

    def fetch(self, file: str) -> Path:
        with self._explained():
            return Path(self._api.hf_hub_download(self._repository, file, revision=self._commit))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # of its HTTP client, its storage client or its own
            status = getattr(getattr(error, "response", None), "status_code", None)
            if status in (401, 403, 404):
                raise InputError(
                    f"The hub does not give out {self._repository} (status {status}). Check the name. "
                    "A gated or private model needs HF_TOKEN."
                ) from error
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
            raise DownloadError(f"Cannot fetch {self._repository} from the hub: {cause}") from error
