"""Whether a stored file still has the bytes that it was stored with."""

import hashlib
import time
from functools import lru_cache
from pathlib import Path

_TRUSTED_SECONDS = 60  # so that a download in many ranges does not read the whole file for each


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_intact(path: Path, sha256: str) -> bool:
    try:
        found = path.stat()
        period = time.monotonic() // _TRUSTED_SECONDS
        return _recent_sha256(path, (found.st_size, found.st_mtime_ns, found.st_ctime_ns, period)) == sha256
    except OSError:
        return False


@lru_cache(64)
def _recent_sha256(path: Path, _unchanged: tuple[float, ...]) -> str:
    return file_sha256(path)
