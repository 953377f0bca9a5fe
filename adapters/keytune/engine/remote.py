"""A learner in a process of its own.

When a GPU fails, ggml aborts or throws, and a driver may crash or hang. None of that can be caught, so
whatever computes on a GPU does it here.
"""

import os
import signal
import socket
import struct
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
from keytune.engine.learner import Learner, StepConfig
from keytune.engine.network import Network
from keytune.errors import DeviceError, KeytuneError, NotFinite
from keytune.files.llama import read_architecture
from keytune.files.reader import GgufFile
from keytune.ggml.device import Device
from keytune.ggml.formats import Floats

LATER_SECONDS = 30.0
FIRST_SECONDS = 600.0
"""How long an answer may take. Starting and the first step may have to compile shaders."""
_SLOWDOWN = 10  # times the last step, on top
_GRACE_SECONDS = 2  # in which even a cancelled run waits for its step
_STALL = struct.pack("ll", 30, 0)  # a timeval, for a message that stops half way
_LAST_BYTES = 400


class Start(NamedTuple):
    device: str
    threads: int
    model: Path
    sha256: str
    adapter: Adapter
    config: StepConfig


class Remote:
    """`call` runs a method of `_Host` there. After a `DeviceError`, all that is left to do is `close`."""

    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        for direction in (socket.SO_SNDTIMEO, socket.SO_RCVTIMEO):
            ours.setsockopt(socket.SOL_SOCKET, direction, _STALL)
        environment = {"PYTHONPATH": os.pathsep.join(sys.path), "GGML_NO_BACKTRACE": "1"}
        with ExitStack() as stack, theirs:
            self._line = stack.enter_context(Connection(ours.detach()))
            self._log = stack.enter_context(tempfile.TemporaryFile())
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {__name__} import serve; serve({theirs.fileno()})"],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                env=os.environ | environment,
                start_new_session=True,  # Ctrl-C is for the run, which then still needs its state
            )
            self._resources = stack.pop_all()
        self._step_seconds: float | None = None

    def call(self, name: str, *arguments: object, waiting: Callable[[], None] = lambda: None) -> Any:
        """`waiting` is called now and then while an answer is late, and may raise."""
        start = time.monotonic()
        last = self._step_seconds
        limit = FIRST_SECONDS if last is None else LATER_SECONDS + _SLOWDOWN * last * (name == "step")
        try:
            self._line.send((name, arguments))
            while not self._line.poll(0.1):
                waited = time.monotonic() - start
                if waited > limit:
                    raise DeviceError(f"it gave no answer in {limit:.0f} s")
                if waited > _GRACE_SECONDS:
                    waiting()
            answer = self._line.recv()
        except (OSError, EOFError):
            raise DeviceError(self._last_words()) from None
        if isinstance(answer, DeviceError):
            raise answer
        if name == "step":
            self._step_seconds = time.monotonic() - start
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
        try:
            status = self.process.wait(1)
        except subprocess.TimeoutExpired:
            return "its process stopped answering"
        end = f"died of {signal.Signals(-status).name}" if status < 0 else f"ended with status {status}"
        return f"its process {end}, having last said: {last}" if last else f"its process {end}"


class _Host:
    """It frees nothing, since its process is killed."""

    def start(self, given: Start) -> None:
        file = GgufFile(given.model)
        if file.sha256 != given.sha256:
            raise DeviceError("the model's file has been replaced")
        network = Network(Device(given.threads, given.device), file, read_architecture(file), given.adapter)
        learner = self._learner = Learner(network, given.config)
        self.step = learner.step
        self.restore = learner.restore

    def state(self) -> Sequence[Floats]:
        return [tensor.read() for tensor in self._learner.state]


def serve(descriptor: int) -> None:
    """All that the second process does."""
    host = _Host()
    line = Connection(descriptor)
    with suppress(EOFError, ConnectionError):  # the run is gone
        while True:
            name, arguments = line.recv()
            try:
                answer = getattr(host, name)(*arguments)
            except NotFinite:  # if the run has truly diverged, the CPU will say so
                answer = DeviceError("it found a loss or a gradient that is not finite")
            except KeytuneError as error:
                answer = DeviceError(str(error))
            line.send(answer)
