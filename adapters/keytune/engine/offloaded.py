"""A learner whose steps a GPU makes, until it fails and the CPU takes over."""

import math
import time
import timeit
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from keytune.data.batch import Batch
from keytune.engine.learner import SLOWER, Fallback, Learner, StepConfig, StepResult
from keytune.engine.network import Network
from keytune.engine.optimiser import Hyperparams
from keytune.engine.remote import Remote, Start
from keytune.errors import DeviceError, MemoryShortage
from keytune.ggml.device import Tensor
from keytune.ggml.formats import Floats
from keytune.ggml.gpus import Gpu

_COPYING_SHARE = 0.05  # of the time
_TIMED_STEPS = 4  # of which the first may compile shaders
_MIN_SECONDS = 0.25  # from one copy to the next


class OffloadedLearner(Learner):
    """A GPU that fails takes its state with it. So the CPU keeps a copy from a moment ago, and the batches
    since, from which it finds the last good step again. The copy is renewed whenever someone reads it.

    A small job can be slower on a GPU. If it `competes`, it is timed against the CPU after its first steps.
    """

    def __init__(
        self,
        network: Network,
        config: StepConfig,
        gpu: Gpu,
        notify: Callable[[Fallback], None],
        tick: Callable[[], None],
        *,
        competes: bool = False,
    ) -> None:
        super().__init__(network, config)
        self._competes = competes
        self._seconds: list[float] = []
        """Of the GPU's steps, while it competes."""
        self._gpu = gpu
        self._notify = notify
        self._tick = tick
        self._cpu = self.made_by
        self.remote: Remote | None = None
        self._since = deque[tuple[list[Batch], Hyperparams]]()
        """The steps that the CPU's copy lacks."""
        self._revision: int | None = None
        """Of the network, when the GPU was last given its state."""
        self._copy_due = 0.0
        network.catch_up = self._catch_up
        network.device.resources.callback(self._hang_up)

    @property
    def state(self) -> list[Tensor]:
        self._catch_up()
        return super().state

    def restore(self, state: Iterable[Floats], steps: int) -> None:
        self._since.clear()
        self._revision = None
        super().restore(state, steps)

    def rest(self) -> None:
        self._catch_up()
        try:
            if self.remote:
                self.remote.call("rest")
        except DeviceError:
            self._hang_up()  # nothing is lost, and the next step connects again
        super().rest()

    def step(self, batches: Iterable[Batch], hyperparams: Hyperparams) -> StepResult:
        if not self.fallback:
            batches = list(batches)
            try:
                if self._is_timed(hyperparams) and len(self._seconds) == _TIMED_STEPS:
                    self._require_faster(batches)
                return self._step_there(batches, hyperparams)
            except DeviceError as error:
                self._give_up(error)
        self._catch_up()
        return super().step(batches, hyperparams)

    def _is_timed(self, hyperparams: Hyperparams) -> bool:
        """A step with no rate is a time budget's trial, and has only a part of a step's rows."""
        return self._competes and hyperparams.rate > 0

    def _require_faster(self, batches: list[Batch]) -> None:
        self._competes = False
        if min(self._seconds) > self._seconds_here(batches):
            self._copy()
            self._hang_up()
            raise DeviceError(SLOWER)

    def _seconds_here(self, batches: list[Batch]) -> float:
        """For a step's passes, from trials that change nothing. The first also pays for its memory."""
        trial = partial(self._add_gradients, batches[0])
        try:
            return min(timeit.repeat(trial, self._tick, number=1, repeat=2)) * len(batches)
        except MemoryShortage:
            return math.inf
        finally:
            self._optimiser.clear()
            self._drop_passes()

    def _step_there(self, batches: list[Batch], hyperparams: Hyperparams) -> StepResult:
        if time.monotonic() >= self._copy_due:
            self._copy()
        if not self.remote:
            self._catch_up()
        try:
            remote = self.remote
            if not remote:
                remote = self._connect()
                network = self._network
                self._revision = None
                where = (
                    self._gpu.name,
                    network.device.threads,
                    network.file.path.absolute(),
                    network.file.sha256,
                )
                start = Start(
                    *where, network.adapter(), self._config, network.rounding, self._gpu.pass_places
                )
                remote.call("start", start, waiting=self._tick)
            if self._revision != self._network.revision:
                remote.call("restore", [tensor.read() for tensor in super().state], self.updates)
                self._revision = self._network.revision
            began = time.perf_counter()
            result: StepResult = remote.call("step", batches, hyperparams, waiting=self._tick)
        except BaseException:
            self._hang_up()  # whether it made the step is not known
            raise
        if self._is_timed(hyperparams):
            self._seconds.append(time.perf_counter() - began)
        self._since.append((batches, hyperparams))
        self.made_by = self._gpu.label
        return result

    def _connect(self) -> Remote:
        try:
            self.remote = Remote()
        except OSError as error:
            raise DeviceError(f"its process cannot start: {error.strerror}") from error
        return self.remote

    def _copy(self) -> None:
        if not (self.remote and self._since):
            return
        start = time.monotonic()
        try:
            state = self.remote.call("state")
            if not all(np.isfinite(values).all() for values in state):
                raise DeviceError("its weights are not finite")
        except BaseException:
            self._hang_up()
            raise
        super().restore(state, self.updates + len(self._since))
        self._since.clear()
        now = time.monotonic()
        self._copy_due = now + max(_MIN_SECONDS, (now - start) / _COPYING_SHARE)

    def _catch_up(self) -> None:
        try:
            self._copy()
        except DeviceError as error:
            self._give_up(error)
        while self._since:
            super().step(*self._since[0])
            self._since.popleft()

    def _give_up(self, error: DeviceError) -> None:
        worked = self.made_by != self._cpu
        self.made_by = f"{self.made_by}, then {self._cpu}" if worked else self._cpu
        self.fallback = Fallback(self._gpu.name, str(error).rstrip("."), worked)
        self._notify(self.fallback)

    def _hang_up(self) -> None:
        if self.remote:
            self.remote.close()
            self.remote = None
