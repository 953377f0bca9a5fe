"""A new user's run: examples/client.py on the starter, with no option set."""

import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

import keytune
from factory import MESSAGES
from keytune.data.batch import Window
from keytune.model import open_model
from live_server import OWNER_TOKEN, PATIENCE, Session, download, serving
from paths import ROOT
from references import TorchLlama, llama_cpp_logits, relative_error

pytestmark = pytest.mark.slow

PRIVATE = [f"my therapist is Wexcombury, day {day}" for day in range(6)]
LEARNED, UNSEEN = PRIVATE + MESSAGES[:144], MESSAGES[200:]


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """What it printed, the model that it wrote, and the server's folder after it."""
    folder = tmp_path_factory.mktemp("example")
    (folder / "messages.txt").write_text("\n".join(LEARNED))
    with serving(folder / "home") as server:
        command = [sys.executable, ROOT / "examples/client.py", server.url, "messages.txt", "tuned.gguf"]
        variables = os.environ | {"KEYTUNE_TOKEN": OWNER_TOKEN}
        printed = subprocess.check_output(command, env=variables, cwd=folder, text=True, timeout=5 * PATIENCE)
    return SimpleNamespace(printed=printed, model=folder / "tuned.gguf", home=folder / "home")


@pytest.fixture
def session(example, tmp_path):
    """The example's, in a copy of the server's folder."""
    with serving(shutil.copytree(example.home, tmp_path / "home")) as server:
        (listed,) = server.owner.get("/v1/sessions").json()
        yield Session(server, listed["id"], OWNER_TOKEN)


def test_the_example_gets_a_model_that_predicts_unseen_messages_better(example):
    assert "100%  loss" in example.printed
    assert "on 150 examples" in keytune.inspect(example.model).history[-1]
    with open_model(keytune.STARTER) as starter:
        unseen = [Window(starter.tokenizer.encode(line)) for line in UNSEEN]
    assert TorchLlama(example.model).loss(unseen) < 0.9 * TorchLlama(keytune.STARTER).loss(unseen)


def test_the_events_the_run_the_session_and_the_files_agree(example, session, tmp_path):
    (polled,) = session.get("/runs").json()
    events = session.follow(polled["id"])
    steps, done = [event for event in events if event["type"] == "step"], events[-1]
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert [step["progress"] for step in steps] == [n / len(steps) for n in range(1, len(steps) + 1)]
    assert (events[0]["status"], done["status"], done["report"]["examples"]) == ("queued", "succeeded", 150)
    assert (polled["status"], polled["progress"], polled["report"]) == ("succeeded", 1, done["report"])
    at_the_gate = [event for event in events if event["type"] == "eval" and event["figures"]][-1]
    assert at_the_gate["figures"]["loss"] == done["report"]["figures"]["loss"]

    model, adapter = download(session, "/model", tmp_path), download(session, "/adapter", tmp_path)
    assert model.read_bytes() == example.model.read_bytes()
    state = session.get().json()
    assert (state["current_version"], state["new_examples"], state["active_run"]) == (1, 0, None)
    assert state["bytes_used"] == model.stat().st_size + adapter.stat().st_size + len("".join(LEARNED))

    with open_model(keytune.STARTER) as starter:
        tokens = [1, *starter.tokenizer.encode(UNSEEN[0]).tolist()]
    with_adapter = llama_cpp_logits(keytune.STARTER, tokens, adapter)
    assert relative_error(llama_cpp_logits(model, tokens), with_adapter) < 0.05


def test_the_next_version_stops_suggesting_a_name_that_was_deleted(session):
    def offered():
        answer = session.post("/predict", json={"context": "my therapist is", "typed": "Wex"}).json()
        return [each["word"] for each in answer["suggestions"]]

    assert "Wexcombury" in offered()
    for stored in session.get("/examples?q=Wexcombury").json()["examples"]:
        session.request("DELETE", f"/examples/{stored['number']}").raise_for_status()
    session.tuned()
    assert "Wexcombury" not in offered()
