"""The suggesters that stay loaded. Each session's has its own thread, so a slow load holds up no other."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import NamedTuple

from keytune import Suggester, Suggestions
from keytune_service.errors import Busy
from keytune_service.session_suggester import SessionSuggester
from keytune_service.store.store import Store


class _Request(NamedTuple):
    ask: Callable[[Suggester], Suggestions]
    answer: Future[Suggestions]


@dataclass
class _Slot:
    requests: SimpleQueue[_Request | None] = field(default_factory=SimpleQueue)
    """None asks the thread to unload."""
    last_answer: Future[Suggestions] = field(default_factory=Future)


class Suggesting:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._slots: dict[str, _Slot] = {}
        """By session. The one that was used last comes last."""

    def submit(self, session: str, ask: Callable[[Suggester], Suggestions]) -> Future[Suggestions]:
        with self._lock:
            slot = self._slots.pop(session, None) or self._new_slot(session)
            self._slots[session] = slot
            slot.last_answer = Future()
            slot.requests.put(_Request(ask, slot.last_answer))
            return slot.last_answer

    def unload(self, session: str) -> None:
        """Its suggester keeps the spelling of each word that it has met, even one that it has unlearned."""
        with self._lock:
            if session in self._slots:
                self._slots[session].requests.put(None)

    def _new_slot(self, session: str) -> _Slot:
        if len(self._slots) >= self._store.limits.max_suggesters:
            idle = next((other for other, slot in self._slots.items() if slot.last_answer.done()), None)
            if idle is None:
                raise Busy("Too many sessions are waiting for suggestions. Try again later.")
            self._slots.pop(idle).requests.put(None)
        slot = _Slot()
        threading.Thread(target=self._work, args=(session, slot), name="keytune-suggest", daemon=True).start()
        return slot

    def _work(self, session: str, slot: _Slot) -> None:
        suggester = SessionSuggester(self._store, session)
        while True:
            with suppress(Empty):
                while request := slot.requests.get(timeout=self._store.limits.suggester_idle_s):
                    _answer(request, suggester)
            suggester.close()
            with self._lock:
                if slot.requests.empty():
                    if self._slots.get(session) is slot:
                        del self._slots[session]
                    return


def _answer(request: _Request, suggester: SessionSuggester) -> None:
    if not request.answer.set_running_or_notify_cancel():
        return
    try:
        request.answer.set_result(request.ask(suggester.current()))
    except Exception as error:
        request.answer.set_exception(error)
