"""How a command that trains stops, so that the next can go on."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from keytune import Event, Phase, StatusEvent
from keytune.events import OnEvent

if sys.platform == "win32":
    TERMINATE = signal.SIGBREAK  # Ctrl-Break is all that one program can send another
else:
    TERMINATE = signal.SIGTERM


@contextmanager
def stopping_between_steps(on_event: OnEvent) -> Iterator[tuple[OnEvent, threading.Event]]:
    """Once the input is read, Ctrl-C and SIGTERM ask the run to save and stop. A second one does not ask."""
    stop = threading.Event()

    def handle(number: int, frame: object) -> None:
        handle_with(signal.default_int_handler)
        threading.Thread(target=stop.set).start()  # this thread may be inside stop.wait(), holding its lock

    def handle_with(handler: Callable[..., object]) -> None:
        for number in (signal.SIGINT, TERMINATE):
            signal.signal(number, handler)

    def watch(event: Event) -> None:
        if (
            isinstance(event, StatusEvent)
            and event.phase in (Phase.PREPARING, Phase.RESUMING)
            and not stop.is_set()
        ):
            handle_with(handle)
        on_event(event)

    try:
        yield watch, stop
    finally:
        handle_with(signal.default_int_handler)
