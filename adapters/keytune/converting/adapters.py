"""LoRAs on their way between keytune, llama.cpp and PEFT."""

from pathlib import Path

from keytune.converting.peft import CONFIG, WEIGHTS, base_named_in, read_peft, write_peft
from keytune.engine.adapter import Adapter
from keytune.errors import InputError
from keytune.export.adapter_file import read_lora, write_adapter
from keytune.export.resume_point import NO_RESUME_POINT, read_resume_point, sha256_of
from keytune.files.architecture import HEAD, Architecture
from keytune.files.destination import destination, require_room, same_file
from keytune.files.draft import replacing
from keytune.model import StrPath, open_model
from keytune.starter import STARTER, STARTERS, id_of


def is_peft(path: Path) -> bool:
    """A folder, or one of its two files."""
    return path.is_dir() or path.name in (CONFIG, WEIGHTS)


def read_adapter(path: Path, shape: Architecture) -> Adapter:
    """PEFT's, or a LoRA for llama.cpp."""
    if not path.exists():
        raise InputError(f"There is no adapter at {path}.")
    if is_peft(path):
        return read_peft(path if path.is_dir() else path.parent, shape)
    return read_lora(path, shape)


def starter_of_adapter(adapter: Path) -> Path:
    """The one that it was made on, and otherwise the default.

    An adapter that keytune wrote names its base. Any other is taken to be for the oldest that it fits.
    """
    fitting = [path for path in STARTERS.values() if _fits(adapter, path)]
    if not fitting:
        return STARTER
    if is_peft(adapter):
        named = base_named_in(adapter if adapter.is_dir() else adapter.parent)
    else:
        point = read_resume_point(adapter) or NO_RESUME_POINT
        named = point.starter or point.base_sha256
    return next((path for path in fitting if named in (id_of(path), sha256_of(path))), fitting[0])


def _fits(adapter: Path, model: Path) -> bool:
    with open_model(model) as opened:
        try:
            read_adapter(adapter, opened.shape)
        except InputError:
            return False
    return True


def export_adapter(
    adapter: StrPath,
    *,
    output: StrPath,
    model: StrPath | None = None,
    format: str = "peft",
    force: bool = False,
) -> Path:
    """Write a LoRA in another format, and give its path.

    Args:
        adapter: a LoRA for llama.cpp, as `tune` saves it, or a PEFT folder.
        output: a folder for `peft`, and a file for `gguf`.
        model: the GGUF that it was made for. By default, the starter that it rests on.
        force: replace an adapter that is at `output`.
    """
    if format not in ("peft", "gguf"):
        raise InputError("format: choose peft or gguf.")
    with open_model(model or starter_of_adapter(Path(adapter))) as opened:
        shape = opened.shape
        base = opened.file.path
    lora = read_adapter(Path(adapter), shape)
    path = Path(output)
    if same_file(path, Path(adapter)):
        raise InputError("The adapter and the output need different paths.")
    if format == "peft":
        write_peft(path, lora, shape, id_of(Path(base)), force=force)
        return path
    if shape.tied and lora.changes(HEAD):
        raise InputError("This adapter changes a head that is tied to the embeddings, and llama.cpp cannot.")
    with destination(path, force, [base]):
        require_room(path, sum(array.nbytes for array in lora.arrays()))
        point = NO_RESUME_POINT.model_copy(update={"starter": id_of(Path(base))})
        with replacing(path) as out:
            write_adapter(out, lora, shape.family, 1, point)
    return path
