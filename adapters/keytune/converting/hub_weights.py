"""A hub model's safetensors files, as a GGUF's tensors."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from keytune.converting.hub_layout import hub_name, in_gguf_order
from keytune.converting.safetensors import StoredTensor, tensors_in
from keytune.errors import ModelError
from keytune.files.architecture import EMBEDDING, HEAD, Architecture, kind_of
from keytune.ggml.formats import Floats


class Weights:
    """Making it checks that the files hold the shape's tensors, whole, and no others."""

    def __init__(self, paths: Iterable[Path], shape: Architecture) -> None:
        found = {name: tensor for path in paths for name, tensor in tensors_in(path).items()}
        self._shape = shape
        self._tensors = dict[str, StoredTensor]()
        for name, sides in shape.tensors().items():
            theirs = hub_name(name, shape)
            if name == EMBEDDING and shape.tied and theirs not in found:  # either name may be the one kept
                theirs = hub_name(HEAD, shape)
            tensor = found.pop(theirs, None)
            if not tensor:
                raise ModelError(f"The model lacks the tensor {theirs}.")
            tensor.require(sides)
            self._tensors[name] = tensor
        found.pop(hub_name(HEAD, shape), None)
        extra = next((name for name in found if not name.endswith("rotary_emb.inv_freq")), None)
        if extra:
            raise ModelError(f"The tensor {extra[:80]!r} is not part of a plain {shape.family.title}.")

    def read(self, name: str) -> Floats:
        values = self._tensors[name].read()
        offset = self._shape.family.hub_norm_offset
        if offset and kind_of(name).endswith("_norm"):
            return values + np.float32(offset)
        return in_gguf_order(values, name, self._shape)
