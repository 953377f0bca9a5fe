"""Loads SentencePiece data that nobody has vouched for, and amends it."""

from collections.abc import Iterable
from importlib import import_module
from typing import Any

from sentencepiece import SentencePieceProcessor

from keytune.errors import ModelError

_DAMAGED = "The model's SentencePiece data is damaged."
MAX_PROTO_BYTES = 8 << 20
_MAX_PIECES = 1 << 19
_MAX_SETTINGS_BYTES = 1 << 20
_MAX_REPLACEMENT_BYTES = 128  # NFKC's longest has 33


def load_pieces(proto: bytes) -> SentencePieceProcessor:
    _check_cost(proto)
    processor = SentencePieceProcessor()
    try:
        processor.load_from_serialized_proto(proto)
        all_pieces(processor)  # they need not be UTF-8
    except (RuntimeError, ValueError) as error:
        raise ModelError(_DAMAGED) from error
    return processor


def all_pieces(processor: SentencePieceProcessor) -> list[str]:
    pieces: list[str] = processor.id_to_piece(list(range(processor.get_piece_size())))
    return pieces


def with_symbols(proto: bytes, symbols: Iterable[str]) -> bytes:
    """As user-defined pieces, after the others. In protobuf, a field at the end adds to a list."""
    pieces = [{"piece": text, "type": "USER_DEFINED"} for text in symbols]
    return proto + bytes(_model_class()(pieces=pieces).SerializeToString())


def with_spaces_kept(proto: bytes) -> bytes:
    """It then neither adds a space to a text nor trims one. In protobuf, a later setting wins."""
    settings = {"add_dummy_prefix": False, "remove_extra_whitespaces": False}
    return proto + bytes(_model_class()(normalizer_spec=settings).SerializeToString())


def _model_class() -> Any:
    return import_module("sentencepiece.sentencepiece_model_pb2").ModelProto


def _check_cost(proto: bytes) -> None:
    """SentencePiece refuses data that is unsound, but not data that would take gigabytes to load or use."""
    from google.protobuf.message import DecodeError

    if len(proto) > MAX_PROTO_BYTES:
        raise ModelError(f"The model's SentencePiece data is over the limit of {MAX_PROTO_BYTES >> 20} MiB.")
    try:
        model = _model_class().FromString(proto)
    except DecodeError as error:
        raise ModelError(_DAMAGED) from error
    if len(model.pieces) >= _MAX_PIECES:
        raise ModelError(
            f"The model's SentencePiece data has {_MAX_PIECES:,} entries or more, which is too many."
        )
    if model.trainer_spec.ByteSize() > _MAX_SETTINGS_BYTES:
        raise ModelError("The model's SentencePiece data has oversized settings.")
    _check_rules(model.normalizer_spec.precompiled_charsmap)
    _check_rules(model.denormalizer_spec.precompiled_charsmap)


def _check_rules(rules: bytes) -> None:
    """They are a trie's size, the trie, and then the replacements, each ended by a zero."""
    replacements = rules[4 + int.from_bytes(rules[:4], "little") :]
    if max(map(len, replacements.split(b"\0"))) > _MAX_REPLACEMENT_BYTES:
        raise ModelError(f"The model's tokenizer has a rule that writes over {_MAX_REPLACEMENT_BYTES} bytes.")
