"""A learner in a process of its own.

When a GPU fails, ggml aborts or throws, and a driver may crash or hang. None of that can be caught, so
whatever computes on a GPU does it here. Run as a program, this file is that process.
"""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

from keytune.engine.adapter import Adapter
from keytune.engine.learner import Learner, Method
from keytune.engine.network import Network
from keytune.errors import DeviceError, KeytuneError
from keytune.files.llama import read_architecture
from keytune.files.reader import GgufFile
from keytune.ggml.device import Device
from keytune.ggml.formats import Floats

FIRST_SECONDS, LATER_SECONDS = 600.0, 30.0
"""How long an answer may take. The first of a kind may have to compile shaders."""
_SLOWDOWN = 10  # times the slowest answer so far, on top
_LAST_BYTES = 400


class Start(NamedTuple):
    device: str
    threads: int
    model: Path
    adapter: Adapter
    method: Method


class Remote:
    """`call` runs a method of `_Host` there. After a `DeviceError`, all that is left to do is `close`."""

    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        environment = {"PYTHONPATH": os.pathsep.join(sys.path), "GGML_NO_BACKTRACE": "1"}
        with ExitStack() as stack, theirs:
            self._line = stack.enter_context(Connection(ours.detach()))
            self._log = stack.enter_context(tempfile.TemporaryFile())
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                env=os.environ | environment,
                start_new_session=True,  # Ctrl-C is for the run, which then still needs its state
            )
            self._resources, self._slowest = stack.pop_all(), dict[str, float]()

    def call(self, name: str, *arguments: object, waiting: Callable[[], None] = lambda: None) -> Any:
        """`waiting` is called now and then until the answer comes."""
        start, slowest = time.monotonic(), self._slowest.get(name)
        limit = FIRST_SECONDS if slowest is None else LATER_SECONDS + _SLOWDOWN * slowest
        try:
            self._line.send((name, arguments))
            while not self._line.poll(0.1):
                if time.monotonic() - start > limit:
                    raise DeviceError(f"it gave no answer in {limit:.0f} s")
                waiting()
            answer = self._line.recv()
        except (OSError, EOFError):
            raise DeviceError(self._last_words()) from None
        if isinstance(answer, DeviceError):
            raise answer
        self._slowest[name] = max(slowest or 0, time.monotonic() - start)
        return answer

    def close(self) -> None:
        self.process.kill()
        with suppress(subprocess.TimeoutExpired):  # a process that is stuck in a driver cannot be killed
            self.process.wait(5)
        self._resources.close()

    def _last_words(self) -> str:
        """They are ggml's or the driver's. That process sees tokens, and never text."""
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _LAST_BYTES))
        last = self._log.read().decode(errors="replace").strip().rpartition("\n")[2].strip()
        return f"its process died, saying: {last}" if last else "its process died"


class _Host:
    """It frees nothing, since its process is killed."""

    def start(self, given: Start) -> None:
        file = GgufFile(given.model)
        network = Network(Device(given.threads, given.device), file, read_architecture(file), given.adapter)
        learner = self._learner = Learner(network, given.method)
        self.step, self.restore = learner.step, learner.restore

    def state(self) -> Sequence[Floats]:
        return [tensor.read() for tensor in self._learner.state]


def _serve(line: Connection) -> None:
    host = _Host()
    with suppress(EOFError, ConnectionError):  # the run is gone
        while True:
            name, arguments = line.recv()
            try:
                answer = getattr(host, name)(*arguments)
            except KeytuneError as error:
                answer = DeviceError(str(error))
            line.send(answer)


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
