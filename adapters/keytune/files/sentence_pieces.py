"""Loads SentencePiece data that nobody has vouched for, and amends it."""

from collections import Counter
from collections.abc import Iterable, Iterator

from sentencepiece import SentencePieceProcessor

from keytune.errors import ModelError

_DAMAGED = "The model's SentencePiece data is damaged."
MAX_PROTO_BYTES = 8 << 20
_MAX_FIELDS = 1 << 19
_MAX_REPLACEMENT_BYTES = 128  # NFKC's longest has 33
# Field numbers in sentencepiece_model.proto
_PIECE = 1
_TRAINER = 2
_NORMALISER = 3
_SELF_TEST = 4
_DENORMALISER = 5
_RULES = 2
_ADDS_SPACE = 3
_TRIMS_SPACES = 4
_TEXT = 1
_TYPE = 3
_USER_DEFINED = 4  # a value of that type
_MAX_FIELD_BYTES = {_TRAINER: 1 << 20, _SELF_TEST: 32 << 10}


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
    pieces = (_field(_TEXT, text.encode()) + _field(_TYPE, _USER_DEFINED) for text in symbols)
    return proto + b"".join(_field(_PIECE, piece) for piece in pieces)


def with_spaces_kept(proto: bytes) -> bytes:
    """It then neither adds a space to a text nor trims one. In protobuf, a later setting wins."""
    return proto + _field(_NORMALISER, _field(_ADDS_SPACE, False) + _field(_TRIMS_SPACES, False))


def _field(number: int, content: bytes | int) -> bytes:
    if isinstance(content, int):
        return _as_varint(8 * number) + _as_varint(content)
    return _as_varint(8 * number + 2) + _as_varint(len(content)) + content


def _as_varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([128 | number & 127]) + _as_varint(number >> 7)


def _check_cost(proto: bytes) -> None:
    """SentencePiece refuses data that is unsound, but not data that would take gigabytes to load or use."""
    if len(proto) > MAX_PROTO_BYTES:
        raise ModelError(f"The model's SentencePiece data is over the limit of {MAX_PROTO_BYTES >> 20} MiB.")
    sizes = Counter[int]()
    for number, content in _fields(proto):
        sizes[number] += len(content)
        if number in (_NORMALISER, _DENORMALISER):
            for inner, rules in _fields(content):
                if inner == _RULES:
                    _check_rules(rules)
    if any(sizes[number] > limit for number, limit in _MAX_FIELD_BYTES.items()):
        raise ModelError("The model's SentencePiece data has oversized settings or self-tests.")


def _check_rules(rules: bytes) -> None:
    """They are a trie's size, the trie, and then the replacements, each ended by a zero."""
    replacements = rules[4 + int.from_bytes(rules[:4], "little") :]
    if max(map(len, replacements.split(b"\0"))) > _MAX_REPLACEMENT_BYTES:
        raise ModelError(f"The model's tokenizer has a rule that writes over {_MAX_REPLACEMENT_BYTES} bytes.")


def _fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    """The number and the content of each of a protobuf message's fields that has a length."""
    at = 0
    for _ in range(_MAX_FIELDS):
        if at == len(message):
            return
        tag, at = _varint(message, at)
        number, kind = divmod(tag, 8)
        if kind in (1, 5):
            at += 8 if kind == 1 else 4
        elif kind == 0:
            at = _varint(message, at)[1]
        elif kind == 2 and tag < 2**32:  # protobuf would cut a longer tag short, and see another field
            size, start = _varint(message, at)
            at = start + size
            yield number, message[start:at]
        else:
            raise ModelError(_DAMAGED)
    raise ModelError(
        f"The model's SentencePiece data has {_MAX_FIELDS:,} entries or more, which is too many."
    )


def _varint(message: bytes, at: int) -> tuple[int, int]:
    """A number, and the place after it."""
    number = 0
    for place, byte in enumerate(message[at : at + 10]):
        number |= (byte & 127) << 7 * place
        if byte < 128:
            return number, at + place + 1
    raise ModelError(_DAMAGED)
