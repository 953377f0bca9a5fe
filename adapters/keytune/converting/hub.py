"""A model from the Hugging Face hub, or from a folder laid out like one there.

Nothing else in keytune opens a connection to the outside.
"""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from pydantic import BaseModel

from keytune.converting.foreign import Foreign, checked_model
from keytune.converting.hub_config import read_config
from keytune.converting.hub_tokens import TOKENIZER_FILES, read_hub_tokens
from keytune.converting.hub_weights import Weights
from keytune.converting.reading import read_json, reading
from keytune.errors import DownloadError, InputError, ModelError
from keytune.files.destination import check_destination
from keytune.files.output_types import require_output_type
from keytune.model import StrPath

_HUB_NAME = re.compile(r"(?:https://huggingface\.co/)?(\w[\w.-]*(?:/\w[\w.-]*)?)/?")
_CONFIG = "config.json"
_WEIGHTS = "model.safetensors"
_INDEX = "model.safetensors.index.json"
_PREFERRED = "q8_0", "q6_k", "f16", "f32", "q5_k_m", "q4_k_m"
"""Of several GGUFs. An adapter's changes are small, and coarser types round more of them away."""


class _Source(Protocol):
    name: str
    files: list[str]

    def fetch(self, file: str) -> Path: ...


class _Index(BaseModel):
    weight_map: dict[str, str]


def pull(
    name: StrPath,
    *,
    output: StrPath | None = None,
    file: str | None = None,
    output_type: str | None = None,
    revision: str | None = None,
) -> Path:
    """Fetch a GGUF, or convert a model in safetensors, and give the path of the checked model.

    Args:
        name: a repository such as `HuggingFaceTB/SmolLM2-135M`, or a local folder.
        output: by default, its name with `.gguf`, in the working directory. A file there is not replaced.
        file: which of several GGUFs. By default, the best to tune.
        output_type: of a converted model's matrices, by default `f16`. Of several GGUFs, the one so named.
        revision: a branch, tag or commit on the hub.
    """
    if output_type is not None:
        require_output_type(output_type)
        if file is not None:
            raise InputError("A GGUF is fetched as it is. Give file or output_type, not both.")
    source = _Folder(Path(name)) if os.path.isdir(name) else _Hub(os.fspath(name), revision)  # noqa: PTH112
    path = Path(f"{source.name}.gguf" if output is None else output)
    check_destination(path, 0)
    if output is None and path.exists():
        raise InputError(f"{path} exists. To replace it, name it as the output.")
    if file is None and _CONFIG in source.files and {_WEIGHTS, _INDEX}.intersection(source.files):
        _foreign(source).write(path, output_type or "f16")
        return path
    fetched = source.fetch(_chosen_gguf(source, file, output_type))
    with reading(fetched) as model, checked_model(path, fetched.stat().st_size) as out:
        shutil.copyfileobj(model, out)
    return path


def _foreign(source: _Source) -> Foreign:
    """All that can be refused without the weights is refused before they are fetched."""
    path = source.fetch(_CONFIG)
    config = read_config(path)
    for file in set(TOKENIZER_FILES).intersection(source.files):
        source.fetch(file)
    tokens = read_hub_tokens(path.parent, config)
    parts = {_WEIGHTS}
    if _WEIGHTS not in source.files:
        parts = set(read_json(source.fetch(_INDEX), _Index).weight_map.values())
    missing = parts.difference(source.files)
    if missing:
        raise ModelError(f"The model lacks its part {min(missing)[:80]!r}.")
    weights = Weights(map(source.fetch, sorted(parts)), config.architecture)
    return Foreign(source.name, config.architecture, tokens, weights.read)


def _chosen_gguf(source: _Source, file: str | None, output_type: str | None) -> str:
    ggufs = sorted(name for name in source.files if name.lower().endswith(".gguf"))
    if not ggufs:
        raise ModelError(f"{source.name} has no GGUF, and no {_CONFIG} with {_WEIGHTS}.")
    if file:
        choices = [[name for name in ggufs if name == file]]
    elif output_type:
        choices = [_of_type(ggufs, output_type)]
    else:
        choices = [ggufs, *(_of_type(ggufs, kind) for kind in _PREFERRED)]
    for names in choices:
        if len(names) == 1:
            return names[0]
    cause = f"No one GGUF is named for {output_type}, and a GGUF is fetched as it is. " if output_type else ""
    raise InputError(f"{cause}Give as the file one of {', '.join(ggufs[:40])}.")


def _of_type(ggufs: list[str], kind: str) -> list[str]:
    return [name for name in ggufs if re.search(rf"(?i)(\b|_){kind}(_[sml])?\.gguf$", name)]


class _Folder:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.name = path.resolve().name
        self.files = [file.name for file in path.glob("*")]

    def fetch(self, file: str) -> Path:
        return self._path / file


class _Hub:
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
