"""`keytune serve` as a process that a benchmark can watch, kill and start again. Linux only."""

import os
import re
import secrets
import subprocess
import sys
from pathlib import Path

from keytune_service.client import Client


class Server:
    def __init__(self, home: Path) -> None:
        self.home, self.token, self.port = home, secrets.token_urlsafe(), 0
        self.start()
        self.client = self.new_client()

    def start(self) -> None:
        command = [sys.executable, "-m", "keytune_service", "serve", f"--port={self.port}"]
        variables = os.environ | {"KEYTUNE_HOME": str(self.home), "KEYTUNE_TOKEN": self.token}
        self._process = subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True)
        self.port = int(self._process.stdout.readline().rpartition(":")[2])

    def kill(self) -> None:
        self._process.kill()
        self._process.communicate()

    def new_client(self, token: str = "", patience: float = 60) -> Client:
        return Client(f"http://127.0.0.1:{self.port}", token or self.token, patience=patience)

    def session(self, text: list[str], model: str | None = None) -> str:
        session = self.client.create_session(model).id
        for start in range(0, len(text), 1000):
            self.client.add_examples(session, text[start : start + 1000])
        return session

    def mebibytes(self, field: str = "VmRSS") -> float:
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(re.search(rf"{field}:\s*(\d+)", status)[1]) / 1024

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def wakings(self) -> int:
        """How often its threads have been switched to."""
        threads = Path(f"/proc/{self._process.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[2]) for thread in threads)
