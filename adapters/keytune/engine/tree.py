"""A batch as one tree of tokens, in which nothing is computed twice or in vain."""

from collections.abc import Iterator
from itertools import compress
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
        tokens, positions = (array.ravel() for array in batch.fed())
        parents = batch.parents().ravel().tolist()
        moved, moves = _moves(batch, width)
        apart = np.zeros(len(tokens), np.intp)  # a place with an offset is like no other
        apart[moved] = moved + 1
        fed = list(zip(tokens.tolist(), positions.tolist(), apart.tolist(), strict=True))

        numbers: dict[tuple[int, object], int] = {}
        node_of = [_ROOT] * (len(tokens) + 1)  # the last is the root's
        kept: list[int] = []
        sights: list[int] = []  # a bit for each node that a node sees
        for place in _with_ancestors(wanted, parents):
            parent = node_of[parents[place]]
            node = node_of[place] = numbers.setdefault((parent, fed[place]), len(kept))
            if node == len(kept):
                kept.append(place)
                sights.append(1 << node | (0 if parent == _ROOT else sights[parent]))

        nodes = np.array(node_of, np.int32)
        offsets = np.zeros((len(kept) + 1, width), np.float32)  # the last takes those that are left out
        offsets[nodes[moved]] = moves
        visible = bit_matrix(sights, len(kept))
        return cls(tokens[kept], positions[kept], offsets[:-1], visible, nodes[wanted])


def _with_ancestors(wanted: Places, parents: list[int]) -> Iterator[int]:
    is_needed = [False] * len(parents)
    for place in wanted.tolist():
        while place != _ROOT and not is_needed[place]:
            is_needed[place] = True
            place = parents[place]
    return compress(range(len(parents)), is_needed)


def _moves(batch: Batch, width: int) -> tuple[Places, Floats]:
    """The places that have an offset, and those offsets."""
    context = batch.tokens.shape[1]
    runs = ((row * context + column, len(values)) for row, column, values in batch.offsets)
    places = np.array([start + i for start, length in runs for i in range(length)], np.intp)
    moves = np.concatenate([np.empty((0, width), np.float32), *(values for *_, values in batch.offsets)])
    is_moved = moves.any(-1)
    return places[is_moved], moves[is_moved]


def bit_matrix(rows: list[int], columns: int) -> NDArray[np.bool_]:
    size = (columns + 7) // 8
    data = np.frombuffer(b"".join([row.to_bytes(size, "little") for row in rows]), np.uint8)
    return np.unpackbits(data.reshape(len(rows), size), 1, columns, "little").view(np.bool_)
