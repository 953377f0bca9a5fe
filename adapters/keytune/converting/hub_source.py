"""Where a model's files come from: the Hugging Face hub, or a folder laid out like a repository there.

Nothing else in keytune opens a connection to the outside.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from pydantic import BaseModel

from keytune.converting.hub_tokens import TOKENIZER_FILES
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

    def __init__(self, repository: str, revision: str | None, timeout: float | None) -> None:
        from huggingface_hub import HfApi

        self._api = HfApi()
        self._repository = repository
        self._revision = revision
        self.name = repository.rpartition("/")[2]
        with self._explained():
            info = self._api.model_info(repository, revision=revision, timeout=timeout)
        self._commit = info.sha
        self.files = [file.rfilename for file in info.siblings or ()]

    def fetch(self, file: str) -> Path:
        """The first file is asked for by the branch or tag, so that the cache records its commit."""
        with self._explained():
            path = self._api.hf_hub_download(self._repository, file, revision=self._revision)
        self._revision = self._commit
        return Path(path)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from huggingface_hub.errors import OfflineModeIsEnabled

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
            if isinstance(error, OfflineModeIsEnabled):
                cause = "HF_HUB_OFFLINE is set"
            raise DownloadError(f"Cannot fetch {self._repository} from the hub: {cause}") from error


class Snapshot:
    """Those of a repository's files that are in the hub's cache."""

    def __init__(self, repository: str, path: Path) -> None:
        self._path = path
        self.name = repository.rpartition("/")[2]
        self.files = [file.relative_to(path).as_posix() for file in path.rglob("*") if file.is_file()]

    def fetch(self, file: str) -> Path:
        return self._path / file


def has_safetensors(source: Source) -> bool:
    """Whether it has a model to convert: a configuration, with weights or their index."""
    return CONFIG in source.files and not {WEIGHTS, INDEX}.isdisjoint(source.files)


def hub_source(name: str, revision: str | None, file: str | None) -> Source:
    """The hub, or its cache while the hub cannot be reached. `file` is the one GGUF wanted, if any."""
    from huggingface_hub import constants  # so that no other command, and never the server, loads it

    match = _HUB_NAME.fullmatch(name)
    if not match or os.path.exists(name):  # noqa: PTH110
        raise InputError(f"{name} is neither a folder nor a name such as HuggingFaceTB/SmolLM2-135M.")
    cached = _cached(match[1], revision, file)
    try:
        return Hub(match[1], revision, constants.HF_HUB_ETAG_TIMEOUT if cached else None)
    except DownloadError as error:
        if cached:
            return cached
        lacking = file or "the model, or a part of it"
        raise DownloadError(f"{str(error).rstrip('.')}. The hub's cache lacks {lacking}.") from error


def _cached(repository: str, revision: str | None, file: str | None) -> Snapshot | None:
    """None unless the cache has all that is needed. A download may have broken off."""
    from huggingface_hub import snapshot_download

    with suppress(OSError, ValueError):  # no snapshot, a name that no repository has, or a missing part
        # With no pattern, it does not ask for every file of the repository.
        path = snapshot_download(repository, revision=revision, local_files_only=True, allow_patterns=[])
        snapshot = Snapshot(repository, Path(path))
        if file:
            return snapshot if file in snapshot.files else None
        if has_safetensors(snapshot):
            weight_files(snapshot)
            return snapshot if {*TOKENIZER_FILES[:2]}.intersection(snapshot.files) else None
        return snapshot if any(name.lower().endswith(".gguf") for name in snapshot.files) else None
    return None
