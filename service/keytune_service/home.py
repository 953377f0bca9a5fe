"""`KEYTUNE_HOME`: the folder with all the service's state, for one server at a time."""

import fcntl
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_data_path
from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from keytune import STARTER
from keytune.files.destination import TEMPORARY_PREFIX, replacing
from keytune_service.errors import Conflict

STARTER_ID = "starter"


class Environment(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="KEYTUNE_", env_ignore_empty=True)

    home: Path = Field(default_factory=lambda: user_data_path("keytune"))
    token: SecretStr | None = None


@dataclass(frozen=True)
class Home:
    """Files are named by ids that the server made: a model's own, or that of the run behind a version."""

    root: Path

    @property
    def database(self) -> Path:
        return self.root / "keytune.sqlite3"

    @property
    def token_file(self) -> Path:
        return self.root / "token"

    def model(self, file_id: str) -> Path:
        return STARTER if file_id == STARTER_ID else self._files / f"{file_id}.gguf"

    def adapter(self, file_id: str) -> Path:
        return self._files / f"{file_id}.lora.gguf"

    def remove(self, *file_ids: str) -> None:
        for file_id in set(file_ids) - {STARTER_ID}:
            self.model(file_id).unlink(missing_ok=True)
            self.adapter(file_id).unlink(missing_ok=True)

    def stored_token(self) -> str:
        """The owner's token, made the first time it is asked for."""
        if not self.token_file.exists() or not self.token_file.read_text().strip():
            with replacing(self.token_file) as out:
                out.write(f"{secrets.token_urlsafe(32)}\n".encode())
        return self.token_file.read_text().strip()

    @contextmanager
    def claimed(self) -> Iterator[None]:
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._files.mkdir(mode=0o700, exist_ok=True)
        self.database.touch(mode=0o600)  # SQLite gives its log the same mode
        with (self.root / "lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise Conflict(
                    f"Another server is using {self.root}. Stop it, or set KEYTUNE_HOME."
                ) from None
            for half_written in self._files.glob(f"{TEMPORARY_PREFIX}*"):
                half_written.unlink()
            yield

    @property
    def _files(self) -> Path:
        return self.root / "gguf"
