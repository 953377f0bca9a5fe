"""Storing a base model as its bytes arrive, whether it is sent alone or in a keyboard's backup."""

import hashlib
import os
from collections.abc import AsyncIterable, Callable
from typing import BinaryIO

from starlette.concurrency import run_in_threadpool

from keytune import ModelError
from keytune.files.draft import replacing
from keytune_service.api.bodies import MAX_MODEL_BYTES
from keytune_service.errors import Busy
from keytune_service.store.database import new_id
from keytune_service.store.store import Store
from keytune_service.wire import StoredModel


class Uploads:
    """For the event loop alone."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._sending = set[str | None]()
        """The sessions that are sending a model. None is the owner."""

    async def take(
        self,
        session: str | None,
        name: str,
        pieces: AsyncIterable[bytes],
        *,
        declared: int = 0,
        check: Callable[[str], None] | None = None,
    ) -> StoredModel:
        """`declared` is the size that is claimed. `check` gets the SHA-256, and raises to refuse it."""
        if session in self._sending:  # or many at once could pass the quota together
            raise Busy("This token is uploading another model. Wait for that.")
        self._sending.add(session)
        store = self._store
        model_id = new_id()
        digest = hashlib.sha256()

        def write(out: BinaryIO, piece: bytes) -> None:
            size = out.tell() + len(piece)
            if size > MAX_MODEL_BYTES:
                raise ModelError(f"It is over the limit of {MAX_MODEL_BYTES >> 20:,} MiB.")
            store.quota.admit_model(session, size, written=out.tell())
            out.write(piece)
            digest.update(piece)

        try:
            await run_in_threadpool(store.quota.admit_model, session, min(declared, MAX_MODEL_BYTES))
            with replacing(store.home.model(model_id)) as out:
                async for piece in pieces:
                    await run_in_threadpool(write, out, piece)
                await run_in_threadpool(os.fsync, out.fileno())  # so that the event loop does not wait for it
            if check:
                await run_in_threadpool(check, digest.hexdigest())
            return await run_in_threadpool(store.models.add, model_id, session, name, digest.hexdigest())
        except Exception:
            store.home.remove(model_id)
            raise
        finally:
            self._sending.remove(session)
