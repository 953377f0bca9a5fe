"""What a model file is, and whether the keyboard could load it."""

import string
from collections import Counter
from collections.abc import Iterator

from pydantic import BaseModel

from keytune.engine.weights import check_values
from keytune.files.container import TensorType
from keytune.model import Model, StrPath, open_model

_MIN_KEYBOARD_TOKENS = 562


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
    """Why FUTO Keyboard would fail on this file. Its import checks nothing, and replaces the old model."""


def inspect(model: StrPath | None = None) -> ModelInfo:
    """Check a model down to its last weight, and describe it. A bad one raises `ModelError`."""
    with open_model(model) as opened:
        file, shape, keyboard = opened.file, opened.shape, opened.keyboard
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
            keyboard_problems=list(_keyboard_problems(opened)),
        )


def _keyboard_problems(model: Model) -> Iterator[str]:
    ids, features = model.tokenizer.ids, model.keyboard.features
    types = {info.type for info in model.file.tensors.values()}
    if model.shape.tied:
        yield "it has no output.weight"
    for kind in sorted(types & {TensorType.BF16, TensorType.IQ4_NL}):
        yield f"it has {kind.name} tensors"
    if model.tokenizer.bos != 1:
        yield "its BOS token is not 1"
    if len(ids) < _MIN_KEYBOARD_TOKENS:
        yield f"it has fewer than {_MIN_KEYBOARD_TOKENS} tokens"
    if "<0x0A>" not in ids:
        yield "it lacks the token <0x0A>"
    if "inverted_space" not in features:
        yield "its words do not end in a space (inverted_space)"
    if "xbu_char_autocorrect_v1" in features:
        if "char_embed_mixing_v1" not in features:
            yield "it declares autocorrect without char_embed_mixing_v1"
        letters = [ids.get(f"<CHAR_{letter}>", -1) for letter in string.ascii_uppercase]
        if letters != list(range(letters[0], letters[0] + 26)) or not ids.keys() >= {
            "<XBU>",
            "<XBC>",
            "<XEC>",
        }:
            yield "its autocorrect tokens are missing or out of order"
