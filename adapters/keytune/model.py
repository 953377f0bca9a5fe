"""A model file, opened and checked from every side before native code computes with it."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from keytune.data.chat_tokens import ChatTokenizer
from keytune.data.keyboard_tokens import KeyboardTokenizer
from keytune.data.layout import Layout, layout_named, usual_layout
from keytune.data.tokenizer import SPACE, Tokenizer
from keytune.data.typist import CONTROLS, LETTERS, TapRows, Typist
from keytune.engine.weights import read_floats
from keytune.errors import ModelError
from keytune.files.architecture import EMBEDDING, Architecture, read_architecture
from keytune.files.keyboard import Keyboard, language_of, read_keyboard
from keytune.files.reader import GgufFile
from keytune.files.token_list import read_chat_keys, read_token_list
from keytune.ggml.formats import Floats
from keytune.settings import MAX_CONTEXT
from keytune.starter import FIRST_STARTER, STARTER

StrPath = str | os.PathLike[str]

_LINEAR_ROWS = range(208, 211)


@dataclass(frozen=True)
class Model:
    file: GgufFile
    shape: Architecture
    keyboard: Keyboard
    tokenizer: Tokenizer

    @property
    def suits_the_app(self) -> bool:
        """Whether the keyboard's search can tell where this model's words end."""
        tokenizer = self.tokenizer
        return (
            "inverted_space" in self.keyboard.features
            and not tokenizer.space_leads
            and SPACE in tokenizer.ids
        )

    @property
    def longest_row(self) -> int:
        """In tokens: the most that a conversation can keep."""
        return max(8, min(self.shape.context, MAX_CONTEXT))

    def typist(self, locale: str | None = None, layout: str = "auto") -> Typist | None:
        """None if the model has no autocorrect."""
        features = self.keyboard.features
        ids = self.tokenizer.ids
        has_tokens = not self.tokenizer.space_leads and ids.keys() >= {*LETTERS, *CONTROLS}
        if "xbu_char_autocorrect_v1" not in features or not has_tokens:
            return None
        rows = None
        if "char_embed_mixing_v1" in features:
            linear = (
                "experiment_linear_208_209_210" in features and self.shape.vocabulary >= _LINEAR_ROWS.stop
            )
            rows = TapRows(
                self.letters(), read_floats(self.file, EMBEDDING, _LINEAR_ROWS) if linear else None
            )
        return Typist(self.tokenizer, self.layout(locale, layout), rows)

    def letters(self) -> Floats:
        """The embeddings of A to Z."""
        tokens = (self.tokenizer.ids[piece] for piece in LETTERS)
        return np.vstack([read_floats(self.file, EMBEDDING, range(token, token + 1)) for token in tokens])

    def layout(self, locale: str | None, name: str) -> Layout:
        """`auto` is the usual one of the locale or the model."""
        if name == "auto":
            name = usual_layout(language_of(locale or next(iter(self.keyboard.languages), "")))
        return layout_named(name)


def optional_path(path: StrPath | None) -> Path | None:
    return None if path is None else Path(path)


@contextmanager
def open_model(path: StrPath | None) -> Iterator[Model]:
    """The model at a path, or the starter."""
    with GgufFile(STARTER if path is None else path) as file:
        shape = read_architecture(file)
        keyboard = read_keyboard(file)
        if keyboard.tokenizer is None:
            with closing(_chat_tokenizer(file)) as tokenizer:
                yield Model(file, shape, keyboard, tokenizer)
        else:
            yield Model(file, shape, keyboard, KeyboardTokenizer(keyboard.tokenizer, shape.vocabulary))


def takes_chats(path: StrPath | None) -> bool:
    """Whether a model is no keyboard's, and so learns from conversations and documents."""
    with GgufFile(STARTER if path is None else path) as file:
        return read_keyboard(file).tokenizer is None


def is_default(model: StrPath | None) -> bool:
    """`STARTER` counts too: in a program for release a49e99f, it meant the first starter."""
    return model is None or Path(model) == STARTER


def base_of_tuned(tuned: StrPath, model: StrPath | None = None) -> Path:
    """`model`, but in place of the default, the first starter if `tuned` has its tokenizer."""
    if is_default(model):
        with suppress(ModelError), GgufFile(tuned) as file, GgufFile(FIRST_STARTER) as first:
            if read_keyboard(file).tokenizer == read_keyboard(first).tokenizer:
                return FIRST_STARTER
    return Path(model or STARTER)


def _chat_tokenizer(file: GgufFile) -> ChatTokenizer:
    tokens = read_token_list(file)
    return ChatTokenizer(tokens, read_chat_keys(file, tokens))
