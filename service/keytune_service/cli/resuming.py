"""What `keytune tune` keeps between two calls, and how it stops so that the next can go on."""

import hashlib
import os
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from keytune import Event, Phase, StatusEvent
from keytune.events import OnEvent
from keytune_service.environment import read_environment

_KEPT_SECONDS = 30 * 86_400


class Kept(NamedTuple):
    checkpoint: Path | None
    adapter: Path | None


def kept_for(output: Path) -> Kept:
    """Files under `KEYTUNE_HOME`, named for the output. Without that folder, a run still works."""
    folder = read_environment().home.expanduser() / "tune"
    name = hashlib.sha256(os.fsencode(os.path.realpath(output))).hexdigest()[:24]
    try:
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return Kept(None, None)
    for path in folder.iterdir():  # they have learned from someone's text, so none is left for good
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
                path.unlink()
    return Kept(folder / f"{name}.checkpoint.gguf", folder / f"{name}.lora.gguf")


@contextmanager
def stopping_between_steps(on_event: OnEvent) -> Iterator[tuple[OnEvent, threading.Event]]:
    """Once the input is read, Ctrl-C and SIGTERM ask the run to save and stop. A second one does not ask."""
    stop = threading.Event()

    def handle(number: int, frame: object) -> None:
        handle_with(signal.default_int_handler)
        threading.Thread(target=stop.set).start()  # this thread may be inside stop.wait(), holding its lock

    def handle_with(handler: Callable[..., object]) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, handler)

    def watch(event: Event) -> None:
        if isinstance(event, StatusEvent) and event.phase in (Phase.PREPARING, Phase.RESUMING):
            handle_with(handle)
        on_event(event)

    try:
        yield watch, stop
    finally:
        handle_with(signal.default_int_handler)
