"""The thread that deletes expired text. With none to expire, it never wakes."""

import threading
from typing import Self

from keytune import WriteError
from keytune_service.log import log_unexpected
from keytune_service.store.store import Store

_SHORTEST = 1.0
_RETRY_SECONDS = 60.0
_LONGEST = 3600.0  # a wait stands still while the machine sleeps


class Janitor:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._wake = threading.Event()
        self._stopping = False
        self._thread = threading.Thread(target=self._work, name="keytune-janitor")

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping = True
        self.wake()
        self._thread.join()

    def wake(self) -> None:
        """Call it when a session's `keep_days` has changed."""
        self._wake.set()

    def scrub(self) -> None:
        """Wipe deleted text from the disk now. If there is no room for that, say so and keep trying."""
        try:
            self._store.scrub()
        except WriteError:
            self.wake()
            raise WriteError(
                "It is deleted, but traces may remain until the disk has room to wipe them."
            ) from None

    def _after_expiry(self, session: str) -> None:
        """A running run goes on, or text that expires by the minute would never let it end."""
        store = self._store
        store.drop_outdated_checkpoint(session)
        file = store.files.find(session)
        if file and not file.examples:
            store.home.remove(*store.sessions.delete(session))
        store.changes.announce(session)

    def _work(self) -> None:
        while not self._stopping:
            try:
                wait = self._store.delete.expired(self._after_expiry)
                self._store.scrub()  # also one that a crash cut short
            except Exception as error:
                if not isinstance(error, WriteError):
                    log_unexpected("deleting expired text", error)
                wait = _RETRY_SECONDS
            self._wake.wait(None if wait is None else min(max(wait, _SHORTEST), _LONGEST))
            self._wake.clear()
