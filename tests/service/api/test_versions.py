"""Versions, and the ways to download them."""

import hashlib
import re

import httpx
import pytest

import keytune
from factory import MESSAGES
from jobs import TINY
from live_server import ENDLESS, ON_SIMULATED_TIME, QUICK, assert_problem, eventually, files_of, serving


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    home = tmp_path_factory.mktemp("versions") / "home"
    with serving(home, program=ON_SIMULATED_TIME, keep_versions=3) as running:
        yield running


@pytest.fixture
def server(simulated):
    yield simulated
    simulated.empty()


def numbers(session):
    return [(version["version"], version["current"]) for version in session.get("/versions").json()]


@pytest.mark.slow
def test_rollback_restores_the_model_the_adapter_and_the_history(server):
    session = server.session(MESSAGES[:100])
    first = session.tuned(**QUICK), session.get("/adapter").content
    session.add(MESSAGES[100:])
    assert session.tuned(**QUICK) != first[0]

    state = session.post("/rollback", json={"version": 1}).json()
    assert (state["current_version"], state["new_examples"]) == (1, len(MESSAGES) - 100)
    assert (session.get("/model").content, session.get("/adapter").content) == first
    third = session.tuned(**QUICK)
    listed = session.get("/versions").json()
    assert [version["report"]["finetuning_count"] for version in listed] == [1, 2, 2]
    assert listed[2]["sha256"] == hashlib.sha256(third).hexdigest()
    assert listed[0]["report"]["history_line"].encode() in third
    assert listed[1]["report"]["history_line"].encode() not in first[0]

    session.post("/rollback", json={"version": 0})
    assert session.get("/model").content == keytune.STARTER.read_bytes()
    assert_problem(session.post("/rollback", json={"version": 4}), 404, "no version 4")
    run = session.train(**ENDLESS)
    assert_problem(session.post("/rollback", json={"version": 1}), 409, "in progress")
    session.run(run, "cancel")


@pytest.mark.slow
def test_the_oldest_versions_go_but_not_the_one_that_a_run_followed(server, small):
    session, before = small(MESSAGES), files_of(server)
    for _ in range(3):
        session.tuned(**QUICK)
    session.post("/rollback", json={"version": 1})
    session.tuned(**QUICK)
    assert numbers(session) == [(1, False), (3, False), (4, True)]
    assert_problem(session.request("DELETE", "/versions/4"), 409, "current")
    assert session.request("DELETE", "/versions/3").status_code == 204
    assert_problem(session.get("/model?version=3"), 404)
    eventually(lambda: len(files_of(server) - before) == 4)


@pytest.mark.slow
def test_a_run_goes_on_from_a_version_that_was_cut_short_unless_text_was_deleted(server):
    session = server.session([{"text": text, "time": 1e9 + n} for n, text in enumerate(MESSAGES * 8)])
    hurried = QUICK | {"steps": None, "time_budget": 100}

    def report():
        return session.follow(session.train(**hurried))[-1]["report"]

    first = report()
    assert session.get().json()["new_examples"] == first["learned"][0] > 0
    second = report()
    assert (second["continued"], second["learned"][0] < first["learned"][0]) == (True, True)
    session.request("DELETE", "/examples", params={"from": 1e9 + 1990})
    assert not report()["continued"]


@pytest.mark.slow
def test_held_out_examples_stay_new_wherever_they_arrived(small):
    """The newest are in the middle, and the budget leaves no time to learn them."""
    times = [2e9 if 100 <= n < 150 else 1e9 for n in range(len(MESSAGES))]
    session = small([{"text": text, "time": time} for text, time in zip(MESSAGES, times, strict=True)])
    report = session.follow(session.train(**TINY, time_budget=1000))[-1]["report"]
    assert report["unlearned"] == [[100, 150]]
    assert session.get().json()["new_examples"] == report["learned"][0] + 50
    later = session.follow(session.train(**TINY))[-1]["report"]
    assert (report["learned"][0], later["held_out"]) == (0, 34)  # and the other 16 validate


def test_a_download_has_a_length_a_name_and_ranges(server):
    session = server.session(MESSAGES)
    model, head = session.tuned(**QUICK), session.request("HEAD", "/model")
    assert (head.content, int(head.headers["content-length"])) == (b"", len(model))
    assert re.search(r'filename="[a-z0-9-]+-v1-\d{4}-\d\d-\d\d\.gguf"', head.headers["content-disposition"])
    rest = session.get("/model", headers={"Range": "bytes=1000-", "If-Range": head.headers["etag"]})
    assert (rest.status_code, rest.content) == (206, model[1000:])
    assert session.get("/model", headers={"Range": "bytes=1000-", "If-Range": '"old"'}).content == model
    assert_problem(session.get("/model", headers={"Range": f"bytes={len(model)}-"}), 416)
    assert_problem(session.get("/model", headers={"Range": "lines=1"}), 400)


def fetch(url):
    return httpx.get(url, trust_env=False)


def test_a_link_opens_one_file_without_a_header_until_its_token_is_revoked(server, small):
    session = small(MESSAGES)
    model, url = session.tuned(**QUICK), session.post("/links").json()["url"]
    adapter = session.post("/links", json={"file": "adapter"}).json()["url"]
    assert fetch(adapter).content == session.get("/adapter").content
    session.tuned(**QUICK, seed=1)
    assert (fetch(url).content, session.token in url) == (model, False)
    for changed in (url.replace("-1-model", "-2-model"), url.replace("-model-", "-model-9"), url[:-1]):
        assert_problem(fetch(changed), 403)
    server.owner.post(f"/v1/sessions/{session.id}/revoke")
    assert_problem(fetch(url), 403)


@pytest.mark.slow
def test_links_and_codes_expire(tmp_path):
    with serving(tmp_path / "home", invitation_s=0.001) as server:
        code, url = (
            server.owner.post("/v1/invitations").json()["code"],
            server.session().post("/links").json(),
        )
        eventually(lambda: fetch(url["url"]).status_code == 403)
        assert_problem(server.owner.post("/v1/pair", json={"code": code}), 403, "too old")
