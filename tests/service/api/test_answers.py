"""A chat run's sample answers, which are kept and deleted as text."""

import json
from threading import Event

import pytest

import keytune
from chats import JUDGED, TOO_SLOW, chat_model, made_up_chats, said
from keytune import AnswerSample, Phase, Settings, StatusEvent
from keytune.data.privacy import Screen
from keytune_service.api.examples import receive
from keytune_service.attempt import Attempt
from keytune_service.client import Client
from keytune_service.environment import Limits
from keytune_service.home import Home
from keytune_service.store.digests import file_sha256
from keytune_service.store.store import open_store
from live_server import assert_problem, eventually, on_disk
from openai_api import add_base, client_of, ended, run_of, session_of, start, upload

WORD = "quokkaqueen"
PROMPTS = [f"{chat['messages'][0]['content']} {WORD}" for chat in made_up_chats(30)]
CHATS = [{"messages": said(prompt, "yes\nsee you")} for prompt in PROMPTS]


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return chat_model(tmp_path_factory.mktemp("chat"), initializer_range=0.15)[0]


@pytest.fixture
def session(server, base):
    return server.session(CHATS, model=add_base(server, base))


def answers_of(session, run):
    return session.get(f"/v1/runs/{run}/answers").json()


def finished(session, settings):
    session.follow(run := session.train(**settings))
    assert len(answers_of(session, run)) == 4
    return run


@pytest.mark.parametrize(("settings", "status"), [(JUDGED, "succeeded"), (TOO_SLOW, "rejected")])
def test_they_are_the_models_answers_and_only_their_route_has_them(server, session, base, settings, status):
    run = finished(session, settings)
    assert session.run(run)["status"] == status
    with Client(server.url, session.token) as client:
        samples = client.answers(run)
    for sample in samples:
        assert (sample.prompt, sample.wanted) == (PROMPTS[sample.place], "yes\nsee you")
        assert (sample.after == sample.wanted) == sample.matches == (status == "succeeded")
        assert keytune.generate(sample.prompt, model=base, chat=True).text[:5] == sample.before[:5]
    assert WORD not in json.dumps([session.get(path).json() for path in ("/runs", "/events", "/versions")])
    assert_problem(server.session().get(f"/v1/runs/{run}/answers"), 404)


def test_a_run_that_was_not_judged_has_none(session):
    session.follow(run := session.train(steps=1, gate=False))
    assert (session.run(run)["status"], answers_of(session, run)) == ("succeeded", [])


@pytest.mark.slow
@pytest.mark.parametrize("way", ["one", "forget", "by time", "expiry", "clear", "delete"])
def test_they_go_with_any_of_the_text(server, session, way):
    run = finished(session, TOO_SLOW)
    match way:
        case "one":
            shown = {sample["prompt"] for sample in answers_of(session, run)}
            stored = session.get("/examples").json()["examples"]
            other = next(each for each in stored if each["text"].split("\n")[0] not in shown)
            session.request("DELETE", f"/examples/{other['number']}")
        case "forget":
            session.post("/forget", json={"phrase": WORD})
        case "by time":
            session.request("DELETE", "/examples")
        case "expiry":
            session.request("PATCH", json={"keep_days": 1e-9})
            eventually(lambda: not on_disk(server, WORD))
        case "clear":
            session.post("/clear")
        case "delete":
            session.request("DELETE")
    answer = server.owner.get(f"/v1/runs/{run}/answers")
    assert answer.status_code == 404 if way in ("clear", "delete") else answer.json() == []
    assert on_disk(server, WORD) == (way == "one")


def test_another_sessions_deletion_and_a_mistyped_phrase_leave_them(server, session):
    run = finished(session, TOO_SLOW)
    server.session(["hello"]).request("DELETE", "/examples")
    session.post("/forget", json={"phrase": "zzzqqq"})
    assert len(answers_of(session, run)) == 4


@pytest.mark.slow
@pytest.mark.parametrize("deleted", ["training", "validation"])
def test_a_jobs_go_with_either_of_its_files(server, base, deleted):
    with client_of(server) as client:
        files = {"training": upload(client, made_up_chats(8)), "validation": upload(client, CHATS[:10])}
        valid = files["validation"].id
        job = start(client, add_base(server, base), files["training"], TOO_SLOW, validation_file=valid)
        session, run = session_of(server, ended(client, job)), run_of(server, job)["id"]
        assert len(answers_of(session, run)) == 4
        client.files.delete(files[deleted].id)
    assert (answers_of(session, run), on_disk(server, WORD)) == ([], deleted == "training")


@pytest.fixture
def store(tmp_path, base):
    with open_store(Home(tmp_path / "home"), Limits()) as opened:
        opened.home.model("base").write_bytes(base.read_bytes())
        opened.models.add("base", None, "", file_sha256(base))
        yield opened


@pytest.mark.parametrize("settings", [JUDGED, TOO_SLOW])
def test_a_run_keeps_none_of_text_that_was_deleted_while_it_trained(store, settings):
    session = store.sessions.create("base", None).id
    receive(store, session, CHATS, keep_secrets=False)
    run = store.runs.create(session, Settings(**settings))
    store.runs.record(run.id, StatusEvent.of(Phase.READING))
    Attempt(store, run, Event(), lambda: store.delete.all(session)).make()
    assert (store.runs.get(run.id).report.held_out, store.answers.get(run.id)) == (10, [])


def test_a_forgotten_phrase_is_not_kept_where_only_a_model_says_it(store):
    session = store.sessions.create("base", None).id
    run = store.runs.create(session, Settings()).id
    samples = [
        AnswerSample(place=0, prompt="who", wanted="nobody", before=before, after=after, matches=False)
        for before, after in [("Ask Marisol.", ""), ("", "Wexcombury"), ("me", "you")]
    ]
    store.phrases.add(session, "marisol")
    store.answers.add(run, [session], samples)
    assert store.answers.get(run) == samples[1:]
    store.delete.forgotten(session, [], Screen(["wexcombury"], keep_secrets=True))
    assert store.answers.get(run) == samples[2:]
