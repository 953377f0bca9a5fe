"""A file of any size, of which only the two ends are kept as it arrives.

That is enough for FUTO Keyboard's backup: its dictionary comes before its models, and a zip file's directory
comes last. The backup cannot wait on the disk instead, since it holds the clipboard.
"""

import io
from typing import TYPE_CHECKING

from keytune.sources.word_lists.dictionary import MAX_BYTES

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_END_BYTES = 2 * MAX_BYTES
KEPT_BYTES = 2 * _END_BYTES


class NotKept(Exception):
    """A read in the middle."""


class FileEnds(io.RawIOBase):
    """Its positions are those of the whole file."""

    def __init__(self) -> None:
        self._head = bytearray()
        self._tail = bytearray()
        self.size = 0
        self._position = 0

    def append(self, piece: bytes) -> None:
        room = _END_BYTES - len(self._head)
        self._head += piece[:room]
        self._tail += piece[room:]
        del self._tail[:-_END_BYTES]
        self.size += len(piece)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self.size)[whence]
        if position < 0:
            raise io.UnsupportedOperation("The file is shorter than that.")
        self._position = position
        return position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        tail_start = self.size - len(self._tail)
        if len(self._head) <= self._position < tail_start:
            raise NotKept
        end, start = (self._head, 0) if self._position < tail_start else (self._tail, tail_start)
        view = memoryview(buffer)
        offset = self._position - start
        data = end[offset : offset + len(view)]
        view[: len(data)] = data
        self._position += len(data)
        return len(data)
