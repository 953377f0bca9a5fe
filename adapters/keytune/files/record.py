"""The record of the run that wrote a model, under a key that the keyboard ignores."""

from contextlib import suppress
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from keytune.errors import ModelError
from keytune.events import Change, Metric, Report
from keytune.files.container import Value
from keytune.files.reader import GgufFile

RECORD = "keytune.run"
_BYTES = 4096
BLANK = Value.string(" " * _BYTES)
"""A file is judged as it will be stored, so it is written with room for a verdict that comes later."""

Verdict = Literal["better", "harmless", "unjudged"]


class Record(BaseModel):
    """The last run on a model. It holds none of the text."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    job: Literal["tune", "pretrain"]
    settings: dict[str, bool | int | float | str | list[str]]
    steps: int
    seconds: float = Field(description="Over all the times that it was stopped and went on.")
    final_loss: float | None
    tokens_per_s: float | None
    device: str
    verdict: Verdict = Field(description="Whether held-out text showed a gain, only no harm, or neither.")
    reason: str
    figures: dict[Metric, Change]
    word_lists: str = Field(
        "",
        pattern=r"^([0-9a-f]{32}:[0-9a-f]{32})?$",
        description="A salted digest of the lists of words to teach and to block, if any were applied.",
    )

    @classmethod
    def of(cls, job: Literal["tune", "pretrain"], report: Report, word_lists: str = "") -> Self:
        figures = report.figures
        return cls(
            job=job,
            settings=report.settings,
            steps=report.steps,
            seconds=report.seconds,
            final_loss=report.last_loss,
            tokens_per_s=report.tokens_per_s,
            device=report.device,
            verdict="better" if Metric.LOSS in figures else "harmless" if figures else "unjudged",
            reason=report.reason,
            figures=figures,
            word_lists=word_lists,
        )

    def encoded(self) -> bytes:
        """As long as the blank. JSON allows the spaces."""
        value = Value.string(self.model_dump_json().ljust(_BYTES)).encoded
        if len(value) != len(BLANK.encoded):
            raise ValueError("the run's record does not fit its room")
        return value


def read_record(file: GgufFile) -> Record | None:
    """Nothing depends on it, so one that cannot be read counts as none."""
    with suppress(ModelError, ValidationError):
        return Record.model_validate_json(file.text(RECORD, limit=_BYTES))
    return None
