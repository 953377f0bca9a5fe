"""Embeddings that are read as they are needed."""

from typing import NamedTuple

import numpy as np

from keytune.data.batch import Tokens
from keytune.engine.weights import read_floats
from keytune.files.architecture import EMBEDDING
from keytune.files.reader import GgufFile
from keytune.ggml.formats import Floats


class EmbeddingFile(NamedTuple):
    """A large table stays in its file, since a batch needs only a few hundred of its rows."""

    file: GgufFile

    def rows(self, tokens: Tokens) -> Floats:
        distinct, places = np.unique(tokens.ravel(), return_inverse=True)
        rows = [read_floats(self.file, EMBEDDING, range(token, token + 1)) for token in distinct.tolist()]
        found: Floats = np.vstack(rows)[places]
        return found
