"""An array that grows at its end."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


class Column:
    def __init__(self, dtype: DTypeLike) -> None:
        self._room: NDArray[Any] = np.zeros(0, dtype)
        self._length = 0

    def __len__(self) -> int:
        return self._length

    @property
    def values(self) -> NDArray[Any]:
        """A view, which is stale once the column has grown."""
        return self._room[: self._length]

    def extend(self, values: Sequence[float] | NDArray[Any]) -> None:
        end = self._length + len(values)
        if end > len(self._room):
            room = np.zeros(end + end // 2, self._room.dtype)
            room[: self._length] = self.values
            self._room = room
        self._room[self._length : end] = values
        self._length = end
