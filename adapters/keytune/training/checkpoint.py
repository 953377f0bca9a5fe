"""All that a stopped run needs in order to end with the weights of an unbroken one."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from keytune.engine.learner import Learner
from keytune.errors import DestinationError, ModelError, TrainingError
from keytune.files.container import MAGIC
from keytune.files.destination import Force, is_kept
from keytune.files.reader import GgufFile
from keytune.files.sealed import VectorInFile, open_sealed, read_sealed_text, write_sealed
from keytune.training.plan import Plan
from keytune.training.state import TrainState

_MIN_INTERVAL = 0.5  # seconds from one checkpoint to the next
_MAX_INTERVAL = 30.0
_MAX_SHARE = 0.05  # of the time, for saving. Full training's state can be hundreds of megabytes
_Plan = TypeVar("_Plan", bound=Plan)


class Saved(NamedTuple):
    state: TrainState
    vectors: dict[str, VectorInFile]

    def plan(self, kind: type[_Plan]) -> _Plan:
        try:
            return kind.model_validate(self.state.plan.model_dump())
        except ValidationError:
            raise TrainingError("The checkpoint's plan does not fit this run. Start it again.") from None

    def vector(self, name: str, size: int, dtype: type) -> NDArray[Any]:
        [values] = self.arrays(name, [(size,)], dtype)
        return values

    def arrays(
        self, name: str, shapes: Sequence[tuple[int, ...]], dtype: type = np.float32
    ) -> Iterator[NDArray[Any]]:
        """One at a time, until the checkpoint is saved again."""
        sizes = [math.prod(shape) for shape in shapes]
        vector = self.vectors.get(name)
        if not (vector or any(sizes)):  # an empty one is not stored
            return (np.empty(shape, dtype) for shape in shapes)
        if not vector or vector.size != sum(sizes) or vector.dtype != dtype:
            raise TrainingError(f"The checkpoint's {name} does not fit this run. Start it again.")
        return (piece.reshape(shape) for piece, shape in zip(vector.pieces(sizes), shapes, strict=True))


class _Named(BaseModel):
    job: str


class _Header(_Named):
    progress: TrainState


def job_in(path: Path) -> str | None:
    """Whose checkpoint it is, if it is one. The rest is neither read nor checked."""
    with suppress(ModelError, ValidationError):
        return _Named.model_validate_json(read_sealed_text(path)).job
    return None


def require_checkpoint(path: Path, force: Force) -> None:
    """Refuse a path that holds any other kind of file."""
    if is_kept(path, force) and not _may_be_checkpoint(path):
        raise DestinationError(f"{path} exists and is not a checkpoint, so it is kept. Choose another name.")


def _may_be_checkpoint(path: Path) -> bool:
    """A damaged one is made again. Models and adapters name their architecture."""
    try:
        with GgufFile(path) as file:
            return "general.architecture" not in file.metadata
    except ModelError:
        with suppress(OSError), path.open("rb") as start:
            return start.read(len(MAGIC)) == MAGIC
    return False


def place_for(job: str, path: Path, force: Force) -> Path:
    """Where a job keeps its state: at `path`, or beside it while another stopped job's is there."""
    if job_in(_spare(path)) == job:
        return _spare(path)
    return _spare(path) if job_in(path) not in (None, job) and is_kept(path, force) else path


def discard_all(path: Path) -> None:
    """Every job's, once a model has been written: they may have learned text that it was made without."""
    path.unlink(missing_ok=True)
    _spare(path).unlink(missing_ok=True)


def _spare(path: Path) -> Path:
    return Path(f"{path}.other")


class Checkpoint:
    """`job` stands for all that the weights depend on. Without a path, nothing is kept."""

    def __init__(self, path: Path | None, job: str) -> None:
        self._path = path
        self._job = job
        self._position = 0, 1, 0
        self._first_saved = math.inf
        self._next_save = -math.inf

    def load(self) -> Saved | None:
        """None also if the file is damaged or another job's: starting again gives the right weights too."""
        if not self._path:
            return None
        try:
            text, vectors = open_sealed(self._path)
            header = _Header.model_validate_json(text)
        except (ModelError, ValidationError):
            return None
        if header.job != self._job:
            return None
        self._position = _position(header.progress)
        return Saved(header.progress, vectors)

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._next_save

    def save(self, state: TrainState, learner: Learner, seconds: float) -> None:
        """Only if the run has got further, so that a changed file is a sign of that."""
        if not self._path or _position(state) == self._position:
            return
        start = time.monotonic()
        header = _Header(job=self._job, progress=state.model_copy(update={"seconds": seconds}))
        vectors = {"losses": [np.array(state.losses)], "best": state.best, "lines": state.samples}
        write_sealed(self._path, header.model_dump_json(), {"learner": learner.state, **vectors})
        now = time.monotonic()
        self._position = _position(state)
        self._first_saved = min(self._first_saved, now)
        # Often at first, so that a run that is killed again and again still gets on.
        interval = min(max(now - self._first_saved, _MIN_INTERVAL), _MAX_INTERVAL)
        self._next_save = now + max(interval, (now - start) / _MAX_SHARE)

    def discard(self) -> None:
        """Another job's stays."""
        if self._path and job_in(self._path) in (None, self._job):
            self._path.unlink(missing_ok=True)


def _position(state: TrainState) -> tuple[int, int, int]:
    return state.step, state.stage.number, state.stage.validations
