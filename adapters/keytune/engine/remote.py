"""A learner in a process of its own.

When a GPU fails, ggml aborts or throws, and a driver may crash or hang. None of that can be caught, so
whatever computes on a GPU does it here.
"""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from keytune.child import start_python
from keytune.data.batch import Batch, joined
from keytune.engine.adapter import Adapter
from keytune.engine.learner import Learner, StepConfig, StepResult
from keytune.engine.network import Network
from keytune.engine.optimiser import Hyperparams
from keytune.engine.tiled import Rounding
from keytune.errors import DeviceError, KeytuneError, MemoryShortage, NotFinite
from keytune.files.architecture import read_architecture
from keytune.files.reader import GgufFile
from keytune.ggml.device import Device
from keytune.ggml.formats import Floats

LATER_SECONDS = 30.0
FIRST_SECONDS = 600.0
"""How long an answer may take. Starting and the first step may have to compile shaders."""
_SLOWDOWN = 10  # times the last step, on top
_GRACE_SECONDS = 2  # in which even a cancelled run waits for its step
_LAST_BYTES = 400
_GONE = object()  # in place of an answer


class Start(NamedTuple):
    device: str
    threads: int
    model: Path
    sha256: str
    adapter: Adapter
    config: StepConfig
    rounding: Rounding
    pass_places: int


class Remote:
    """`call` runs a method of `_Host` there. After a `DeviceError`, all that is left to do is `close`."""

    def __init__(self) -> None:
        environment = {"PYTHONPATH": os.pathsep.join(sys.path), "GGML_NO_BACKTRACE": "1"}
        with ExitStack() as stack:
            self._log = stack.enter_context(tempfile.TemporaryFile())
            program = f"from {__name__} import serve; serve()"
            self.process = start_python("-c", program, stderr=self._log, env=os.environ | environment)
            self._resources = stack.pop_all()
        self._step_seconds: float | None = None
        self._requests = SimpleQueue[bytes | None]()
        self._answers = SimpleQueue[object]()
        threading.Thread(target=self._relay, name="keytune-gpu", daemon=True).start()

    def call(self, name: str, *arguments: object, waiting: Callable[[], None] = lambda: None) -> Any:
        """`waiting` is called now and then while an answer is late, and may raise."""
        start = time.monotonic()
        last = self._step_seconds
        limit = FIRST_SECONDS if last is None else LATER_SECONDS + _SLOWDOWN * last * (name == "step")
        self._requests.put(pickle.dumps((name, arguments)))
        while True:
            with suppress(Empty):
                answer = self._answers.get(timeout=0.1)
                break
            waited = time.monotonic() - start
            if waited > limit:
                raise DeviceError(f"it gave no answer in {limit:.0f} s")
            if waited > _GRACE_SECONDS:
                waiting()
        if answer is _GONE:
            raise DeviceError(self._last_words())
        if isinstance(answer, DeviceError):
            raise answer
        if name == "step":
            self._step_seconds = time.monotonic() - start
        return answer

    def close(self) -> None:
        self.process.kill()
        self._requests.put(None)
        with suppress(subprocess.TimeoutExpired):  # a process that is stuck in a driver cannot be killed
            self.process.wait(5)
        self._resources.close()

    def _relay(self) -> None:
        """A pipe has no time limit, so a thread of its own does the waiting."""
        requests = self.process.stdin
        answers = self.process.stdout
        assert requests is not None
        assert answers is not None
        with suppress(OSError, EOFError, pickle.UnpicklingError), requests, answers:
            for request in iter(self._requests.get, None):
                requests.write(request)
                requests.flush()
                self._answers.put(pickle.load(answers))
        self._answers.put(_GONE)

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
    """It closes nothing, since its process is killed."""

    def start(self, given: Start) -> None:
        file = GgufFile(given.model)
        if file.sha256 != given.sha256:
            raise DeviceError("the model's file has been replaced")
        device = Device(given.threads, given.device, exact=Rounding.SINGLES not in given.rounding)
        network = Network(device, file, read_architecture(file), given.adapter, given.rounding)
        learner = self._learner = Learner(network, given.config)
        self._together = max(1, given.pass_places // (given.config.rows * given.config.context))
        """How many of the CPU's batches make one here."""
        self.restore = learner.restore
        self.rest = learner.rest

    def step(self, batches: Sequence[Batch], hyperparams: Hyperparams) -> StepResult:
        while True:
            together = min(self._together, len(batches))
            try:
                return self._learner.step(joined(batches, together), hyperparams)
            except MemoryShortage:
                if together == 1:
                    raise
                self._together = together // 2

    def state(self) -> Sequence[Floats]:
        return [tensor.read() for tensor in self._learner.state]


def serve() -> None:
    """All that the second process does."""
    host = _Host()
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a driver prints is no answer
    with suppress(EOFError, ConnectionError):  # the run is gone
        while True:
            name, arguments = pickle.load(sys.stdin.buffer)
            try:
                answer = getattr(host, name)(*arguments)
            except NotFinite:  # if the run has truly diverged, the CPU will say so
                answer = DeviceError("it found a loss or a gradient that is not finite")
            except KeytuneError as error:
                answer = DeviceError(str(error))
            pickle.dump(answer, answers)
            answers.flush()
