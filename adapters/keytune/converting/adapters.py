"""LoRAs on their way between keytune, llama.cpp and PEFT."""

from pathlib import Path

from keytune.converting.peft import CONFIG, WEIGHTS, read_peft, write_peft
from keytune.engine.adapter import Adapter
from keytune.errors import InputError
from keytune.export.adapter_file import read_lora, write_adapter
from keytune.export.resume_point import NO_RESUME_POINT
from keytune.files.architecture import HEAD, Architecture
from keytune.files.destination import Kind, check_destination, same_file
from keytune.files.draft import replacing
from keytune.model import StrPath, open_model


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


def export_adapter(
    adapter: StrPath,
    *,
    output: StrPath,
    model: StrPath | None = None,
    format: str = "peft",
) -> Path:
    """Write a LoRA in another format, and give its path.

    Args:
        adapter: a LoRA for llama.cpp, as `tune` saves it, or a PEFT folder.
        output: a folder for `peft`, and a file for `gguf`.
        model: the GGUF that it was made for.
    """
    if format not in ("peft", "gguf"):
        raise InputError("format: choose peft or gguf.")
    with open_model(model) as opened:
        shape = opened.shape
    lora = read_adapter(Path(adapter), shape)
    path = Path(output)
    if same_file(path, Path(adapter)):
        raise InputError("The adapter and the output need different paths.")
    if format == "peft":
        write_peft(path, lora, shape)
        return path
    if shape.tied and lora.changes(HEAD):
        raise InputError("This adapter changes a head that is tied to the embeddings, and llama.cpp cannot.")
    check_destination(path, sum(array.nbytes for array in lora.arrays()), Kind.ADAPTER)
    with replacing(path) as out:
        write_adapter(out, lora, shape.family, 1, NO_RESUME_POINT)
    return path
