"""What a model file is, and whether the keyboard could load it."""

from collections import Counter

from pydantic import BaseModel

from keytune.engine.weights import check_values
from keytune.export.compatibility import keyboard_problems
from keytune.files.record import Record, read_record
from keytune.model import StrPath, open_model


class ModelInfo(BaseModel):
    name: str
    gguf_version: int
    bytes: int
    parameters: int
    tensor_types: dict[str, int]
    layers: int
    width: int
    feed_forward: int
    heads: int
    kv_heads: int
    vocabulary: int
    context: int
    tied_output: bool
    languages: list[str]
    features: list[str]
    finetuning_count: int
    history: list[str]
    keyboard_problems: list[str]
    """Why FUTO Keyboard would fail on this file."""
    run: Record | None = None
    """Of the run that wrote it, if keytune did."""


def inspect(model: StrPath | None = None) -> ModelInfo:
    """Check a model down to its last weight, and describe it. A bad one raises `ModelError`."""
    with open_model(model) as opened:
        file = opened.file
        shape = opened.shape
        keyboard = opened.keyboard
        for name in shape.tensors():
            check_values(file, name)
        return ModelInfo(
            name=file.text("general.name", ""),
            gguf_version=file.version,
            bytes=file.size,
            parameters=sum(info.rows * info.shape[-1] for info in file.tensors.values()),
            tensor_types=Counter(info.type.name for info in file.tensors.values()),
            layers=shape.layers,
            width=shape.width,
            feed_forward=shape.feed_forward,
            heads=shape.heads,
            kv_heads=shape.kv_heads,
            vocabulary=shape.vocabulary,
            context=shape.context,
            tied_output=shape.tied,
            languages=list(keyboard.languages),
            features=list(keyboard.features),
            finetuning_count=keyboard.lineage.count,
            history=keyboard.lineage.history.strip().splitlines(),
            keyboard_problems=keyboard_problems(opened),
            run=read_record(file),
        )
