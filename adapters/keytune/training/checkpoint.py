"""All that a stopped run needs in order to end with the weights of an unbroken one."""

import math
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from keytune.errors import ModelError, TrainingError
from keytune.events import Change, Metric, Stop
from keytune.files.sealed import Vectors, read_sealed, write_sealed
from keytune.ggml.formats import Floats
from keytune.training.plan import Plan, Seconds
from keytune.training.stops import Watch
from keytune.training.stream import Count, Cursor

_SOONEST, _LATEST = 0.5, 30.0  # seconds from one checkpoint to the next
_MOST_SHARE = 0.05  # of the time, for saving. Full training's state can be hundreds of megabytes
_Scale = Annotated[float, Field(ge=0, le=4)]


class Approval(BaseModel):
    """What the gate found of the first stage, and at which scale."""

    scale: _Scale
    figures: dict[Metric, Change]


class Stage(BaseModel):
    number: Literal[1, 2]
    most: Count
    """Its steps, if time allows."""
    steps: Count
    made: Count = 0
    checks: Annotated[int, Field(ge=0, le=4)] = 0
    cursor: Cursor


class Progress(BaseModel):
    """Where a run stands between two steps."""

    model_config = ConfigDict(allow_inf_nan=False)

    plan: Plan
    pace: Seconds | None
    """Of a step, as it was timed for the budget."""
    lr: Annotated[float, Field(ge=0, le=2)]
    scale: _Scale
    stage: Stage
    started: Annotated[AwareDatetime, Field(gt=datetime.fromtimestamp(0, UTC))]
    seconds: Seconds = 0
    step: Count = 0
    share: Annotated[float, Field(ge=0, le=1)] = 0
    """The progress last reported."""
    tokens: Annotated[int, Field(ge=0, lt=2**53)] = 0
    step_seconds: Seconds = 0
    cut_short: bool = False
    lowest_loss: float | None = None
    worse_checks: Count = 0
    approval: Approval | None = None
    watch: Watch = Field(default_factory=Watch)
    stopped: Stop | None = None


class Saved(NamedTuple):
    progress: Progress
    vectors: dict[str, NDArray[Any]]

    def vector(self, name: str, size: int, dtype: type) -> NDArray[Any]:
        vector = self.vectors.get(name, np.empty(0, dtype))
        if vector.size != size or vector.dtype != dtype:
            raise TrainingError(f"The checkpoint's {name} does not fit this run. Start it again.")
        return vector

    def pieces(self, name: str, shapes: Sequence[tuple[int, ...]]) -> list[Floats]:
        ends = np.cumsum([math.prod(shape) for shape in shapes])
        pieces = np.split(self.vector(name, ends[-1], np.float32), ends[:-1])
        return [piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True)]


class _Header(BaseModel):
    job: str
    progress: Progress


class Checkpoint:
    """`job` stands for all that the weights depend on. Without a path, nothing is kept."""

    def __init__(self, path: Path | None, job: str) -> None:
        self._path, self._job, self._place = path, job, (0, 1, 0)
        self._first: float | None = None
        self._last, self._cost = -math.inf, 0.0

    def load(self) -> Saved | None:
        """None also if the file is damaged or another job's: starting again gives the right weights too."""
        if not self._path:
            return None
        try:
            text, vectors = read_sealed(self._path)
            header = _Header.model_validate_json(text)
        except (ModelError, ValidationError):
            return None
        if header.job != self._job:
            return None
        self._place = _place(header.progress)
        return Saved(header.progress, vectors)

    @property
    def due(self) -> bool:
        """Often at first, so that a run that is killed again and again still gets on."""
        wait = min(max(self._last - (self._first or 0), _SOONEST), _LATEST)
        return time.monotonic() - self._last >= max(wait, self._cost / _MOST_SHARE)

    def is_behind(self, progress: Progress) -> bool:
        """Saving only then makes a changed file a sign that the run got further."""
        return self._path is not None and _place(progress) != self._place

    def save(self, progress: Progress, vectors: Vectors) -> None:
        if self._path:
            start = time.monotonic()
            write_sealed(self._path, _Header(job=self._job, progress=progress).model_dump_json(), vectors)
            self._place, self._last = _place(progress), time.monotonic()
            self._first, self._cost = self._first or self._last, self._last - start

    def discard(self) -> None:
        if self._path:
            self._path.unlink(missing_ok=True)


def _place(progress: Progress) -> tuple[int, int, int]:
    return progress.step, progress.stage.number, progress.stage.checks
