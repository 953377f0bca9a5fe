"""Suggestions for the routes, one at a time. The last two models stay loaded while someone is typing."""

import gc
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import TypeVar

from keytune import Predictor
from keytune.heap import return_freed_memory
from keytune_service.store.store import Store

_KEPT_SECONDS = 10.0
_KEPT_MODELS = 2  # an old and a new one, side by side

_T = TypeVar("_T")


class Predicting:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._thread = ThreadPoolExecutor(1, "keytune-predict")
        self._lock = threading.RLock()
        self._resources = ExitStack()
        self._loaded: dict[str, Predictor] = {}
        """By their files' digests."""
        self._timer: threading.Timer | None = None

    def submit(self, session: str, version: int | None, ask: Callable[[Predictor], _T]) -> Future[_T]:
        return self._thread.submit(self._predict, session, version, ask)

    def _predict(self, session: str, version: int | None, ask: Callable[[Predictor], _T]) -> _T:
        model = self._store.served(session, version)
        with self._lock:
            if self._timer:
                self._timer.cancel()
            self._timer = threading.Timer(_KEPT_SECONDS, self._unload)
            self._timer.daemon = True
            self._timer.start()
            if model.sha256 not in self._loaded:
                if len(self._loaded) == _KEPT_MODELS:
                    self._unload()
                self._loaded[model.sha256] = self._resources.enter_context(Predictor(model.checked().path))
            return ask(self._loaded[model.sha256])

    def _unload(self) -> None:
        with self._lock:
            self._loaded.clear()
            self._resources.close()
            gc.collect()
            return_freed_memory()
