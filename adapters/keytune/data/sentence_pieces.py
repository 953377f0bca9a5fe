"""The model's SentencePiece tokenizer, asked the way the keyboard asks it."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache, partial

from sentencepiece import SentencePieceProcessor

from keytune.data.tokenizer import COMMON_WORDS, Tokenizer
from keytune.errors import ModelError

_CONTROL = re.compile(r"<[^<>]+>")

_DAMAGED = "The model's SentencePiece data is damaged."
MAX_PROTO_BYTES = 8 << 20
_MAX_FIELDS = 1 << 19
_MAX_SPARE_EMBEDDINGS = 4096
_MAX_REPLACEMENT_BYTES = 128  # NFKC's longest has 33
# Field numbers in sentencepiece_model.proto
_TRAINER, _NORMALISER, _SELF_TEST, _DENORMALISER, _RULES = 2, 3, 4, 5, 2
_MAX_FIELD_BYTES = {_TRAINER: 1 << 20, _SELF_TEST: 32 << 10}


class KeyboardTokenizer(Tokenizer):
    space_leads = False

    def __init__(self, proto: bytes, vocabulary: int) -> None:
        processor = self._processor = load_pieces(proto)
        self.identity, self.pieces = proto, _all_pieces(processor)
        if not 0 <= vocabulary - len(self.pieces) <= _MAX_SPARE_EMBEDDINGS:
            raise ModelError(
                f"The model's tokenizer has {len(self.pieces):,} tokens for {vocabulary:,} embeddings."
            )
        self.bos = processor.bos_id()
        if self.bos < 0:
            raise ModelError("The model's tokenizer has no BOS token.")
        self.ids = {piece: token for token, piece in enumerate(self.pieces)}
        self.plain = [not _CONTROL.fullmatch(piece) for piece in self.pieces]
        self.wordy = [any(map(str.isalnum, piece)) for piece in self.pieces]
        self.spelling = lru_cache(COMMON_WORDS)(partial(_decoded, processor))
        # <XBU> and its like are user-defined symbols, which SentencePiece finds in any text. They are
        # undone after encoding, since its normaliser can make them out of other characters.
        self._spelled_out = {
            token: [part for character in piece for part in self._character(character)]
            for token, piece in enumerate(self.pieces)
            if _CONTROL.fullmatch(piece) and not processor.is_byte(token) and not processor.is_unknown(token)
        }

    def decode(self, tokens: list[int]) -> str:
        return _decoded(self._processor, *tokens)

    def _tokens(self, text: bytes, starts_line: bool) -> list[int]:
        tokens: list[int] = self._processor.encode(text + b" ")
        return tokens

    def _character(self, character: str) -> list[int]:
        if character in self.ids:
            return [self.ids[character]]
        return [self.ids.get(f"<0x{byte:02X}>", self._processor.unk_id()) for byte in character.encode()]


def load_pieces(proto: bytes) -> SentencePieceProcessor:
    _check_cost(proto)
    processor = SentencePieceProcessor()
    try:
        processor.load_from_serialized_proto(proto)
        _all_pieces(processor)  # they need not be UTF-8
    except (RuntimeError, ValueError) as error:
        raise ModelError(_DAMAGED) from error
    return processor


def _all_pieces(processor: SentencePieceProcessor) -> list[str]:
    pieces: list[str] = processor.id_to_piece(list(range(processor.get_piece_size())))
    return pieces


def _decoded(processor: SentencePieceProcessor, *tokens: int) -> str:
    # A model's own rules, and its text for an unknown token, need not be UTF-8.
    text: bytes = processor.decode(list(tokens), out_type=bytes) if tokens else b""
    return text.decode(errors="replace")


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
