"""The model's SentencePiece tokenizer, asked the way the keyboard asks it."""

import re
from collections.abc import Sequence
from functools import lru_cache, partial

from sentencepiece import SentencePieceProcessor

from keytune.errors import ModelError
from keytune.files.sentence_pieces import all_pieces, load_pieces
from keytune.tokenizers.tokenizer import COMMON_WORDS, Tokenizer

_CONTROL = re.compile(r"<[^<>]+>")

_MAX_SPARE_EMBEDDINGS = 4096
_BATCH = 4096  # words


class KeyboardTokenizer(Tokenizer):
    space_leads = False

    def __init__(self, proto: bytes, vocabulary: int) -> None:
        processor = self._processor = load_pieces(proto)
        self.identity = proto
        self.pieces = all_pieces(processor)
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

    def first_tokens(self, words: Sequence[str]) -> list[int]:
        batches = ([f"{word} " for word in words[at : at + _BATCH]] for at in range(0, len(words), _BATCH))
        return [tokens[0] for batch in batches for tokens in self._processor.encode(batch, num_threads=1)]

    def _tokens(self, text: bytes, starts_line: bool) -> list[int]:
        tokens: list[int] = self._processor.encode(text + b" ")
        return tokens

    def _character(self, character: str) -> list[int]:
        if character in self.ids:
            return [self.ids[character]]
        return [self.ids.get(f"<0x{byte:02X}>", self._processor.unk_id()) for byte in character.encode()]


def _decoded(processor: SentencePieceProcessor, *tokens: int) -> str:
    # A model's own rules, and its text for an unknown token, need not be UTF-8.
    text: bytes = processor.decode(list(tokens), out_type=bytes) if tokens else b""
    return text.decode(errors="replace")
