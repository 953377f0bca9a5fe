"""A model file, opened and checked from every side before native code computes with it."""

import math
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakValueDictionary

from keytune.engine.weights import read_whole
from keytune.errors import ModelError
from keytune.files.architecture import Architecture, read_architecture
from keytune.files.keyboard import Keyboard, read_keyboard
from keytune.files.reader import GgufFile
from keytune.files.token_list import read_chat_keys, read_token_list
from keytune.settings import MAX_CONTEXT
from keytune.starter import STARTER, STARTERS
from keytune.tokenizers.chat_tokens import ChatTokenizer
from keytune.tokenizers.keyboard_tokens import KeyboardTokenizer
from keytune.tokenizers.tokenizer import Tokenizer

StrPath = str | os.PathLike[str]
_LAST_NORM = "output_norm.weight"
_IN_USE = WeakValueDictionary[tuple[bytes, int], KeyboardTokenizer]()


@dataclass(frozen=True)
class Model:
    file: GgufFile
    shape: Architecture
    keyboard: Keyboard
    tokenizer: Tokenizer

    @property
    def longest_row(self) -> int:
        """In tokens: the most that a conversation can keep."""
        return max(8, min(self.shape.context, MAX_CONTEXT))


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
            yield Model(file, shape, keyboard, _keyboard_tokenizer(keyboard.tokenizer, shape.vocabulary))


def takes_chats(path: StrPath | None) -> bool:
    """Whether a model is no keyboard's, and so learns from conversations and documents."""
    with GgufFile(STARTER if path is None else path) as file:
        return read_keyboard(file).tokenizer is None


def starter_of_tuned(tuned: StrPath) -> Path:
    """Of those with its tokenizer, the one whose weights are nearest. If there is none, the default."""
    distances = {}
    with suppress(ModelError), GgufFile(tuned) as file:
        for path in STARTERS.values():
            with GgufFile(path) as starter:
                if read_keyboard(file).tokenizer == read_keyboard(starter).tokenizer:
                    distances[path] = _distance(file, starter)
    return min(distances, key=distances.__getitem__, default=STARTER)


def _distance(first: GgufFile, second: GgufFile) -> float:
    """Between their last norms, which no LoRA changes and no output type rounds."""
    if _LAST_NORM not in first.tensors or first.tensors[_LAST_NORM].shape != second.tensors[_LAST_NORM].shape:
        return math.inf
    return float(abs(read_whole(first, _LAST_NORM) - read_whole(second, _LAST_NORM)).sum())


def _keyboard_tokenizer(proto: bytes, vocabulary: int) -> KeyboardTokenizer:
    """A run opens its base's tokenizer again in each file that it judges."""
    tokenizer = _IN_USE.get((proto, vocabulary)) or KeyboardTokenizer(proto, vocabulary)
    _IN_USE[proto, vocabulary] = tokenizer
    return tokenizer


def _chat_tokenizer(file: GgufFile) -> ChatTokenizer:
    tokens = read_token_list(file)
    return ChatTokenizer(tokens, read_chat_keys(file, tokens))
