"""`KEYTUNE_HOME`: the folder with all the service's state, for one server at a time."""

import re
import secrets
import shutil
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from keytune import WriteError
from keytune.files.draft import TEMPORARY_PREFIX, replacing
from keytune.starter import STARTERS
from keytune_service.errors import AlreadyRunning

_OURS = re.compile(rf"[0-9a-f]{{24}}(\.\w+)?\.gguf|{re.escape(TEMPORARY_PREFIX)}.*")
_RESERVE_BYTES = 4 << 20  # twice what the database's log may hold back
_LOCK_SECONDS = 0.1  # a command that asks whether the folder is claimed holds the lock for a moment
_RETRY_SECONDS = 1.0


@dataclass(frozen=True)
class Home:
    """Files are named by ids that the server made: a model's own, or that of the run behind a version."""

    root: Path
    on_removal: list[Callable[[Path], None]] = field(default_factory=list, compare=False)
    """Each is told of a model that was removed, on any thread. It must not block."""

    @property
    def database(self) -> Path:
        return self.root / "keytune.sqlite3"

    @property
    def token_file(self) -> Path:
        return self.root / "token"

    @property
    def certificate(self) -> Path:
        """The self-signed one, with its key."""
        return self.root / "certificate.pem"

    @property
    def address_file(self) -> Path:
        """Where the running server can be reached, for the other commands."""
        return self.root / "server.json"

    @property
    def free_bytes(self) -> int:
        return shutil.disk_usage(self.root).free

    @property
    def is_claimed(self) -> bool:
        try:
            with self._lock():
                return False
        except Timeout:
            return True

    def model(self, file_id: str) -> Path:
        return STARTERS.get(file_id, self._files / f"{file_id}.gguf")

    def adapter(self, file_id: str) -> Path:
        return self._files / f"{file_id}.lora.gguf"

    def checkpoint(self, run_id: str) -> Path:
        return self._files / f"{run_id}.checkpoint.gguf"

    def remove(self, *file_ids: str) -> None:
        for file_id in set(file_ids) - STARTERS.keys():
            for path in (self.model(file_id), self.adapter(file_id), self.checkpoint(file_id)):
                _remove(path)
            for tell in self.on_removal:
                tell(self.model(file_id))

    def remove_all_but(self, wanted: Collection[Path]) -> None:
        """A crash can leave files that nothing names. Orphans stay, as does what the server did not make."""
        listed = self.orphans()
        orphans = set(listed) - set(wanted)
        for path in [*self._files.iterdir(), *self.root.glob(f"{TEMPORARY_PREFIX}*")]:
            if _OURS.fullmatch(path.name) and path not in wanted and path not in orphans:
                path.unlink()
        if len(orphans) < len(listed):  # a backup of the database has been put back
            self._list_orphans(orphans)

    def keep_orphans(self) -> None:
        """Call it before a new database is made, which would name none of the models that are here."""
        found = [path for path in self._files.glob("*.gguf") if _OURS.fullmatch(path.name)]
        if found:
            self._list_orphans(found)

    def orphans(self) -> list[Path]:
        """The files of a database that was lost."""
        names = self._orphan_list.read_text().split() if self._orphan_list.exists() else []
        return [self._files / name for name in names if (self._files / name).exists()]

    def stored_token(self) -> str:
        """The owner's token, made the first time it is asked for."""
        if not self.token_file.exists() or not self.token_file.read_text().strip():
            with replacing(self.token_file) as out:
                out.write(f"{secrets.token_urlsafe(32)}\n".encode())
        return self.token_file.read_text().strip()

    def hold_reserve(self) -> None:
        """Space to give back on a full disk, so that a failure can be recorded and a session deleted."""
        with suppress(FileNotFoundError):
            if self._reserve.stat().st_size == _RESERVE_BYTES:
                return
        if self.free_bytes > 2 * _RESERVE_BYTES:
            with suppress(WriteError), replacing(self._reserve) as out:
                out.write(secrets.token_bytes(_RESERVE_BYTES))  # zeros may take no space

    def release_reserve(self) -> None:
        self._reserve.unlink(missing_ok=True)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self.free_bytes < _RESERVE_BYTES:  # starting writes a little too
            self.release_reserve()
        self._files.mkdir(mode=0o700, exist_ok=True)
        try:
            lock = self._lock().acquire()
        except Timeout:
            raise AlreadyRunning(
                f"Another server is using {self.root}. Stop it, or set KEYTUNE_HOME."
            ) from None
        with lock:
            self.address_file.unlink(missing_ok=True)
            self.database.touch(mode=0o600)  # SQLite gives its log the same mode
            # A restored backup may have lost the modes. The folder itself may hold more, so it is left.
            for path in (self._files, self.token_file, self.certificate, *self.root.glob("keytune.sqlite3*")):
                if path.exists() and (mode := path.stat().st_mode) & 0o077:
                    path.chmod(mode & 0o700)
            yield

    def _list_orphans(self, paths: Collection[Path]) -> None:
        with replacing(self._orphan_list) as out:
            out.write("".join(sorted(f"{path.name}\n" for path in paths)).encode())

    @property
    def _files(self) -> Path:
        return self.root / "gguf"

    @property
    def _orphan_list(self) -> Path:
        return self.root / "orphans.txt"

    def _lock(self) -> FileLock:
        return FileLock(self.root / "lock", timeout=_LOCK_SECONDS, mode=0o600)

    @property
    def _reserve(self) -> Path:
        return self.root / "reserve"


def _remove(path: Path) -> None:
    """Windows deletes no file that is open, as one is during its download. It then goes once it is closed."""
    try:
        path.unlink(missing_ok=True)
    except PermissionError:
        if sys.platform != "win32":
            raise
        retry = threading.Timer(_RETRY_SECONDS, _remove, [path])
        retry.daemon = True
        retry.start()
