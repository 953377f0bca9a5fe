"""A token list, loaded by llama.cpp's tokenizer."""

import ctypes
import io
import weakref
from ctypes import c_bool, c_char_p, c_int, c_size_t, c_void_p
from functools import cache

from keytune.errors import ModelError
from keytune.files.token_list import MAX_TOKEN_BYTES, TokenList
from keytune.files.writer import write_gguf
from keytune.ggml.providers import bundled

# name: (result, *arguments), as in packaging/native/tokenizer.cpp and llama.h
_SIGNATURES = {
    "keytune_vocabulary_load": (c_void_p, c_char_p, c_size_t),
    "keytune_vocabulary_free": (None, c_void_p),
    "llama_tokenize": (c_int, c_void_p, c_char_p, c_int, c_void_p, c_int, c_bool, c_bool),
    "llama_token_to_piece": (c_int, c_void_p, c_int, c_void_p, c_int, c_int, c_bool),
}


class Vocabulary:
    """llama.cpp never sees the model's own file, but a GGUF that holds the checked list and nothing else."""

    def __init__(self, tokens: TokenList) -> None:
        self._lib = _tokenizer()
        gguf = io.BytesIO()
        write_gguf(gguf, tokens.metadata(), [], lambda _: [])
        self._vocabulary = self._lib.keytune_vocabulary_load(gguf.getvalue(), gguf.tell())
        if not self._vocabulary:
            raise ModelError(
                f"llama.cpp cannot load this model's tokenizer ({tokens.kind} {tokens.splitter!r})."
            )
        weakref.finalize(self, self._lib.keytune_vocabulary_free, self._vocabulary)

    def tokens(self, text: bytes) -> list[int]:
        """Of valid UTF-8, with nothing added."""
        room = (ctypes.c_int32 * (4 * len(text)))()  # a space may become the three bytes of ▁
        count = self._lib.llama_tokenize(self._vocabulary, text, len(text), room, len(room), False, False)
        return room[: max(0, count)]

    def piece(self, token: int) -> bytes:
        """Empty for a control token."""
        room = ctypes.create_string_buffer(MAX_TOKEN_BYTES)
        count = self._lib.llama_token_to_piece(self._vocabulary, token, room, len(room), 0, False)
        return room.raw[: max(0, count)]


@cache
def _tokenizer() -> ctypes.CDLL:
    handle = bundled("keytune-tokenizer")
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(handle, name)
        function.restype = result
        function.argtypes = arguments
    return handle
