"""`keytune serve` in a process of its own, and a client that reaches it over real sockets."""

import hashlib
import json
import os
import signal
import ssl
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import httpx
from websockets.sync.client import connect

KEYTUNE = [sys.executable, "-m", "keytune_service"]
ON_SIMULATED_TIME = [sys.executable, Path(__file__).with_name("simulated_time.py")]
OWNER_TOKEN = "the-owners-token"
PATIENCE = 120  # only a hang takes this long
# Without the head among the targets, no time goes on new words.
QUICK = {"steps": 2, "batch": 1, "context": 16, "replay": 0, "gate": False, "targets": ["attn_v"]}
DIVERGING = QUICK | {
    "steps": 50,
    "lr": 1,
    "alpha": 1024,
    "targets": ["ffn_gate", "ffn_up", "ffn_down", "output"],
}
ENDLESS = QUICK | {"steps": 1_000_000}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def assert_problem(response, status, cause=""):
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
    assert response.json()["status"] == status
    assert cause in response.json()["detail"]


def download(session, path, folder):
    response = session.get(path)
    assert response.headers["etag"] == f'"{hashlib.sha256(response.content).hexdigest()}"'
    (file := folder / f"{response.headers['etag'][1:9]}.gguf").write_bytes(response.content)
    return file


def files_of(server):
    return set((server.home / "gguf").iterdir())


def on_disk(server, text):
    """The starter's vocabulary is in every model, so ask for no common word."""
    for file in filter(Path.is_file, server.home.rglob("*")):
        with suppress(FileNotFoundError):  # a run may be writing
            if text.lower().encode() in file.read_bytes().lower():
                return True
    return False


class Server:
    def __init__(self, process, url, home, certificate=None):
        self.process, self.url, self.home = process, url, home
        self.port, self.tls = httpx.URL(url).port, None
        if url.startswith("https"):
            self.tls = ssl.create_default_context(cafile=certificate or home / "certificate.pem")
        options = {"timeout": PATIENCE, "trust_env": False, "verify": self.tls or False}
        self.owner = httpx.Client(base_url=url, headers=bearer(OWNER_TOKEN), **options)

    def stop(self, how="kill"):
        getattr(self.process, how)()
        self.process.wait(PATIENCE)

    @cached_property
    def greeting(self):
        """What it printed after its address, up to the page's link."""
        lines = []
        for line in self.process.stdout:
            lines.append(line.strip())
            if "#code=" in line:
                break
        return lines

    def command(self, *arguments):
        """A command on this server's folder, as a process."""
        options = {"env": environment(self.home), "capture_output": True, "text": True, "timeout": PATIENCE}
        return subprocess.run([*KEYTUNE, *arguments], **options)

    def empty(self):
        """After a test, so that the next finds no text, no file and no run in its way."""
        for session in self.owner.get("/v1/sessions").json():
            self.owner.delete(f"/v1/sessions/{session['id']}").raise_for_status()
        for model in self.owner.get("/v1/models").json():
            if model["created"]:  # a starter has no date
                self.owner.delete(f"/v1/models/{model['id']}").raise_for_status()
        assert self.home.with_suffix(".log").read_text() == ""

    def again(self, session):
        """A session of an earlier server on the same folder."""
        return Session(self, session.id, session.token)

    def session(self, examples=(), **body):
        created = self.owner.post("/v1/sessions", json=body)
        assert created.status_code == 201, created.text
        session = Session(self, created.json()["id"], created.json()["token"])
        if examples:
            assert session.post("/examples", json={"examples": examples}).json()["added"] == len(examples)
        return session


class Session:
    """Calls with the session's own token. A path is below the session unless it starts with /v1."""

    def __init__(self, server, id, token):
        self.server, self.id, self.token = server, id, token

    def request(self, method, path="", headers=(), **arguments):
        path = path if path.startswith("/v1") else f"/v1/sessions/{self.id}{path}"
        return self.server.owner.request(
            method, path, headers=bearer(self.token) | dict(headers), **arguments
        )

    def get(self, path="", **arguments):
        return self.request("GET", path, **arguments)

    def post(self, path, **arguments):
        return self.request("POST", path, **arguments)

    def add(self, examples, **params):
        return self.post("/examples", json={"examples": examples}, params=params).json()

    def train(self, **settings):
        started = self.post("/train", json=settings)
        assert started.status_code == 202, started.text
        return started.json()["id"]

    def run(self, run, action=""):
        return self.request("POST" if action else "GET", f"/v1/runs/{run}/{action}".rstrip("/")).json()

    def tuned(self, **settings):
        """The model after one more run."""
        assert self.follow(self.train(**settings))[-1]["status"] == "succeeded"
        return self.get("/model").content

    def subscribe(self, after=0, token=None, **options):
        url = f"{self.server.url.replace('http', 'ws')}/v1/sessions/{self.id}/events?after={after}"
        options = {"additional_headers": bearer(token or self.token), "max_queue": None} | options
        return connect(url, proxy=None, ssl=self.server.tls, **options)

    def follow(self, run, until="done", after=0):
        """The session's events, up to the run's first of a type."""
        with self.subscribe(after) as socket:
            return read_until(socket, run, until)


def read_until(socket, run, until="done"):
    events = []
    while not events or events[-1]["run"] != run or events[-1]["type"] not in (until, "done"):
        events.append(json.loads(socket.recv(PATIENCE)))
    return events


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def environment(home, token=OWNER_TOKEN):
    return os.environ | {"KEYTUNE_HOME": str(home), "KEYTUNE_TOKEN": token}


@contextmanager
def serving(
    home, token=OWNER_TOKEN, *, flags=(), port=0, wrapper=(), program=KEYTUNE, certificate=None, **limits
):
    """Whatever the tests do, the server must log nothing: no traceback, and so no text or token."""
    log, command = home.with_suffix(".log"), [*wrapper, *program, "serve", "--port", str(port), *flags]
    variables = environment(home, token) | {f"KEYTUNE_{name.upper()}": str(limits[name]) for name in limits}
    with log.open("w") as errors:
        options = {"env": variables, "stdout": subprocess.PIPE, "stderr": errors, "text": True}
        with subprocess.Popen(command, **options) as process:
            try:
                greeting = process.stdout.readline()
                assert "://127.0.0.1:" in greeting, log.read_text()
                server = Server(process, greeting.split()[-1], home, certificate)
                with server.owner:
                    assert server.owner.get("/health").status_code == 200
                    yield server
                server.stop("terminate")
                assert process.returncode in (0, -signal.SIGKILL)
            finally:
                process.kill()
    assert log.read_text() == ""
