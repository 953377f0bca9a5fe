"""A server on a small disk of its own, which a test can fill."""

import os
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from live_server import serving


@contextmanager
def small_disk(home, then="true"):
    """80 MiB. `then` is a shell command to run on it first."""
    home.mkdir()
    mount = f'mount -t tmpfs -o size=80m disk {home} && {then} && exec "$@"'
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    if subprocess.run(["env", *wrapper, "true"], capture_output=True).returncode:
        pytest.skip("a small disk cannot be mounted here")
    with serving(home, wrapper=wrapper, min_free="1MiB") as server:
        yield server


def fill_disk(server, but=0):
    filler = Path(f"/proc/{server.process.pid}/root{server.home}/filler")
    with suppress(OSError), filler.open("wb", buffering=0) as out:
        while out.write(bytes(1 << 16)):
            pass
    os.truncate(filler, filler.stat().st_size - but)
    return filler
