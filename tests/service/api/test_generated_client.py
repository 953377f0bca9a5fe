"""openapi-python-client makes a client of `openapi.yaml`, and that client does the whole job."""

import hashlib
import importlib
import io
import os
import subprocess
import sys
from pathlib import Path

import pytest

import keytune
from factory import MESSAGES
from live_server import OWNER_TOKEN, QUICK, eventually
from paths import ROOT

CONTRACT = ROOT / "openapi.yaml"
GENERATOR = Path(sys.prefix, "generator", "bin")


@pytest.mark.slow
def test_the_whole_job(server, tmp_path, monkeypatch):
    if not GENERATOR.exists():
        pytest.skip("`make test-slow` installs the generator")
    command = [GENERATOR / "openapi-python-client", "generate", "--path", CONTRACT, "--meta", "none"]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"  # it formats with ruff
    made = subprocess.run(
        [*command, "--output-path", tmp_path / "generated", "--fail-on-warning"],
        capture_output=True,
        text=True,
        env=os.environ | {"PATH": path},
    )
    assert made.returncode == 0, made.stdout + made.stderr
    monkeypatch.syspath_prepend(tmp_path)
    package, models, types = (
        importlib.import_module(f"generated{part}") for part in ("", ".models", ".types")
    )
    client = package.AuthenticatedClient(server.url, OWNER_TOKEN, httpx_args={"trust_env": False})

    def call(route, *path, **arguments):
        return importlib.import_module(f"generated.api.{route}").sync(*path, client=client, **arguments)

    model = call("models.upload_model", body=types.File(io.BytesIO(keytune.STARTER.read_bytes())))
    session = call("sessions.create_session", body=models.SessionRequest(model=model.id)).id
    text = types.File(io.BytesIO("\n".join(MESSAGES[:20]).encode()))
    assert call("examples.import_file", session, body=text, name="mine.txt").added == 20
    batch = models.ExampleBatch(
        ["on my way", models.PostedCorrection(context="at", typed="teh", committed="the")]
    )
    assert call("examples.add_examples", session, body=batch).total == 22
    assert call("words.put_words", session, body=models.WordsRequest(dictionary=["Oaxaca"])).dictionary == [
        "Oaxaca"
    ]

    run = call("runs.train", session, body=models.RunRequest.from_dict(QUICK)).id
    eventually(lambda: call("runs.get_run", run).status == "succeeded")
    assert call("events.list_events", session)[-1].report.accepted
    (version,) = call("versions.list_versions", session)
    assert (
        hashlib.sha256(call("downloads.download_model", session).payload.read()).hexdigest() == version.sha256
    )
    prompt = models.Prompt(context="see you at", typed="t", taps=[[0.45, 0.1]], distinct=True)
    assert len(call("suggestions.predict", session, body=prompt).suggestions) == 3
    bar = call("suggestions.suggest", session, body=models.Keystroke(context="in", typed="oax", count=1))
    assert [(each.word, each.joins) for each in bar.suggestions] == [("Oaxaca", False)]
    assert call("runs.get_run", "missing").detail == "There is no such run."
