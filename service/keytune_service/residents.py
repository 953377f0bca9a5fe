"""Models that stay loaded between requests. Each has its own thread, so a slow one holds up no other."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from keytune_service.errors import Busy

_Key = TypeVar("_Key", bound=Hashable)
_Loaded = TypeVar("_Loaded")
_Loaded_co = TypeVar("_Loaded_co", covariant=True)
_Answer = TypeVar("_Answer")


class Resident(Protocol[_Loaded_co]):
    """It is loaded at its first use, and again after `close`."""

    def current(self) -> _Loaded_co: ...

    def close(self) -> None: ...


class _Request(NamedTuple):
    ask: Callable[[Any], Any]
    answer: Future[Any]


@dataclass
class _Slot:
    requests: SimpleQueue[_Request | None] = field(default_factory=SimpleQueue)
    """None asks the thread to unload."""
    unanswered: set[Future[Any]] = field(default_factory=set)


class Residents(Generic[_Key, _Loaded]):
    """At most `most`, each until it has been idle for `idle_s`. `busy` is the refusal when all are in use."""

    def __init__(
        self, resident: Callable[[_Key], Resident[_Loaded]], *, most: int, idle_s: float, busy: str
    ) -> None:
        self._resident = resident
        self._most = most
        self._idle_s = idle_s
        self._busy = busy
        self._lock = threading.Lock()
        self._slots: dict[_Key, _Slot] = {}
        """The one that was used last comes last."""

    def submit(self, key: _Key, ask: Callable[[_Loaded], _Answer]) -> Future[_Answer]:
        answer = Future[_Answer]()
        with self._lock:
            slot = self._slots.pop(key, None) or self._new_slot(key)
            self._slots[key] = slot
            slot.unanswered.add(answer)
            answer.add_done_callback(slot.unanswered.discard)
            slot.requests.put(_Request(ask, answer))
        return answer

    def unload(self, chosen: Callable[[_Key], bool]) -> None:
        """Once they have answered what they were asked before."""
        with self._lock:
            for key in filter(chosen, self._slots):
                self._slots[key].requests.put(None)

    def _new_slot(self, key: _Key) -> _Slot:
        if len(self._slots) >= self._most:
            idle = [other for other, slot in self._slots.items() if not slot.unanswered]
            if not idle:
                raise Busy(self._busy)
            self._slots.pop(idle[0]).requests.put(None)
        slot = _Slot()
        threading.Thread(target=self._work, args=(key, slot), name="keytune-resident", daemon=True).start()
        return slot

    def _work(self, key: _Key, slot: _Slot) -> None:
        resident = self._resident(key)
        while True:
            with suppress(Empty):
                while _answer(slot.requests.get(timeout=self._idle_s), resident):
                    pass
            resident.close()
            with self._lock:
                if slot.requests.empty():
                    if self._slots.get(key) is slot:
                        del self._slots[key]
                    return


def _answer(request: _Request | None, resident: Resident[Any]) -> bool:
    """Whether to stay loaded. Nothing keeps the request afterwards, since it holds someone's text."""
    if request and request.answer.set_running_or_notify_cancel():
        try:
            request.answer.set_result(request.ask(resident.current()))
        except Exception as error:
            request.answer.set_exception(error)
    return request is not None
