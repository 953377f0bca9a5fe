"""The service, over real sockets."""

import json
import socket
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from websockets.exceptions import ConnectionClosedOK, InvalidStatus

import keytune
from factory import MESSAGES
from live_server import (
    DIVERGING,
    ENDLESS,
    KEYTUNE,
    OWNER_TOKEN,
    PATIENCE,
    QUICK,
    assert_problem,
    bearer,
    download,
    environment,
    files_of,
    on_disk,
    read_until,
    serving,
)
from references import Stored


def test_each_run_is_a_version_of_the_base_whose_history_goes_on(server, tmp_path):
    session = server.session(MESSAGES)
    assert session.get("/model").content == keytune.STARTER.read_bytes()
    assert_problem(session.get("/adapter"), 404)
    for _ in range(2):
        session.follow(session.train(**QUICK))
    first, second = (Stored(download(session, f"/model?version={n}", tmp_path)) for n in (1, 2))
    assert second.values["keyboardlm.finetuning_count"] == 2
    assert second.values["keyboardlm.history"].startswith(first.values["keyboardlm.history"] + "\n")
    assert second.data == first.data  # the same text and seed, so any difference would be piled-up rounding
    assert session.get("/model?version=0").content == keytune.STARTER.read_bytes()
    assert_problem(session.get("/model?version=3"), 404)
    assert_problem(session.get(f"/model?version={2**70}"), 422)
    tag = session.get("/model").headers["etag"]
    assert session.get("/model", headers={"If-None-Match": tag}).status_code == 304
    session.post("/examples", json={"examples": ["one more"]})
    assert session.get().json()["new_examples"] == 1


@pytest.mark.slow
def test_a_rejected_run_changes_nothing_and_small_rounds_add_up(server):
    session, judged = server.session(MESSAGES[:150]), {"steps": 8}
    session.follow(session.train(**QUICK))
    session.add(MESSAGES[150:210])
    before = session.get().json(), files_of(server)
    done = session.follow(run := session.train(**judged))[-1]
    polled = session.get(f"/v1/runs/{run}").json()
    assert (polled["status"], polled["report"], polled["error"]) == ("rejected", done["report"], None)
    assert (done["status"], "60 of the 100" in done["report"]["reason"]) == ("rejected", True)
    assert (session.get().json(), files_of(server)) == before

    session.add(MESSAGES[210:250])
    session.tuned(**judged)
    state = session.get().json()
    assert (state["current_version"], state["new_examples"]) == (2, 0)


def test_suggestions_come_from_the_version_asked_for_even_during_a_run(server, tmp_path):
    session = server.session(MESSAGES)
    session.follow(session.train(**QUICK, lr=0.01))
    tuned = download(session, "/model", tmp_path)
    session.follow(run := session.train(**ENDLESS), until="step")
    for asked, model in [
        ({}, tuned),
        ({"version": 0}, keytune.STARTER),
        ({"typed": "statoin", "version": 1}, tuned),
    ]:
        answer = session.post("/predict", json={"context": "see you at the"} | asked).json()["suggestions"]
        expected = keytune.predict("see you at the", model=model, typed=asked.get("typed", ""))
        assert {s["word"]: s["probability"] for s in answer} == pytest.approx(
            {s.word: s.probability for s in expected}, rel=1e-4
        )
    assert session.post(f"/v1/runs/{run}/cancel").json()["status"] in ("running", "cancelled")
    assert_problem(session.post("/predict", json={"context": "", "version": 2}), 404, "no version 2")
    assert_problem(session.post("/predict", json={"context": "", "typed": "a" * 49}), 422, "letters")
    assert_problem(session.post("/predict", json={"typed": "a"}), 422, "context")


def test_replay_has_no_gap_and_no_repeat(small):
    session = small(MESSAGES)
    run = session.train(**QUICK | {"steps": 300, "context": 8})
    head = session.follow(run, until="step")
    tail = session.follow(run, after=head[-1]["seq"])
    assert head + tail == session.follow(run)
    assert [event["step"] for event in head + tail if event["type"] == "step"] == list(range(1, 301))


@pytest.mark.parametrize("after", [-1, "abc", 1])
def test_a_seq_that_never_was_is_refused(server, after):
    with pytest.raises(InvalidStatus) as refusal, server.session().subscribe(after):
        pass
    assert refusal.value.response.status_code == 422
    assert "after" in json.loads(refusal.value.response.body)["detail"]


def test_cancel_stops_a_running_or_queued_run_and_changes_nothing(server, small):
    first, second, before = small(MESSAGES), small(MESSAGES), files_of(server)
    running, queued = first.train(**ENDLESS), second.train(**ENDLESS)
    first.follow(running, until="step")
    assert first.train(context=1024) == running == first.get().json()["active_run"]
    assert second.get(f"/v1/runs/{queued}").json()["status"] == "queued"
    assert first.post("/examples", json={"examples": ["typed during the run"]}).json()["added"] == 1

    assert second.post(f"/v1/runs/{queued}/cancel").json()["status"] == "cancelled"
    progress = first.post(f"/v1/runs/{running}/cancel").json()["progress"]
    assert first.follow(running)[-1]["status"] == "cancelled"
    assert first.post(f"/v1/runs/{running}/cancel").json()["progress"] <= progress + 1.5 / ENDLESS["steps"]
    assert [event["type"] for event in second.follow(queued)] == ["status", "done"]
    assert (first.get().json()["current_version"], files_of(server)) == (0, before)
    assert first.follow(first.train(**QUICK))[-1]["status"] == "succeeded"


@pytest.mark.slow
def test_a_failed_run_says_why_and_changes_nothing(server):
    session = server.session(MESSAGES[:20])
    done = session.follow(run := session.train(**DIVERGING))[-1]
    assert done["status"] == "failed"
    assert "not finite" in done["error"] == session.get(f"/v1/runs/{run}").json()["error"]
    assert session.get().json()["current_version"] == 0


def test_bad_requests_get_problem_documents_that_name_the_cause(server):
    session, as_json = server.session(), {"Content-Type": "application/json"}
    assert_problem(session.post("/train"), 409, "no examples")
    session.post("/examples", json={"examples": ["hello"]})
    assert_problem(session.post("/train", json={"rank": 0}), 422, "rank")
    assert_problem(session.post("/train", json={"rnak": 4}), 422, "rnak")
    assert_problem(session.post("/train", json={"context": 1024}), 422, "limit of 256")
    assert_problem(session.post("/train", content='{"lr": NaN}', headers=as_json), 422, "finite")
    assert_problem(session.post("/train", content='{"\\ud83d": 1}', headers=as_json), 422)
    assert_problem(session.post("/examples", json={"examples": "hello"}), 422, "valid list")
    assert_problem(session.post("/examples", json={"examples": [""] * 100_001}), 422, "at most 100000")
    assert_problem(session.post("/examples", content="{", headers=as_json), 422, "JSON")
    assert_problem(session.post("/examples", content="[" * 100_000, headers=as_json), 400)
    assert_problem(session.post("/examples", data={"examples": "hello"}), 415, "Content-Type")
    assert_problem(
        session.post("/examples", content=iter([b" " * 2**20] * 17), headers=as_json), 413, "16 MiB"
    )
    assert_problem(session.get("/nothing"), 404)
    assert_problem(session.get("/train"), 405)
    assert_problem(server.owner.post("/v1/sessions", json={"model": "../token"}), 404, "no such model")
    assert session.get().json()["active_run"] is None


def raw_upload(server, length):
    connection = socket.create_connection(("127.0.0.1", server.owner.base_url.port), PATIENCE)
    headers = f"Host: localhost\r\nAuthorization: Bearer {OWNER_TOKEN}\r\nContent-Length: {length}"
    connection.sendall(f"POST /v1/models HTTP/1.1\r\n{headers}\r\n\r\nGGUF".encode())
    return connection


def test_by_default_it_listens_on_loopback_alone(server):
    tables = (Path("/proc/net", name).read_text() for name in ("tcp", "tcp6"))
    rows = [line.split() for table in tables for line in table.splitlines()]
    port, listening = f":{server.port:04X}", "0A"
    assert [row[1] for row in rows if row[1].endswith(port) and row[3] == listening] == [f"0100007F{port}"]


def test_an_upload_past_the_limit_is_refused_before_its_body_is_sent(server):
    with raw_upload(server, 2**31) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    raw_upload(server, 1000).close()  # and one that breaks off is not logged as a fault


def test_an_uploaded_model_is_checked_tuned_and_deleted(server, models, tmp_path):
    content = models("grouped").read_bytes()
    assert_problem(server.owner.post("/v1/models", content=content[:-9]), 422, "truncated")
    assert_problem(server.owner.post("/v1/models", content=b""), 422, "not a GGUF")
    before, uploaded = files_of(server), server.owner.post("/v1/models", content=content)
    assert (uploaded.status_code, uploaded.json()["kv_heads"]) == (201, 2)
    path = f"/v1/models/{uploaded.json()['id']}"

    session = server.session(MESSAGES, model=uploaded.json()["id"])
    session.follow(session.train(**QUICK))
    assert Stored(download(session, "/model", tmp_path)).values["llama.attention.head_count_kv"] == 2
    assert_problem(session.request("DELETE", path), 403)
    assert_problem(server.owner.delete(path), 409, "A session uses")
    assert_problem(server.owner.delete("/v1/models/starter-3"), 409)

    changed = session.request("PATCH", json={"model": "starter-3"}).json()
    assert (changed["current_version"], changed["example_count"]) == (0, len(MESSAGES))
    assert server.owner.delete(path).status_code == session.request("DELETE").status_code == 204
    assert_problem(server.owner.get(path), 404)
    assert files_of(server) <= before


def test_a_model_uploaded_by_a_session_is_private_to_it(server, models):
    mine, other = server.session(), server.session()
    model = mine.post("/v1/models", content=models("plain").read_bytes()).json()["id"]
    assert model in [m["id"] for m in mine.get("/v1/models").json()]
    assert model not in [m["id"] for m in other.get("/v1/models").json()]
    assert_problem(other.get(f"/v1/models/{model}"), 404)
    assert_problem(other.request("DELETE", f"/v1/models/{model}"), 404)
    assert_problem(other.request("PATCH", json={"model": model}), 404)
    assert mine.request("PATCH", json={"model": model}).json()["model"] == model
    mine.request("DELETE")
    assert not any(model in file.name for file in files_of(server))


def test_every_route_but_the_public_ones_needs_a_token_that_opens_it(server, small):
    mine, other = small(MESSAGES), small()
    mine.follow(run := mine.train(**QUICK))
    paths = server.owner.get("/openapi.json").json()["paths"]
    public = "/health", "/v1/pair", "/v1/downloads/{link}"
    routes = [(method, path) for path in paths for method in paths[path] if path not in public]
    owners = "/v1/sessions", "/v1/invitations", "/v1/sessions/{session_id}/revoke"
    assert len(routes) > 20
    for method, route in routes:
        path = route.format(
            session_id=mine.id, run_id=run, model_id="starter-3", version=1, number=1, import_id="any"
        )
        for header in ("", "Bearer", "Bearer wrong", f"Basic {OWNER_TOKEN}", b"Bearer \xff"):
            assert_problem(server.owner.request(method, path, headers={"Authorization": header}), 401)
        if not path.startswith("/v1/models"):
            assert_problem(other.request(method, path), 403 if route in owners else 404)
    assert server.owner.get("/health", headers={"Authorization": ""}).status_code == 200
    for token, status in (("wrong", 401), (other.token, 404)):
        with pytest.raises(InvalidStatus, match=str(status)), mine.subscribe(token=token):
            pass


def test_deleting_a_session_stops_its_run_and_removes_its_text(server, small):
    session, before = small(["zyzzyva quokka " * 5]), files_of(server)
    session.follow(session.train(**QUICK))

    with session.subscribe() as live:
        read_until(live, run := session.train(**ENDLESS), "step")
        assert on_disk(server, "zyzzyva")
        assert session.request("DELETE").status_code == 204
        with pytest.raises(ConnectionClosedOK):
            read_until(live, run)
    assert_problem(session.get(), 401)
    assert (on_disk(server, "zyzzyva"), files_of(server)) == (False, before)
    after = small(MESSAGES)
    assert after.follow(after.train(**QUICK))[-1]["status"] == "succeeded"


@pytest.mark.slow
def test_the_first_start_makes_a_token_that_only_the_owner_can_read(tmp_path):
    with serving(tmp_path / "home", token="") as server:
        token = (server.home / "token").read_text().strip()
        assert server.owner.get("/v1/sessions", headers=bearer(token)).json() == []
        assert_problem(server.owner.get("/v1/sessions"), 401)
        private = [server.home, server.home / "token", *server.home.glob("keytune.sqlite3*")]
        assert {path.stat().st_mode & 0o077 for path in private} == {0}


@pytest.mark.slow
def test_a_server_that_cannot_start_says_why(server, tmp_path):
    with closing(sqlite3.connect(tmp_path / "keytune.sqlite3")) as newer:
        newer.execute("PRAGMA user_version = 999")
    for home, port, cause in [
        (server.home, 0, "Another server is using"),
        (tmp_path / "free", server.owner.base_url.port, "Cannot listen"),
        (tmp_path, 0, "a newer keytune"),
        (tmp_path / "keytune.sqlite3", 0, "Check KEYTUNE_HOME"),
    ]:
        command = [*KEYTUNE, "serve", "--port", str(port)]
        result = subprocess.run(
            command, env=environment(home), capture_output=True, text=True, timeout=PATIENCE
        )
        assert (result.returncode, cause in result.stderr, result.stderr.count("\n")) == (1, True, 1)
