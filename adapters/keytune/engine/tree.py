"""A batch as one tree of tokens, in which nothing is computed twice or in vain."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from keytune.data.batch import Batch, Tokens
from keytune.ggml.formats import Floats

Places = NDArray[np.intp]
"""Of a batch, counted through all its rows."""
_ROOT = -1


class Tree(NamedTuple):
    """Places that are fed the same after the same share a node, as all BOS tokens do.

    A node stands after its ancestors, and sees only them and itself.
    """

    tokens: Tokens
    positions: Tokens
    offsets: Floats  # [nodes, width]
    visible: NDArray[np.bool_]  # [nodes, nodes]
    wanted: Tokens
    """The node of each place that was asked for."""

    @classmethod
    def of(cls, batch: Batch, wanted: Places, width: int) -> Self:
        """It leaves out what no `wanted` place sees. `width` is that of an embedding."""
        context = batch.tokens.shape[1]
        tokens, positions = (array.ravel() for array in batch.fed())
        offsets = _offsets(batch, width)
        is_moved = offsets.any(-1)
        viewers, columns = np.nonzero(batch.visible().reshape(-1, context))
        seen = viewers - viewers % context + columns

        parents = np.full(len(tokens), _ROOT)
        np.maximum.at(parents, viewers, np.where(seen < viewers, seen, _ROOT))
        needed = np.unique(seen[np.isin(viewers, wanted)])
        fed = np.stack([parents, tokens, positions, np.where(is_moved, np.arange(len(tokens)), -1)], -1)
        nodes = _nodes(needed, fed)

        _, first = np.unique(nodes[needed], return_index=True)
        kept = needed[first]
        visible = np.zeros((len(kept), len(kept)), np.bool_)
        in_tree = np.isin(viewers, kept)
        visible[nodes[viewers[in_tree]], nodes[seen[in_tree]]] = True
        return cls(tokens[kept], positions[kept], offsets[kept], visible, nodes[wanted])


def _nodes(needed: Places, fed: NDArray[np.intp]) -> Tokens:
    """Numbers the needed places. A row of `fed` has a place's parent, and then all that tells it apart."""
    numbers: dict[tuple[int, ...], int] = {}
    node_of = {_ROOT: _ROOT}
    for place, (parent, *own) in zip(needed.tolist(), fed[needed].tolist(), strict=True):
        node_of[place] = numbers.setdefault((node_of[parent], *own), len(numbers))
    return np.array([node_of.get(place, _ROOT) for place in range(len(fed))], np.int32)


def _offsets(batch: Batch, width: int) -> Floats:
    offsets = np.zeros((*batch.tokens.shape, width), np.float32)
    for row, column, values in batch.offsets:
        offsets[row, column : column + len(values)] = values
    return offsets.reshape(-1, width)
