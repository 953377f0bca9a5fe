"""Python in a process of its own, for work that may crash or never end."""

import subprocess
import sys
from pathlib import Path
from typing import Any


def start_python(*arguments: str | Path, **options: Any) -> "subprocess.Popen[Any]":
    """With pipes to and from it. Ctrl-C does not reach it, since the run may then still need it."""
    return subprocess.Popen(
        [sys.executable, "-P", *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # the same, for Windows
        **options,
    )
