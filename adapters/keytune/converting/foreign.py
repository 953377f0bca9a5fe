"""A model in another format, and how it becomes a GGUF."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import numpy as np

from keytune.engine.weights import require_finite
from keytune.files.architecture import ROPE_FACTORS, Architecture
from keytune.files.container import TensorInfo, TensorType, Value
from keytune.files.destination import require_room
from keytune.files.draft import Draft
from keytune.files.output_types import tensor_types, type_metadata
from keytune.files.token_list import TokenList
from keytune.files.writer import write_gguf
from keytune.ggml.formats import Floats, quantise
from keytune.inspection import inspect


@dataclass(frozen=True)
class Foreign:
    name: str
    shape: Architecture
    tokens: TokenList
    read: Callable[[str], Floats]
    """A tensor by its name in a GGUF, with its rows in llama.cpp's order."""
    more_keys: Mapping[str, Value] = field(default_factory=dict)

    def write(self, output: Path, output_type: str) -> None:
        tensors = stored_tensors(self.shape, output_type)
        keys = self.shape.metadata() | {"general.name": Value.string(self.name.encode(errors="replace"))}
        keys |= type_metadata(output_type) | self.tokens.metadata() | dict(self.more_keys)
        size = sum(info.nbytes for info in tensors) + sum(len(value.encoded) for value in keys.values())
        with checked_model(output, size) as out:
            write_gguf(out, keys, tensors, lambda info: [self._stored(info)])

    def _stored(self, info: TensorInfo) -> bytes:
        if info.name == ROPE_FACTORS:
            return np.array(self.shape.rope_factors, np.float32).tobytes()
        return quantise(np.atleast_2d(require_finite(self.read(info.name), info.name)), info.type)


def stored_tensors(shape: Architecture, output_type: str) -> list[TensorInfo]:
    types = tensor_types(shape, output_type)
    tensors = [TensorInfo(name, types[name], sides) for name, sides in shape.tensors().items()]
    if shape.rope_factors and shape.family.rope_factor_tensor:
        tensors.append(TensorInfo(ROPE_FACTORS, TensorType.F32, (len(shape.rope_factors),)))
    return tensors


@contextmanager
def checked_model(output: Path, size: int) -> Iterator[BinaryIO]:
    """A file that becomes `output` only if keytune can tune what was written to it."""
    require_room(output, size)
    with closing(Draft(output)) as draft:
        with draft.writing() as out:
            yield out
        inspect(draft.path)
        draft.publish()
