"""A Llama that was trained with transformers, as a model for FUTO Keyboard."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel
from sentencepiece import SentencePieceProcessor

from keytune.converting.autocorrect_trial import autocorrect_notes
from keytune.converting.foreign import Foreign, stored_tensors
from keytune.converting.hub_config import Config, parse_config, read_model_type, unsupported
from keytune.converting.hub_source import CONFIG, Folder, weight_files
from keytune.converting.hub_weights import Weights
from keytune.converting.keyboard_pieces import find_sentencepiece, read_keyboard_pieces
from keytune.errors import InputError, KeyboardModelError, ModelError
from keytune.export.compatibility import (
    AUTOCORRECT,
    NOT_A_LLAMA,
    SWIPE,
    SWIPE_TOKEN,
    TAP_MIXING,
    feature_problems,
    network_problems,
    tokenizer_problems,
)
from keytune.files.architecture import EMBEDDING, HEAD, Architecture, check_shape
from keytune.files.destination import destination
from keytune.files.families import FAMILIES, LLAMA
from keytune.files.keyboard import CONTROLS, LETTERS, Keyboard, Lineage, language_codes
from keytune.files.output_types import require_output_type
from keytune.files.sentence_pieces import all_pieces
from keytune.files.token_list import TokenList
from keytune.ggml.formats import Floats
from keytune.model import StrPath, optional_path

_LLAMAS = {family.hub_type for family in FAMILIES if family.name == LLAMA.name}
_MAX_PADDING = 255
"""Embeddings without a token. More than rounding a vocabulary up leaves are a sign of the wrong tokenizer."""


class Conversion(BaseModel):
    path: Path
    languages: list[str]
    features: list[str]
    notes: list[str]
    """What was changed for the app, and what the model cannot do there."""


def convert(
    folder: StrPath,
    *,
    language: str | Iterable[str],
    output: StrPath,
    tokenizer: StrPath | None = None,
    autocorrect: bool = True,
    output_type: str = "q8_0",
    force: bool = False,
) -> Conversion:
    """Write a transformers Llama as a keyboard's model, or raise `KeyboardModelError` with all that it lacks.

    Args:
        folder: what `save_pretrained` wrote.
        language: a code such as `de`, or several.
        tokenizer: its SentencePiece `.model`, if that is not in the folder.
        autocorrect: whether the app is to ask it about typed letters, if it has tokens for them.
        force: replace a file that is at `output`.
    """
    folder = Path(folder)
    output = Path(output)
    languages = language_codes(language)
    require_output_type(output_type)
    if not os.path.isfile(folder / CONFIG):  # noqa: PTH113 (Path's raises where it may not look)
        raise InputError(f"{folder} is no folder with a {CONFIG}. Give the one that save_pretrained wrote.")
    pieces = optional_path(tokenizer)
    with destination(output, force, [pieces] if pieces else []):
        return _convert(folder, output, pieces, languages, output_type, autocorrect=autocorrect)


def _convert(
    folder: Path,
    output: Path,
    tokenizer: Path | None,
    languages: tuple[str, ...],
    output_type: str,
    *,
    autocorrect: bool,
) -> Conversion:
    source = Folder(folder)
    problems: list[str] = []
    shape = weights = found = None
    with _noted(problems):
        config = _read_llama_config(folder / CONFIG)
        problems += unsupported(config)
        shape = config.architecture
        check_shape(shape)
        loadable = _loadable(shape)
        problems += map(str, network_problems(loadable, stored_tensors(loadable, output_type)))
    with _noted(problems):
        files = weight_files(source)
        if shape and not problems:  # a network of another kind has other tensors too
            weights = Weights(files, shape)
    with _noted(problems):
        path = tokenizer or find_sentencepiece(folder)
        found = read_keyboard_pieces(path, folder, shape.vocabulary if shape else None)
        features = _features(found.pieces, autocorrect)
        problems += map(str, tokenizer_problems(found.pieces))
        problems += map(str, feature_problems(features, found.pieces))
        if shape:
            _require_same_vocabulary(found.pieces, shape)
    if problems or not (shape and weights and found):
        raise KeyboardModelError(problems)

    keyboard = Keyboard(languages, features, Lineage(0, ""), found.proto)
    _foreign(source.name, shape, weights, found.pieces, keyboard).write(output, output_type)
    notes = [*_network_notes(shape, found.pieces), *found.notes, *autocorrect_notes(output)]
    return Conversion(path=output, languages=list(languages), features=list(features), notes=notes)


@contextmanager
def _noted(problems: list[str]) -> Iterator[None]:
    """An error ends the checks of one part, and the other parts still get theirs."""
    try:
        yield
    except ModelError as error:
        problems.append(str(error))


def _read_llama_config(path: Path) -> Config:
    if read_model_type(path) not in _LLAMAS:
        raise ModelError(str(NOT_A_LLAMA))
    return parse_config(path)


def _require_same_vocabulary(pieces: SentencePieceProcessor, shape: Architecture) -> None:
    tokens = pieces.get_piece_size()
    if not 0 <= shape.vocabulary - tokens <= _MAX_PADDING:
        raise ModelError(
            f"It has {shape.vocabulary:,} embeddings, and its tokenizer {tokens:,} tokens. Name the one "
            "that it was trained with by --tokenizer. If this is that one, use resize_token_embeddings."
        )


def _features(pieces: SentencePieceProcessor, autocorrect: bool) -> tuple[str, ...]:
    """One of autocorrect's tokens shows that it was meant, so that the others are then missed."""
    texts = set(all_pieces(pieces))
    features = ["base_v1", "inverted_space"]
    if autocorrect and texts.intersection([*CONTROLS, *LETTERS]):
        features += [AUTOCORRECT, TAP_MIXING]
        if SWIPE_TOKEN in texts:
            features.append(SWIPE)
    return (*features, "lora_finetunable_v1")


def _loadable(shape: Architecture) -> Architecture:
    """The app's llama.cpp wants a head of its own, and knows linear RoPE scaling only as a key."""
    is_linear = len(set(shape.rope_factors)) == 1
    return replace(shape, tied=False, family=replace(shape.family, rope_factor_tensor=not is_linear))


def _foreign(
    name: str, shape: Architecture, weights: Weights, pieces: SentencePieceProcessor, keyboard: Keyboard
) -> Foreign:
    size = pieces.get_piece_size()

    def read(tensor: str) -> Floats:
        values = weights.read(shape.stored_name(tensor))
        return values[:size] if tensor in (EMBEDDING, HEAD) else values

    tokens = TokenList.of_pieces(pieces, space_first=False)  # llama.cpp loads no model without one
    return Foreign(name, replace(_loadable(shape), vocabulary=size), tokens, read, keyboard.metadata())


def _network_notes(shape: Architecture, pieces: SentencePieceProcessor) -> Iterator[str]:
    if shape.tied:
        yield "The app needs a separate head, so the embeddings were copied to output.weight."
    padding = shape.vocabulary - pieces.get_piece_size()
    if padding:
        yield f"The embeddings that have no token ({padding}) were left out, since the app can crash on them."
