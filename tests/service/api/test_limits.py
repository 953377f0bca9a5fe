"""Each limit, and text that expires."""

import http.client
import json
import random
import socket
from contextlib import ExitStack, closing

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from factory import MESSAGES
from keytune_service.api.bodies import Nesting
from live_server import (
    ENDLESS,
    PATIENCE,
    QUICK,
    assert_problem,
    bearer,
    eventually,
    files_of,
    on_disk,
    serving,
)

LIMITS = {
    "max_sessions": 3,
    "max_examples": 300,
    "max_text": "150kB",
    "max_session": "20MB",
    "max_models": 1,
    "max_phrases": 1,
    "max_queue": 1,
    "max_subscribers": 4,
    "max_run_memory": "280MiB",
}


@pytest.fixture(scope="module")
def tight(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("limits") / "home", **LIMITS) as running:
        yield running


@pytest.fixture
def server(tight):
    yield tight
    tight.empty()


def assert_full(response, cause):
    assert_problem(response, 409, cause)
    assert (response.json()["type"], "retry-after" in response.headers) == ("urn:keytune:quota-full", False)


def test_sessions_examples_text_and_phrases_have_quotas(server):
    many, long, _ = (
        server.session([{"id": n, "text": "hi"} for n in range(300)]),
        *map(server.session, [(), ()]),
    )
    assert_full(server.owner.post("/v1/sessions"), "3 sessions")
    assert_full(many.post("/examples", json={"examples": ["one more"]}), "300 examples")
    assert many.add([{"id": 7, "text": "hi"}])["total"] == 300  # resending is safe even now
    assert "100000 characters" in long.add(["la " * 33_334])["skipped"][0]["reason"]
    assert_full(long.post("/examples", json={"examples": ["la " * 30_000] * 2}), "of text")
    assert long.get().json()["example_count"] == 0
    assert [long.post("/forget", json={"phrase": "plum"}).status_code for _ in range(2)] == [200, 200]
    assert_full(long.post("/forget", json={"phrase": "pear"}), "1 phrases")


@pytest.mark.slow
def test_a_sessions_models_and_versions_have_a_quota(server, models):
    session, before = server.session(MESSAGES), files_of(server)
    assert_full(session.post("/v1/models", content=iter([bytes(2**20)] * 20)), "at most 19.1MiB")
    assert files_of(server) == before
    assert session.post("/v1/models", content=models("plain").read_bytes()).status_code == 201
    assert_full(session.post("/v1/models", content=b"GGUF"), "1 models")
    session.tuned(**(every_target := QUICK | {"targets": None}))
    assert_full(session.post("/train", json=every_target), "Delete a version")


def test_a_full_queue_says_to_try_again(server):
    first, second, third = (server.session(MESSAGES) for _ in range(3))
    first.follow(running := first.train(**ENDLESS), until="step")
    queued, refused = second.train(**QUICK), third.post("/train", json=QUICK)
    assert_problem(refused, 429, "waiting")
    assert (refused.json()["type"], refused.headers["retry-after"]) == ("urn:keytune:try-again", "5")
    first.run(running, "cancel")
    second.follow(queued)
    third.tuned(**QUICK)


def test_options_that_need_too_much_memory_are_refused_at_once(server):
    session = server.session(MESSAGES)
    greedy = {"rank": 256, "max_memory": "8GiB"}
    assert_problem(session.post("/train", json=greedy), 422, "the limit is 280 MiB")
    assert_problem(session.post("/train", json=QUICK | {"max_memory": "50MiB"}), 422, "the limit is 50 MiB")
    assert session.get().json()["active_run"] is None


@pytest.mark.slow
def test_a_rebuild_keeps_to_the_memory_limit_too(tmp_path):
    with serving(tmp_path / "home") as server:
        session = server.session([*MESSAGES, "plum jam"])
        session.tuned(**QUICK)
    with serving(tmp_path / "home", max_run_memory="50MiB") as server:
        session = server.again(session)
        rebuild = session.post("/forget", json={"phrase": "plum"}).json()["run"]["id"]
        assert "the limit is 50 MiB" in session.follow(rebuild)[-1]["error"]


def begun(session, path, length):
    """A POST whose body has not been sent."""
    connection = http.client.HTTPConnection("127.0.0.1", session.server.port, timeout=PATIENCE)
    headers = {"Content-Length": str(length), "Content-Type": "application/json", "Expect": "100-continue"}
    connection.request("POST", path, headers=headers | bearer(session.token))
    assert b" 100 " in connection.sock.recv(1000)  # so the route waits for it
    return closing(connection)


@pytest.mark.slow
def test_an_upload_that_stalls_is_given_up_and_can_be_sent_again(tmp_path, models):
    with serving(tmp_path / "home", stall_s=1) as server:
        with begun(session := server.session(), "/v1/models", 1000) as stalled:
            assert stalled.getresponse().status == 408
        assert not files_of(server)
        assert session.post("/v1/models", content=models("plain").read_bytes()).status_code == 201


def test_a_body_that_comes_after_its_token_is_revoked_is_refused(server):
    session = server.session()
    with begun(session, f"/v1/sessions/{session.id}/links", 2) as held:
        server.owner.post(f"/v1/sessions/{session.id}/revoke")
        held.send(b"{}")
        assert held.getresponse().status == 401


def test_one_session_cannot_take_all_the_subscribers(server):
    first, second, third = (server.session() for _ in range(3))
    with ExitStack() as stack:
        for session, refused in [(first, first), (second, third)]:
            for _ in range(2):
                stack.enter_context(session.subscribe())
            with pytest.raises(InvalidStatus, match="429"), refused.subscribe():
                pass


def test_nesting_is_measured_as_a_parser_would_wherever_the_pieces_end():
    rng = random.Random(0)

    def value(depth):
        text = "".join(rng.choices('[]{}"\\é', k=rng.randrange(6)))
        inner = depth and value(depth - 1)
        return rng.choice([[text, inner], {text: inner}]) if depth else text

    for depth in range(200):
        body, nesting = json.dumps(value(depth % 40), ensure_ascii=False).encode(), Nesting()
        size = rng.choice([1, 2, 3, 7, 1000])
        assert max(nesting.deepest(body[at : at + size]) for at in range(0, len(body), size)) == depth % 40


@pytest.mark.slow
def test_a_subscriber_that_reads_nothing_is_cut_off_and_holds_up_no_run(tmp_path, models):
    with serving(tmp_path / "home", stall_s=0.05, max_subscribers=2) as server:
        model = server.owner.post("/v1/models", content=models("plain").read_bytes()).json()["id"]
        session, narrow = server.session(MESSAGES, model=model), socket.socket()
        narrow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        narrow.connect(("127.0.0.1", server.port))
        with session.subscribe(sock=narrow, max_queue=1) as stalled:
            run = session.train(**ENDLESS | {"context": 8, "targets": ["ffn_down"]})

            def has_room():
                try:
                    with session.subscribe():
                        return True
                except InvalidStatus:
                    return False

            assert not has_room()
            eventually(has_room)
            with pytest.raises(ConnectionClosed):  # noqa: PT012
                while True:
                    stalled.recv(PATIENCE)
        assert session.run(run)["status"] == "running"


@pytest.mark.slow
def test_text_expires_from_the_disk_also_while_the_server_is_off(tmp_path):
    moment = 1e-6
    with serving(tmp_path / "home") as server:
        kept, brief = server.session(["axolotl"], keep_days=1), server.session(["zyzzyva"])
        assert on_disk(server, "zyzzyva")
        brief.request("PATCH", json={"keep_days": moment})
        eventually(lambda: not on_disk(server, "zyzzyva"))
        brief.add(["quokka"])
        server.stop()
    with serving(tmp_path / "home") as server:
        eventually(lambda: not on_disk(server, "quokka"))
        assert [server.again(s).get().json()["example_count"] for s in (kept, brief)] == [1, 0]


def test_a_bad_limit_is_named(server, monkeypatch):
    monkeypatch.setenv("KEYTUNE_MAX_TEXT", "plenty")
    refused = server.command("serve", "--port", "0")
    assert (refused.returncode, "KEYTUNE_MAX_TEXT" in refused.stderr) == (2, True)
