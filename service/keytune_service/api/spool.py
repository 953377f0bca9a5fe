"""Where an uploaded zip file waits for its directory, which comes last.

A keyboard's backup can be too large for memory, and holds the clipboard. So what spills to the disk is
encrypted with a key that exists only in memory, and its file is deleted as it closes.
"""

import io
import os
from collections.abc import AsyncIterator
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, TYPE_CHECKING, Annotated

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from fastapi import Depends, Request
from starlette.concurrency import run_in_threadpool

from keytune import InputError
from keytune_service.api.bodies import MAX_SPOOL_MEMORY
from keytune_service.api.dependencies import OwnSession, TheStore

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_BLOCK = 16


class _Spool(io.RawIOBase):
    def __init__(self, folder: Path) -> None:
        self._file = SpooledTemporaryFile(MAX_SPOOL_MEMORY, dir=str(folder))  # noqa: SIM115 (`close` closes it)
        self._key = algorithms.AES(os.urandom(32))
        self.size = 0

    def append(self, piece: bytes) -> None:
        self.size += self._file.write(self._crypted(piece, self.size))

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._file.tell(), self.size)[whence]
        if position < 0:
            raise io.UnsupportedOperation("The file is shorter than that.")
        return self._file.seek(min(position, self.size))

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        position = self._file.tell()
        data = self._crypted(self._file.read(len(view)), position)
        view[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._file.close()
        super().close()

    def _crypted(self, data: bytes, position: int) -> bytes:
        """In counter mode, encrypting and decrypting are the same, and can start anywhere."""
        block, skipped = divmod(position, _BLOCK)
        cipher = Cipher(self._key, modes.CTR(block.to_bytes(_BLOCK))).encryptor()
        return cipher.update(bytes(skipped) + data)[skipped:]


async def _spooled(request: Request, session: OwnSession, store: TheStore) -> AsyncIterator[IO[bytes]]:
    def append(piece: bytes) -> None:
        size = spool.size + len(piece)
        if size > MAX_SPOOL_MEMORY:
            store.quota.admit_upload(
                session, size, written=spool.size if spool.size > MAX_SPOOL_MEMORY else 0
            )
        spool.append(piece)

    with _Spool(store.home.root) as spool:
        async for piece in request.stream():
            await run_in_threadpool(append, piece)
        if not spool.size:
            raise InputError("The file is empty.")
        spool.seek(0)
        yield io.BufferedReader(spool)


SpooledBody = Annotated[IO[bytes], Depends(_spooled, scope="function")]
