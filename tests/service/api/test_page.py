"""What the service does for the page, without a browser."""

import json
import sqlite3
from contextlib import closing
from hashlib import sha256
from pathlib import Path
from threading import Event

import pytest

import keytune_service
from factory import MESSAGES
from keytune import Phase, Settings, StatusEvent
from keytune.starter import STARTER_ID
from keytune_service.access.hosts import for_another_device
from keytune_service.api.examples import receive
from keytune_service.attempt import Attempt
from keytune_service.client import Client
from keytune_service.environment import Limits
from keytune_service.home import Home
from keytune_service.store.store import open_store
from live_server import (
    ENDLESS,
    QUICK,
    Session,
    assert_problem,
    eventually,
    files_of,
    on_disk,
    serving,
)

PACKAGE = Path(keytune_service.__file__).parent
WORD = "flumphberry"
WITH_THE_HEAD = {"targets": ["output"], "gate": False, "replay": 0, "batch": 2, "context": 32}
WORDY = [f"{start} {WORD}" for start in ("a", "my", "no", "one", "the", "your")]
NO_TOKEN = {"Authorization": ""}


def signed_in(server, code):
    answer = server.owner.post("/v1/pair", json={"code": code}, headers=NO_TOKEN).json()
    return Session(server, answer["id"], answer["token"])


def printed_code(server):
    address, code = server.greeting[-1].split("#code=")
    assert address == f"{server.url}/"
    return code


def new_words(session):
    return [version["new_words"] for version in session.get("/versions").json()]


def test_the_pages_files_need_no_token_and_nothing_else_is_served(server):
    files = {f"/page/{file.name}": file for file in (PACKAGE / "page").iterdir()}
    for path, file in (
        files | {"/": files["/page/index.html"], "/docs": files["/page/reference.html"]}
    ).items():
        answer = server.owner.get(path, headers=NO_TOKEN)
        policy = answer.headers["content-security-policy"]
        assert answer.content == file.read_bytes()
        assert (policy.startswith("default-src 'none';"), "unsafe" in policy) == (True, False)
    for path in ("/page/..%2Fwire.py", "/page/%2e%2e/v1/sessions", "/page/missing.js"):
        assert_problem(server.owner.get(path, headers=NO_TOKEN), 404)
    assert_problem(server.owner.get("/", headers={"Host": "rebound.example"}), 403, "Host")
    assert "/v1/pair" in server.owner.get("/openapi.json", headers=NO_TOKEN).json()["paths"]


@pytest.mark.slow
def test_each_printed_link_opens_the_same_session_once(tmp_path):
    with serving(tmp_path / "home", token="") as server:
        first = signed_in(server, code := printed_code(server))
        first.add(MESSAGES[:3])
        assert_problem(server.owner.post("/v1/pair", json={"code": code}), 403, "used")
        assert (server.home / "token").read_text().strip() not in "".join(server.greeting)
    with serving(tmp_path / "home", flags=["--lan", "--host", "127.0.0.1"]) as server:
        assert server.again(first).get().status_code == 200
        second = signed_in(server, printed_code(server))
        assert (second.id, second.get().json()["example_count"]) == (first.id, 3)
        assert server.again(first).get().status_code == 200

        unused = server.owner.post("/v1/invitations", json={"page": True}).json()["code"]
        server.owner.post(f"/v1/sessions/{second.id}/revoke")
        assert [each.get().status_code for each in (server.again(first), second)] == [401, 401]
        assert_problem(server.owner.post("/v1/pair", json={"code": unused}), 403)
        assert_problem(server.owner.post("/v1/invitations", json={"page": True, "keep_days": 1}), 422, "page")


def test_a_preview_quotes_what_is_used_and_what_is_left_out(server):
    session, options = server.session(), {"dry_run": True, "preview": True}
    session.post("/imports", content="ok")
    lines = ["ok", "write to me@example.org", "la " * 200, *MESSAGES]
    answer = session.post("/imports", content="\n".join(lines), params=options).json()
    assert answer["preview"] == {
        "used": [lines[2][:299] + "…", *MESSAGES[:19]],
        "private": [{"text": lines[1], "kind": "email"}],
        "repeated": 1,
        "removed": 0,
    }
    assert not on_disk(server, lines[1])
    typed = json.dumps([{"context": "see you at", "typed": "teh", "committed": "the"}])
    assert session.post("/imports", content=typed, params=options).json()["preview"]["used"] == [
        "see you at the"
    ]
    assert session.post("/imports", content="ok").json()["preview"] is None


def test_a_link_for_a_phone_is_never_on_loopback(server):
    link = server.session().post("/links").json()
    assert (link["phone_url"], link["qr"]) == (None, None)
    own = ["http://localhost:1", "http://127.0.0.2:1", "http://[::1]:1"]
    assert for_another_device([*own, "https://192.168.1.7:1", "https://box:1"]) == "https://192.168.1.7:1"


@pytest.mark.slow
@pytest.mark.parametrize("way", ["forget", "by time", "expiry", "clear", "delete"])
def test_new_words_are_kept_with_their_version_alone_and_go_with_the_text(server, way):
    session = server.session(WORDY)
    events = session.follow(run := session.train(**WITH_THE_HEAD))
    assert new_words(session) == [[WORD]]
    assert WORD not in json.dumps([events, session.run(run)])
    match way:
        case "forget":
            session.post("/forget", json={"phrase": WORD})
        case "by time":
            session.request("DELETE", "/examples")
            assert new_words(session) == [[]]
        case "expiry":
            session.request("PATCH", json={"keep_days": 1e-9})
            eventually(lambda: new_words(session) == [[]] and not on_disk(server, WORD))
        case "clear":
            session.post("/clear")
        case "delete":
            session.request("DELETE")
    assert not on_disk(server, WORD)


@pytest.mark.slow
def test_a_run_keeps_no_words_of_text_that_was_deleted_while_it_trained(tmp_path):
    with open_store(Home(tmp_path / "home"), Limits()) as store:
        session = store.sessions.create(STARTER_ID, None).id
        receive(store, session, WORDY, keep_secrets=False)
        run = store.runs.create(session, Settings(**WITH_THE_HEAD))
        store.runs.record(run.id, StatusEvent.of(Phase.READING))
        Attempt(store, run, Event(), lambda: store.delete.all(session)).make()
        (version,) = store.versions.all(session)
    assert (version.report.new_words, version.new_words, version.holds_deleted) == (1, [], True)


def test_clearing_leaves_an_empty_session_that_the_same_token_opens(server, models):
    before, session = files_of(server), server.session(["zyzzyva quokka"], keep_days=30)
    uploaded = session.post("/v1/models", content=models("plain").read_bytes()).json()
    session.request("PATCH", json={"model": uploaded["id"]})
    session.post("/forget", json={"phrase": "wombat"})
    session.tuned(**QUICK)
    seen = session.follow(session.train(**ENDLESS), "step")[-1]["seq"]
    assert [run["status"] for run in session.get("/runs?limit=2").json()] == ["running", "succeeded"]

    with Client(server.url, session.token) as client:
        state = client.clear(session.id)
    assert (state.model, state.bytes_used, state.keep_days) == ("starter-3", 0, 30)
    assert (on_disk(server, "zyzzyva"), files_of(server), session.get("/events").json()) == (
        False,
        before,
        [],
    )

    assert session.add(["a wombat"])["added"] == 1
    events = session.follow(run := session.train(**QUICK))
    assert seen <= session.run(run)["after_seq"] == events[0]["seq"] - 1
    assert (session.get().json()["current_version"], session.get("/runs").json()) == (2, [session.run(run)])


@pytest.mark.slow
def test_a_version_from_before_words_were_kept_has_none(server, tmp_path):
    donor = server.session(MESSAGES[:5])
    report = donor.follow(donor.train(**QUICK))[-1]["report"]
    (home := tmp_path / "home").mkdir()
    first, second, *_ = (file.read_text() for file in sorted((PACKAGE / "store" / "migrations").iterdir()))
    with closing(sqlite3.connect(home / "keytune.sqlite3")) as db, db:
        db.executescript(f"""{first} {second} PRAGMA user_version = 2;
            INSERT INTO sessions (id, token_sha256, created, model, current_version, last_version)
            VALUES ('old', '{sha256(b"its-token").hexdigest()}', '2026-01-01T00:00:00Z', 'starter', 1, 1);
            INSERT INTO runs (id, session, created, settings, status, pending)
            VALUES ('run', 'old', '2026-01-01T00:00:00Z', '{{}}', 'succeeded', 0);
            INSERT INTO versions VALUES ('old', 1, 'run', 'starter', '', '', 0, 0, 0, 0);
        """)
        db.execute("UPDATE runs SET report = ?", (json.dumps(report),))
    with serving(home) as upgraded:
        session = Session(upgraded, "old", "its-token")
        assert (new_words(session), session.run("run")["after_seq"]) == ([[]], 0)
        assert signed_in(upgraded, printed_code(upgraded)).id != "old"
