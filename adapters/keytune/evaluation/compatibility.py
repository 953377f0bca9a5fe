"""Why FUTO Keyboard would fail on a model.

Its import does not load the file, and overwrites the previous one, so this is the only warning.
"""

from collections.abc import Iterator

from keytune.data.typist import CONTROLS, LETTERS
from keytune.files.architecture import ROPE_FACTORS
from keytune.files.container import TensorType
from keytune.files.families import LLAMA
from keytune.files.token_list import TOKEN_LIST
from keytune.model import Model

MIN_TOKENS = 562
NOT_A_KEYBOARDS = "it lacks the keyboard's SentencePiece data"
_FEATURES = {
    "base_v1",
    "inverted_space",
    "xbu_char_autocorrect_v1",
    "xc0_swipe_typing_v1",
    "char_embed_mixing_v1",
    "lora_finetunable_v1",
    "experiment_linear_208_209_210",
}


def keyboard_problems(model: Model) -> list[str]:
    if model.keyboard.tokenizer is None:
        return [NOT_A_KEYBOARDS]
    return [*_in_network(model), *_in_tokens(model), *_in_features(model)]


def _in_network(model: Model) -> Iterator[str]:
    if model.shape.family != LLAMA:
        yield "it is not a Llama"
    if model.shape.tied:
        yield "it has no output.weight"
    if model.shape.heads * model.shape.head_size != model.shape.width:
        yield "its heads do not add up to its width"
    if ROPE_FACTORS in model.file.tensors:
        yield f"it has the tensor {ROPE_FACTORS}"
    types = {info.type for info in model.file.tensors.values()}
    for kind in sorted(types & {TensorType.BF16, TensorType.IQ4_NL}):
        yield f"it has {kind.name} tensors"


def _in_tokens(model: Model) -> Iterator[str]:
    if TOKEN_LIST not in model.file.metadata:
        yield f"it lacks {TOKEN_LIST}"
    if model.tokenizer.bos != 1:
        yield "its BOS token is not 1"
    if len(model.tokenizer.ids) < MIN_TOKENS:
        yield f"it has fewer than {MIN_TOKENS} tokens"
    if "<0x0A>" not in model.tokenizer.ids:
        yield "it lacks the token <0x0A>"


def _in_features(model: Model) -> Iterator[str]:
    ids = model.tokenizer.ids
    features = model.keyboard.features
    if not model.keyboard.languages:
        yield "it names no language"
    unknown = [word for word in features if word not in _FEATURES and not word.startswith(("opt_", "_"))]
    if unknown:
        yield f"its feature {unknown[0][:40]!r} is unknown"
    if "inverted_space" not in features:
        yield "its words do not end in a space (inverted_space)"
    if "xbu_char_autocorrect_v1" in features:
        if "char_embed_mixing_v1" not in features:
            yield "it declares autocorrect without char_embed_mixing_v1"
        letters = [ids.get(piece, -1) for piece in LETTERS]
        in_order = letters == list(range(letters[0], letters[0] + len(letters)))
        if not in_order or not ids.keys() >= set(CONTROLS):
            yield "its autocorrect tokens are missing or out of order"
