"""A keyboard model file, opened and checked from every side before native code computes with it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from keytune.data.tokenizer import Tokenizer
from keytune.files.keyboard import Keyboard, read_keyboard
from keytune.files.llama import Architecture, read_architecture
from keytune.files.reader import GgufFile
from keytune.starter import STARTER

StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Model:
    file: GgufFile
    shape: Architecture
    keyboard: Keyboard
    tokenizer: Tokenizer


@contextmanager
def open_model(path: StrPath | None) -> Iterator[Model]:
    """The model at a path, or the starter."""
    with GgufFile(STARTER if path is None else path) as file:
        shape, keyboard = read_architecture(file), read_keyboard(file)
        yield Model(file, shape, keyboard, Tokenizer(keyboard.tokenizer, shape.vocabulary))
