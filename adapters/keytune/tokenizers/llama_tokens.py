"""llama.cpp's tokenizer, for a model without the keyboard's SentencePiece data."""

import hashlib
import re
from dataclasses import replace
from functools import lru_cache, partial

from gguf import TokenType

from keytune.files.token_list import TokenList
from keytune.ggml.vocabulary import Vocabulary
from keytune.tokenizers.tokenizer import COMMON_WORDS, SPACE, Tokenizer

_TAG = re.compile(rb"<.+>|\[.+\]")
# llama.cpp splits words with std::regex, which overflows the stack on a long one. So a text is cut into
# stretches, by the first of these that fits. Only the last can change a token.
_STRETCHES = (
    rb".{1,512}\Z",
    rb".{0,511}\S(?= )",
    rb".{0,511}[A-Za-z](?=[^\w'\x80-\xff])",  # before punctuation or a line end
    rb".{0,511}[\x80-\xbf](?=\xe3\x80[\x81\x82]|\xef\xbc\x8c)",  # or a Chinese comma or full stop
    rb".{1,512}(?![\x80-\xbf])",  # between any two characters
)
_STRETCH = re.compile(b"|".join(_STRETCHES), re.DOTALL)


class LlamaTokenizer(Tokenizer):
    space_leads = True

    def __init__(self, tokens: TokenList) -> None:
        controls = {
            token
            for token, (text, kind) in enumerate(zip(tokens.texts, tokens.types, strict=True))
            if kind not in (TokenType.NORMAL, TokenType.BYTE, TokenType.USER_DEFINED)
            or (kind == TokenType.USER_DEFINED and _TAG.fullmatch(text))
            or (token in tokens.roles.values() and len(text.decode(errors="replace")) > 1)
        }
        types = [TokenType.CONTROL if token in controls else kind for token, kind in enumerate(tokens.types)]
        vocabulary = self._vocabulary = Vocabulary(replace(tokens, types=types, space_first=False))
        self.bos = tokens.start
        self._space_first = tokens.space_first
        self._bytes = [vocabulary.piece(token) for token in range(len(types))]
        self.identity = hashlib.sha256(repr(tokens.texts).encode()).digest()
        self.pieces = [piece.decode(errors="replace").replace(" ", SPACE) or "<>" for piece in self._bytes]
        self.ids = {piece: token for token, piece in enumerate(self.pieces)}
        partial_character = ["\N{REPLACEMENT CHARACTER}" in piece for piece in self.pieces]
        self.plain = [not (part or token in controls) for token, part in enumerate(partial_character)]
        self.wordy = [
            part or any(map(str.isalnum, piece))
            for piece, part in zip(self.pieces, partial_character, strict=True)
        ]
        self.spelling = lru_cache(COMMON_WORDS)(partial(_decoded, self._bytes))
        # llama.cpp looks for no control token in a text, but may still join shorter pieces into one.
        character = lru_cache(None)(lambda c: [t for t in vocabulary.tokens(c.encode()) if t not in controls])
        self._spelled_out = {
            token: [t for c in tokens.texts[token].decode(errors="ignore") for t in character(c)]
            for token in controls
        }

    def decode(self, tokens: list[int]) -> str:
        return _decoded(self._bytes, *tokens)

    def _tokens(self, text: bytes, starts_line: bool) -> list[int]:
        spaced = b" " + text if text and (self._space_first or not starts_line) else text
        return [token for stretch in _STRETCH.findall(spaced) for token in self._vocabulary.tokens(stretch)]


def _decoded(pieces: list[bytes], *tokens: int) -> str:
    return b"".join(pieces[token] for token in tokens).decode(errors="replace")
