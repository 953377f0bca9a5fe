"""The model's SentencePiece tokenizer, asked the way the keyboard asks it."""

import re

import numpy as np
from sentencepiece import SentencePieceProcessor

from keytune.data.batch import Tokens
from keytune.data.lines import as_typed
from keytune.errors import ModelError

SPACE = "▁"
_CONTROL = re.compile(r"<[^<>]+>")


class Tokenizer:
    def __init__(self, proto: bytes, vocabulary: int) -> None:
        self._processor = processor = SentencePieceProcessor()
        try:
            processor.load_from_serialized_proto(proto)
            self.pieces: list[str] = processor.id_to_piece(list(range(processor.get_piece_size())))
        except (RuntimeError, ValueError) as error:
            raise ModelError("The model's SentencePiece data is damaged.") from error
        if len(self.pieces) > vocabulary:
            raise ModelError(
                f"The model's tokenizer has {len(self.pieces):,} tokens for {vocabulary:,} embeddings."
            )
        self.bos: int = processor.bos_id()
        if self.bos < 0:
            raise ModelError("The model's tokenizer has no BOS token.")
        self.ids = {piece: token for token, piece in enumerate(self.pieces)}
        self.plain = [not _CONTROL.fullmatch(piece) for piece in self.pieces]
        """Whether a token is neither a control token nor a byte."""
        self.wordy = [any(map(str.isalnum, piece)) for piece in self.pieces]
        """Whether a token is part of a word, as a byte of a rare letter is taken to be."""
        # <XBU> and its like are user-defined symbols, which SentencePiece finds in any text. They are
        # undone after encoding, since its normaliser can make them out of other characters.
        self._spelled_out = {
            token: [part for character in piece for part in self._character(character)]
            for token, piece in enumerate(self.pieces)
            if _CONTROL.fullmatch(piece) and not processor.is_byte(token) and not processor.is_unknown(token)
        }

    def encode(self, line: str) -> Tokens:
        """A person's line, trimmed and given one space. It never holds a control token."""
        # A keyboard can cut an emoji in half, and UTF-8 has no room for the lone surrogate.
        tokens = self._processor.encode((as_typed(line).strip() + " ").encode(errors="ignore"))
        return np.array([part for t in tokens for part in self._spelled_out.get(t, (t,))], np.int32)

    def decode(self, tokens: list[int]) -> str:
        text: str = self._processor.decode(tokens)
        return text

    def _character(self, character: str) -> list[int]:
        if character in self.ids:
            return [self.ids[character]]
        return [self.ids.get(f"<0x{byte:02X}>", self._processor.unk_id()) for byte in character.encode()]
