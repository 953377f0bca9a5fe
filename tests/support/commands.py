"""Two ways to run the `keytune` command. Each gives a `CompletedProcess`."""

import signal
import subprocess

from typer.testing import CliRunner

from keytune_service.cli.main import app
from live_server import KEYTUNE, PATIENCE

QUICK = ["--steps=3", "--batch=1", "--context=16", "--no-gate", "--replay=0", "--targets=attn_v"]


def run(*arguments, stdin=None):
    """As a process."""
    command = [*KEYTUNE, *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=PATIENCE)


def invoke(*arguments, env=None, stdin=None):
    """In this process, which saves starting Python."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        result = CliRunner().invoke(app, [*map(str, arguments)], stdin, env=env, catch_exceptions=False)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return subprocess.CompletedProcess(arguments, result.exit_code, result.stdout, result.stderr)
