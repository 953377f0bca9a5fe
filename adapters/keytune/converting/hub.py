"""A model from the Hugging Face hub, or from a folder laid out like one there."""

import os
import re
import shutil
from pathlib import Path

from keytune.converting.foreign import Foreign, checked_model
from keytune.converting.hub_config import read_config
from keytune.converting.hub_source import (
    CONFIG,
    WEIGHTS,
    Folder,
    Source,
    has_safetensors,
    hub_source,
    weight_files,
)
from keytune.converting.hub_tokens import TOKENIZER_FILES, read_hub_tokens
from keytune.converting.hub_weights import Weights
from keytune.converting.reading import reading
from keytune.errors import InputError, ModelError
from keytune.files.destination import destination
from keytune.files.output_types import require_output_type
from keytune.model import StrPath

_PREFERRED = "q8_0", "q6_k", "f16", "f32", "q5_k_m", "q4_k_m"
"""Of several GGUFs. Rounding a tuned model adds more noise in a coarser type."""


def pull(
    name: StrPath,
    *,
    output: StrPath | None = None,
    file: str | None = None,
    output_type: str | None = None,
    revision: str | None = None,
    force: bool = False,
) -> Path:
    """Fetch a GGUF, or convert a model in safetensors, and give the path of the checked model.

    Args:
        name: a repository such as `HuggingFaceTB/SmolLM2-135M`, or a local folder.
        output: by default, its name with `.gguf`, in the working directory.
        file: which of several GGUFs. By default, the best to tune.
        output_type: of a converted model's matrices, by default `f16`. Of several GGUFs, the one so named.
        revision: a branch, tag or commit on the hub.
        force: replace a file that is at `output`.
    """
    if output_type is not None:
        require_output_type(output_type)
        if file is not None:
            raise InputError("A GGUF is fetched as it is. Give file or output_type, not both.")
    is_folder = os.path.isdir(name)  # noqa: PTH112
    source = Folder(Path(name)) if is_folder else hub_source(os.fspath(name), revision, file)
    path = Path(f"{source.name}.gguf" if output is None else output)
    with destination(path, force):
        if file is None and has_safetensors(source):
            _foreign(source).write(path, output_type or "f16")
            return path
        fetched = source.fetch(_chosen_gguf(source, file, output_type))
        with reading(fetched) as model, checked_model(path, fetched.stat().st_size) as out:
            shutil.copyfileobj(model, out)
    return path


def _foreign(source: Source) -> Foreign:
    """All that can be refused without the weights is refused before they are fetched."""
    path = source.fetch(CONFIG)
    config = read_config(path)
    for file in set(TOKENIZER_FILES).intersection(source.files):
        source.fetch(file)
    tokens = read_hub_tokens(path.parent, config)
    weights = Weights(weight_files(source), config.architecture)
    return Foreign(source.name, config.architecture, tokens, weights.read)


def _chosen_gguf(source: Source, file: str | None, output_type: str | None) -> str:
    ggufs = sorted(name for name in source.files if name.lower().endswith(".gguf"))
    if not ggufs:
        raise ModelError(f"{source.name} has no GGUF, and no {CONFIG} with {WEIGHTS}.")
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
