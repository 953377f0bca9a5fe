"""A resume point in a file of its own, for a run that saves no adapter. It is JSON, and holds no text."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError

from keytune.export.resume_point import ResumePoint
from keytune.files.draft import real_path


class LedgerFile(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    model_path: bytes
    """Where the model was written. A path need not be Unicode."""
    point: ResumePoint

    @classmethod
    def of(cls, model: Path, point: ResumePoint) -> Self:
        return cls(model_path=os.fsencode(real_path(model)), point=point)

    @classmethod
    def read(cls, path: Path | None) -> Self | None:
        """None if it is missing or damaged."""
        with suppress(OSError, ValidationError):
            return cls.model_validate_json(path.read_bytes()) if path else None
        return None

    @property
    def model(self) -> Path:
        return Path(os.fsdecode(self.model_path))
