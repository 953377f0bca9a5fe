"""A token list, loaded by llama.cpp."""

import ctypes
import os
import tempfile
import weakref

from keytune.errors import ModelError, WriteError
from keytune.files.container import Value
from keytune.files.token_list import MAX_TOKEN_BYTES, TokenList
from keytune.files.writer import write_gguf
from keytune.ggml.library import library, silenced


class Vocabulary:
    """llama.cpp never sees the model's own file, but one that holds the checked list and nothing else."""

    def __init__(self, tokens: TokenList) -> None:
        lib = self._lib = library()
        no_devices = ctypes.c_void_p()
        options = lib.llama_model_default_params()
        options.vocab_only = True
        options.devices = ctypes.addressof(no_devices)
        keys = {"general.architecture": Value.string("llama")} | tokens.metadata()
        try:
            with tempfile.NamedTemporaryFile(suffix=".gguf") as file, silenced(lib):
                write_gguf(file.file, keys, [], lambda _: [])  # type: ignore[arg-type]
                file.flush()
                model = lib.llama_model_load_from_file(os.fsencode(file.name), options)
        except OSError as error:
            raise WriteError(f"This model's tokenizer needs a temporary file: {error.strerror}.") from error
        if not model:
            raise ModelError(
                f"llama.cpp cannot load this model's tokenizer ({tokens.kind} {tokens.splitter!r})."
            )
        weakref.finalize(self, lib.llama_model_free, model)
        self._vocabulary = lib.llama_model_get_vocab(model)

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
